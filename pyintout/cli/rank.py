"""``pyintout rank``."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
lazy import pandas as pd

from pyintout._utils.messages import format_labels
from pyintout.cli import options as opt
from pyintout.cli.messages import print_stderr, show_spinner
from pyintout.cli.options import INPUT, OUTPUT, check_options_unset, define_option
from pyintout.exceptions import InputError
from pyintout.ranking.codes import Method, Metric
from pyintout.robust.distances import IntervalMetric
lazy from pyintout.cli.outputs import OutputOptions
lazy from pyintout.intervals.container import IntData
lazy from pyintout.io.tabular.reading import Dataset, read_dataset
lazy from pyintout.ranking.inputs import is_rankable_column
lazy from pyintout.ranking.neighbor_distance import CONTRIBUTION_PREFIX, rank_by_neighbors
lazy from pyintout.ranking.rank import outliers_ranking, outliers_ranking_by
lazy from pyintout.tables.keys import prepend_kept_columns
lazy from pyintout.tables.schema import ReadOptions, RequestedKind, Schema

EXAMPLES = """Examples:

pyintout rank measurements.csv --top 20

pyintout rank sales.csv --by product --derive price=value/quantity --columns price \
--method neighbors --top 100

pyintout rank history.csv --test today.csv --by product --columns price --details

pyintout rank samples.xlsx --dist gower --meth average

pyintout rank distances.csv --distances"""

_METHOD = "Ranking"


def rank(
    context: typer.Context,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="Values, intervals or distances: CSV, TSV, Excel, Parquet or R."
        ),
    ],
    columns: opt.Columns = None,
    derive: opt.Derive = None,
    id: opt.Id = None,
    by: Annotated[
        list[str] | None, define_option(INPUT, "NAMES", "Rank the rows of each group separately.")
    ] = None,
    test: Annotated[
        Path | None,
        define_option(INPUT, "FILE", "Rank only this file's rows, compared with those of FILE."),
    ] = None,
    distances: Annotated[
        bool, define_option(INPUT, None, "The file is a square table of distances.", "--distances")
    ] = False,
    output: opt.Output = None,
    report: opt.Report = None,
    top: opt.Top = None,
    keep_columns: opt.KeepColumns = None,
    details: Annotated[
        bool,
        define_option(
            OUTPUT,
            None,
            "Add the merge that gave each score, and the variable that deviates most. With "
            "neighbors, show each variable's contribution on a terminal too.",
            "--details",
        ),
    ] = False,
    method: Annotated[
        Literal[Method, "neighbors"],
        define_option(
            _METHOD,
            "NAME",
            "The score. From clustering, as in R: sizeDiff (the default), linear, sigmoid. Or "
            "neighbors: the distance to the nearest rows, which is comparable across groups.",
        ),
    ] = "sizeDiff",
    k: Annotated[
        int | None,
        define_option(
            _METHOD,
            "N",
            "For neighbors: their number. Default: the square root of the group's size, up to 100.",
            "--k",
            "-k",
        ),
    ] = None,
    log_scale: Annotated[
        list[str] | None,
        define_option(
            _METHOD,
            "NAMES",
            "For neighbors: the variables to take logarithms of, none, or auto (the default).",
        ),
    ] = None,
    dist: Annotated[
        Literal[Metric, "gower", IntervalMetric] | None,
        define_option(
            _METHOD,
            "NAME",
            "For numbers: euclidean (the default), maximum, manhattan, canberra, binary, "
            "minkowski. With text: gower. For intervals: mallows (the default), imah.",
        ),
    ] = None,
    p: Annotated[
        float | None, define_option(_METHOD, "X", "The power of minkowski. Default: 2.")
    ] = None,
    power: Annotated[float, define_option(_METHOD, "X", "Raise the distances to this power.")] = 1,
    alg: Annotated[
        str | None, define_option(_METHOD, "NAME", "hclust (the default) or diana.")
    ] = None,
    meth: Annotated[
        str | None,
        define_option(
            _METHOD,
            "NAME",
            "The linkage: ward.D (the default), ward.D2, single, complete, average, mcquitty, "
            "median, centroid.",
        ),
    ] = None,
    sz_perc: Annotated[
        float | None,
        define_option(
            _METHOD, "X", "For linear and sigmoid: the largest fraction of rows in a small cluster."
        ),
    ] = None,
    share_ties: Annotated[
        bool, define_option(_METHOD, None, "Give identical rows the same score.", "--share-ties")
    ] = False,
    seed: Annotated[
        int, define_option(_METHOD, "N", "The seed of the fit for imah. Default: 0.")
    ] = 0,
    n_jobs: Annotated[
        int | None, define_option(_METHOD, "N", "Threads for --by or neighbors. Default: all.")
    ] = None,
    seq: opt.SeqOption = None,
    sort_bounds: opt.SortBounds = False,
    latent_dist: opt.DistNames = None,
    latent_case: opt.Case = None,
    triang_param: opt.Modes = None,
    beta_param_a: opt.ShapeA = None,
    beta_param_b: opt.ShapeB = None,
    latent_param: opt.Moments = None,
    sheet: opt.Sheet = None,
    no_header: opt.NoHeader = False,
    skip_rows: opt.SkipRows = None,
    skip_footer: opt.SkipFooter = None,
    na_values: opt.NaValues = None,
    decimal: opt.Decimal = None,
    encoding: opt.Encoding = None,
) -> None:
    """Rank rows as outliers by hierarchical clustering, or by the distance to their neighbors.

    Prints the top rows to a terminal, and every row as CSV to a pipe.
    """
    if method == "neighbors":
        check_options_unset(
            "does not apply to --method neighbors",
            distances=distances,
            dist=dist,
            power=None if power == 1 else power,
            alg=alg,
            meth=meth,
            share_ties=share_ties,
            seed=seed or None,
        )
    else:
        check_options_unset("applies only to --method neighbors", k=k, log_scale=log_scale)
        if not by:
            check_options_unset("applies only with --by or --method neighbors", n_jobs=n_jobs)
    if method not in ("linear", "sigmoid"):
        check_options_unset("applies only to --method linear or sigmoid", sz_perc=sz_perc)
    if dist != "minkowski":
        check_options_unset("applies only to --dist minkowski", p=p)
    if alg == "diana":
        check_options_unset("applies only to --alg hclust", meth=meth)
    outputs = OutputOptions(output, report, top, list(filter(None, (file, test))), context.obj)
    read_options = ReadOptions.from_arguments(**opt.collect_read_options(context.params))
    latent = opt.collect_latent_options(context.params)
    kind = (
        "distances"
        if distances
        else _get_data_kind(bool(seq or sort_bounds or latent), dist, method)
    )
    key_names, kept_names = map(opt.split_option_values, (by, keep_columns))

    def read_file(path: Path, kept_names: list[str], schema: Schema | None = None) -> Dataset:
        arguments: dict[str, Any] = {"keys": key_names, "latent": latent, "schema": schema}
        with show_spinner(f"reading {path}"):
            dataset = read_dataset(path, kind, read_options, keep_columns=kept_names, **arguments)
        dataset.log_summary(str(path), print_stderr)
        return dataset

    # With --test, the kept columns are the test file's. The first file needs them only to exclude
    # them from the default variables.
    dataset = read_file(file, [] if test and columns else kept_names)
    if dataset.schema.kind == "distances":
        check_options_unset(
            "does not apply to distances", columns=columns, by=by, test=test, dist=dist
        )
    elif not columns:
        dataset.check_kept_columns(lambda column: is_rankable_column(column, dist))
    clustering: dict[str, Any] = {
        "method": method,
        "method_pars": None if sz_perc is None else {"sz_perc": sz_perc},
        "clus": {"dist": dist, "alg": alg, "meth": meth, "p": p},
        "power": power,
        "verb": sys.stderr.isatty(),
        "share_ties": share_ties,
        "seed": seed,
    }
    options: dict[str, Any] = {"data": dataset.data}
    ranked = dataset
    if test:
        ranked = read_file(test, kept_names, dataset.schema)
        options["test_data"] = ranked.data
        if isinstance(dataset.data, IntData) and isinstance(ranked.data, IntData):
            options["test_data"] = ranked.data.with_latent(dataset.data.latent)
    kept = ranked.get_kept_columns()
    if by:
        kept = pd.concat([ranked.keys, kept], axis=1)
        options |= {"by": dataset.keys, "test_by": ranked.keys if test else None}
    options["keep_columns"] = kept

    result: object
    if method == "neighbors":
        with show_spinner("searching for neighbors"):
            result = table = rank_by_neighbors(
                k=k, log_scale=opt.parse_log_scale(log_scale), n_jobs=n_jobs, **options
            )
        if logarithms := table.attrs["options"]["logarithms"]:
            print_stderr(f"on a log scale: {format_labels(logarithms, 10, style='prose')}")
    elif by:
        result = table = outliers_ranking_by(
            details=details or report is not None, n_jobs=n_jobs, **options, **clustering
        )
        if report and not details:
            table = prepend_kept_columns(table[["score", "rank"]], kept)
    else:
        result = ranking = outliers_ranking(**options, **clustering)
        table = ranking.to_frame(details=details)
    print_stderr(f"ranked {table['score'].count():,} of {len(table):,} rows")
    outputs.deliver(
        result,
        table,
        table[["score"]],
        [
            name
            for name in table.columns
            if details or method != "neighbors" or not _is_neighbor_detail(name)
        ],
        len(table),
        settings=dataset.schema.describe(),
    )


def _is_neighbor_detail(name: object) -> bool:
    """Return whether a column of `rank_by_neighbors` is too minor for the width of a terminal."""
    is_minor = name in ("neighbor_count", "not_judged_reason")
    return is_minor or str(name).startswith(CONTRIBUTION_PREFIX)


def _get_data_kind(has_interval_option: bool, dist: str | None, method: str) -> RequestedKind:
    """Return the kind of data that the options ask for."""
    if dist is None:
        # "auto" rejects text with a hint at Gower's distance, and "table" leaves it out.
        default_kind: RequestedKind = "table" if method == "neighbors" else "auto"
        return "intervals" if has_interval_option else default_kind
    if dist in ("mallows", "imah"):
        return "intervals"
    if has_interval_option:
        raise InputError(f"--dist {dist} is for plain values, and takes no interval option")
    return "mixed" if dist == "gower" else "numbers"
