"""`explain_file`: read a file, aggregate its records, and judge its rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.tseries.offsets import BaseOffset

from pyintout._utils.files import check_output_paths
from pyintout._utils.messages import format_count, format_labels
from pyintout.exceptions import InputError, InputTypeError, Message, Parameter, rename_parameters
from pyintout.intervals.container import IntData
from pyintout.intervals.variables import read_variables
from pyintout.io import analysis_options as opt
from pyintout.io.analysis_options import DataSettings, Options
from pyintout.io.tabular.reading import Dataset, read_dataset, select_intervals
from pyintout.robust.detector import fit_detector
from pyintout.robust.imcd import ImcdFit
from pyintout.shapley.explanation import Explanation, explain
from pyintout.tables.cells import classify_column
from pyintout.tables.schema import ReadOptions, Schema
lazy from pyintout.intervals.microdata.aggregation import micro2int_data
lazy from pyintout.io.fit_files import read_fit_file, write_fit
lazy from pyintout.shapley.group_fits import GroupFits
lazy from pyintout.shapley.group_results import GroupedExplanation
lazy from pyintout.shapley.groups import explain_groups

type FilePath = str | PathLike[str]
type Names = str | Iterable[str]

_OTHER_OPTIONS = {
    *opt.READ_OPTIONS,
    *opt.FIT_OPTIONS,
    *opt.LATENT_OPTIONS,
    *opt.ESTIMATION_OPTIONS,
    *("min_count", "trim", "remove_degenerate"),
}


@dataclass(frozen=True)
class Analysis:
    """A result, the settings to store with its fit, and the schema of each file that was read."""

    result: Explanation | GroupedExplanation
    settings: DataSettings
    schemas: dict[str, Schema]


@dataclass(frozen=True)
class _Rows:
    """The rows of one file, its key columns of `fit_by`, and the file as it was read."""

    data: IntData
    group_keys: pd.DataFrame
    dataset: Dataset


def explain_file(
    path: FilePath,
    *,
    test_data: FilePath | None = None,
    fit: FilePath | ImcdFit | GroupFits | None = None,
    save_fit: FilePath | None = None,
    points: bool = False,
    columns: Names | None = None,
    keep_columns: Names | None = None,
    fit_by: Names | None = None,
    by: Names | None = None,
    frequency: str | None = None,
    **options: Any,
) -> Explanation | GroupedExplanation:
    """Compute what ``pyintout explain`` does: read a file, and explain its rows.

    Parameters
    ----------
    path : str or path-like
        Intervals, ordinary numbers or, with `by`, raw records: any file that `read_table` reads.
    test_data : str or path-like, optional
        A second file, whose rows are judged under the fit to the first.
    fit : str, path-like, ImcdFit or GroupFits, optional
        An existing fit. One that `save_fit` wrote also supplies the settings for reading and
        aggregating the file.
    save_fit : str or path-like, optional
        Write the fit and those settings to this file.
    points, columns, keep_columns
        As in `explain`.
    fit_by : str or list of str, optional
        Fit each group of these columns separately, with `explain_groups`.
    by : str or list of str, optional
        Aggregate each group of these columns to one row of intervals, with `micro2int_data`.
    frequency : str, optional
        Group the timestamps in `by` by this pandas frequency, such as ``"D"``.
    **options
        Those of `fit_detector`, `read_table` and `read_intervals`; `min_count`,
        `remove_degenerate`, `estimate_dist_param` and `endpoint_tol` of `micro2int_data`, and its
        `agrcrt` as ``trim``; and the ``time_zone`` in which periods are cut.

    Returns
    -------
    Explanation or GroupedExplanation

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "prices.csv")
    ...     _ = path.write_text("item,price\\na,5\\nb,6\\nc,4\\nd,5\\ne,6\\nf,4\\ng,5\\nh,60\\n")
    ...     explain_file(path).is_outlier.idxmax()
    'h'
    """  # noqa: D301
    if unknown_names := options.keys() - _OTHER_OPTIONS:
        raise InputTypeError(f"explain_file has no option {format_labels(sorted(unknown_names))}")
    if save_fit is not None:
        check_output_paths([Path(save_fit)], [Path(x) for x in (path, test_data) if x])
    options |= {"test_data": test_data, "fit": fit, "points": points, "columns": columns}
    options |= {"keep_columns": keep_columns, "fit_by": fit_by, "by": by, "frequency": frequency}
    analysis = analyze_file(Path(path), opt.select_set_options(options))
    if save_fit is not None:
        write_fit(analysis.result.fit, save_fit, settings=analysis.settings.to_stored())
    return analysis.result


def analyze_file(
    source: Path | tuple[str, IntData],
    options: Options,
    log: Callable[[Message], None] = lambda _message: None,
) -> Analysis:
    """Run `explain_file` on a file or on named data; `log` receives a line about each step."""
    opt.check_option_combinations(options, has_file=isinstance(source, Path))
    fit, settings = _load_fit(options, log)
    opt.check_data_options(options, settings)
    read_options = ReadOptions.from_arguments(**_select(options, opt.READ_OPTIONS))
    if fit is not None and settings.schema is None:
        fit_columns = fit.cov.columns if isinstance(fit, ImcdFit) else fit.columns
        read_options = _select_variables(read_options, fit_columns)
    latent, test_path = _select(options, opt.LATENT_OPTIONS), options.get("test_data")

    schemas = {}
    if isinstance(source, Path):
        rows = _read_rows(source, read_options, settings, options, log)
        settings = settings.with_schema(rows.dataset.schema)
        schemas[str(source)] = rows.dataset.schema
    else:
        dataset = select_intervals(source[1], read_options, latent)
        assert isinstance(dataset.data, IntData)
        dataset.log_summary(source[0], log)
        rows = _Rows(dataset.data, dataset.keys, dataset)
        read_options = _select_variables(read_options, rows.data.columns)
    log(_describe_method(rows.data, settings, options))
    opt.check_latent_options(options, rows.data)

    rule = _select(options, opt.FIT_OPTIONS)
    if test_path is not None or rule.keys() - {"cutoff", "cutoff_lvl", "seed", "log_scale"}:
        fit = (
            _explain_rows(rows, None, rule).fit
            if settings.fit_by
            else fit_detector(rows.data, **rule)
        )
        rule = {}
    if test_path is not None:
        # The fit supplies the latent moments, so none are estimated from the test rows.
        test_options = _select(options, ["keep_columns"])
        rows = _read_rows(Path(test_path), read_options, settings, test_options, log)
        schemas[str(test_path)] = rows.dataset.schema
        settings = settings if settings.schema else settings.with_schema(rows.dataset.schema)
    result = _explain_rows(rows, fit, rule)
    return Analysis(
        replace(result, unused_columns=rows.dataset.schema.unused_columns), settings, schemas
    )


def _explain_rows(rows: _Rows, fit: Any, rule: dict[str, Any]) -> Explanation | GroupedExplanation:
    kept = rows.dataset.get_kept_columns()
    if not rows.group_keys.shape[1]:
        return explain(rows.data, fit=fit, keep_columns=kept, **rule)
    with rename_parameters(by="fit_by"):
        return explain_groups(rows.data, rows.group_keys, fit=fit, keep_columns=kept, **rule)


def _select(options: Options, names: Sequence[str]) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def _load_fit(
    options: Options, log: Callable[[Message], None]
) -> tuple[ImcdFit | GroupFits | None, DataSettings]:
    """Return the given fit, if any, and the settings with those that were stored with it."""
    fit, settings, name = options.get("fit"), DataSettings.from_options(options), "the fit"
    if fit is None:
        return None, settings
    if isinstance(fit, str | PathLike):
        name, path = str(fit), Path(fit)
        fit, stored_settings = read_fit_file(path)
        settings = settings.merge_stored(stored_settings, options, path)
        if settings.schema is None:
            log(f"{name} has no input settings; using the options of this command")
    if not isinstance(fit, ImcdFit | GroupFits):
        raise InputTypeError(
            t"{Parameter('fit')} must be a fit or a path, not {type(fit).__name__}"
        )
    if isinstance(fit, ImcdFit) and settings.fit_by:
        raise InputError(
            t"{Parameter('fit_by')} does not apply: {name} has a single fit for all rows"
        )
    if isinstance(fit, ImcdFit) or settings.fit_by:
        return fit, settings
    if None in fit.key_names:
        raise InputError(
            t"the groups in {name} have no column name; name it with {Parameter('fit_by')}"
        )
    return fit, replace(settings, fit_by=tuple(map(str, fit.key_names)))


def _select_variables(read_options: ReadOptions, names: pd.Index) -> ReadOptions:
    """Select the variables of a fit that has no schema, unless an option selects some."""
    if read_options.columns or read_options.seq:
        return read_options
    return replace(read_options, columns=tuple(map(str, names)))


def _read_rows(
    path: Path,
    read_options: ReadOptions,
    settings: DataSettings,
    options: Options,
    log: Callable[[Message], None],
) -> _Rows:
    """Read `path` under the schema of `settings`, if it has one, and aggregate its records."""
    period = None if settings.frequency is None else _parse_frequency(settings.frequency)
    kept_names = options.get("keep_columns", ())
    arguments: dict[str, Any] = {
        "keys": settings.keys,
        "keep_columns": [kept_names] if isinstance(kept_names, str) else list(kept_names),
        "latent": _select(options, opt.LATENT_OPTIONS),
        "schema": settings.schema,
    }
    # With a second file, the first needs the kept columns only to exclude them from the variables.
    if "test_data" in options and read_options.columns:
        arguments["keep_columns"] = []
    kind = settings.get_kind(options)
    time_key = settings.by[0] if period and len(settings.by) == 1 else None
    with rename_parameters(by="by" if settings.by else "fit_by"):
        dataset = read_dataset(path, kind, read_options, time_key=time_key, **arguments)
    if period and not time_key:
        time_key = _find_time_key(dataset, settings)
        if not pd.api.types.is_datetime64_dtype(dataset.keys[time_key]):
            dataset = read_dataset(path, kind, read_options, time_key=time_key, **arguments)
    dataset.log_summary(str(path), log)
    # The reader returns the keys under the file's spelling of their names.
    group_columns = [dataset.keys.columns[settings.keys.index(name)] for name in settings.fit_by]
    if settings.by:
        latent = _select(options, (*opt.LATENT_OPTIONS, *opt.ESTIMATION_OPTIONS))
        data = _aggregate_records(dataset, settings, period, latent)
        log(f"  aggregated: {format_count(len(data), 'row')}")
        return _Rows(data, data.index.to_frame().filter(group_columns), dataset)
    if isinstance(dataset.data, IntData):
        return _Rows(dataset.data, dataset.keys[group_columns], dataset)
    if not (read_options.columns or settings.schema):
        dataset.check_kept_columns(lambda column: classify_column(column) == "number")
    names = [variable.name for variable in dataset.schema.variables]
    data = read_variables(dataset.data, points=True, columns=names).data
    return _Rows(data, dataset.keys[group_columns], dataset)


def _find_time_key(dataset: Dataset, settings: DataSettings) -> str:
    """Return the column of `by` that has timestamps or ISO dates, or else its last column."""
    dtypes = dataset.keys.dtypes.iloc[-len(settings.by) :]
    names = [str(name) for name, dtype in dtypes.items() if dtype.kind == "M"]
    if len(names) > 1:
        raise InputError(
            t"{Parameter('frequency')} requires exactly one column of timestamps in "
            t"{Parameter('by')}; got {format_labels(names)}"
        )
    return names[0] if names else str(dtypes.index[-1])


def _aggregate_records(
    dataset: Dataset, settings: DataSettings, period: BaseOffset | None, latent: dict[str, Any]
) -> IntData:
    assert isinstance(dataset.data, pd.DataFrame)
    keys: list[Any] = dataset.keys.columns.tolist()
    if period is not None:
        time_key = _find_time_key(dataset, settings)
        keys[keys.index(time_key)] = pd.Grouper(key=time_key, freq=period)
    with rename_parameters(agrby="by", agrcrt="trim"):
        return micro2int_data(
            pd.concat([dataset.keys, dataset.data], axis=1),
            keys,
            settings.trim or "minmax",
            **latent,
            remove_degenerate=settings.remove_degenerate,
            min_count=1 if settings.min_count is None else settings.min_count,
            allow_missing=True,
            join_keys=False if settings.fit_by else None,
        )


def _parse_frequency(frequency: str) -> BaseOffset:
    try:
        offset = pd.tseries.frequencies.to_offset(frequency)
    except ValueError, OverflowError:
        offset = None
    if offset is None or offset.n < 1:
        raise InputError(
            t"{Parameter('frequency')} must be a pandas frequency, such as 15min, h, D, W or MS "
            t"(month); got {frequency!r}"
        )
    return offset


def _describe_method(data: IntData, settings: DataSettings, options: Options) -> Message:
    if "fit" in options:
        arguments = settings.describe()
        return (
            t"  fit: {options['fit']} with {arguments}" if arguments else f"  fit: {options['fit']}"
        )
    latent = data.latent_dist or "given moments"
    names = latent if isinstance(latent, str) else ", ".join(dict.fromkeys(latent))
    seed = f"seed {options.get('seed', 0)}"
    return f"  {seed}" if settings.points else f"  latent: {names}; {seed}"
