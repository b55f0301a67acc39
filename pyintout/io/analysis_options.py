"""The options of `explain_file`: their valid combinations, and their form in a fit file."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from string.templatelib import Template
from typing import Any, Self

from pandas.api.types import is_list_like

from pyintout.exceptions import InputError, InterfaceText, Message, Parameter
from pyintout.intervals.container import IntData
from pyintout.robust.detector import IMCD_OPTIONS
from pyintout.tables.schema import ReadOptions, RequestedKind, Schema, convert_json

# The options that are set, by name.
type Options = Mapping[str, Any]

_SHAPE_OPTIONS = ("triang_param", "beta_param_a", "beta_param_b")
ESTIMATION_OPTIONS = ("estimate_dist_param", "endpoint_tol")
LATENT_OPTIONS = ("latent_dist", "latent_case", "latent_param", *_SHAPE_OPTIONS)
READ_OPTIONS = tuple(field.name for field in dataclasses.fields(ReadOptions))
_AGGREGATION_OPTIONS = ("frequency", "min_count", "trim", "remove_degenerate", *ESTIMATION_OPTIONS)
FIT_OPTIONS = ("cutoff", "cutoff_lvl", "seed", "log_scale", *IMCD_OPTIONS)
_PAIRING_OPTIONS = ("seq", "sort_bounds")
# The entry of a fit file's settings that belongs to `explain_file`.
_SETTINGS_KEY = "pyintout explain"
_BY, _FIT_BY, _POINTS = Parameter("by"), Parameter("fit_by"), Parameter("points", True)


@dataclass(frozen=True)
class DataSettings:
    """The options that define the rows and variables, and the schema of the fitted file.

    Each field but `schema` is the option of the same name.
    """

    points: bool = False
    by: tuple[str, ...] = ()
    fit_by: tuple[str, ...] = ()
    frequency: str | None = None
    min_count: int | None = None
    trim: tuple[float, ...] = ()
    remove_degenerate: bool = False
    schema: Schema | None = None

    @classmethod
    def from_options(cls, options: Options) -> Self:
        """Select the options that are settings."""
        values = {x.name: options[x.name] for x in dataclasses.fields(cls) if x.name in options}
        for name in values.keys() & {"by", "fit_by", "trim"}:
            items = values[name] if is_list_like(values[name]) else [values[name]]
            values[name] = tuple(items if name == "trim" else map(str, items))
        return cls(**values)

    @property
    def keys(self) -> list[str]:
        """The key columns: those of `fit_by` that `by` does not have, then those of `by`."""
        return [*(name for name in self.fit_by if name not in self.by), *self.by]

    def get_kind(self, options: Options) -> RequestedKind:
        """Return what the file contains, as far as the options determine it."""
        if self.points or self.by:
            return "numbers" if self.points else "records"
        return "intervals" if options.keys() & {*LATENT_OPTIONS, *_PAIRING_OPTIONS} else "table"

    def with_schema(self, schema: Schema) -> Self:
        """Return these settings for a file that was read with `schema`."""
        return dataclasses.replace(self, schema=schema, points=schema.kind == "numbers")

    def to_stored(self) -> dict[str, Any]:
        """Return the ``settings`` of a fit file."""
        return {_SETTINGS_KEY: dataclasses.asdict(self)}

    def merge_stored(self, stored: Mapping[str, Any], options: Options, path: Path) -> Self:
        """Return the settings of the fit file `path`, if any; no option may contradict them."""
        if _SETTINGS_KEY not in stored:
            return self
        try:
            settings: Self = convert_json(stored[_SETTINGS_KEY], type(self), "settings")
        except InputError as error:
            raise InputError(t"{path} is damaged: {error}") from None
        if settings.schema is None:
            return self
        if settings.schema.kind != settings.get_kind({"seq": ...}):
            raise InputError(f"{path} is damaged: its schema does not match its settings")
        reject_options(options, ["columns", "seq"], f"does not apply: {path} defines the variables")
        for name, value in select_set_options(vars(self)).items():
            if value != getattr(settings, name):
                raise InputError(
                    t"{Parameter(name)} differs from the settings in {path} "
                    t"({settings.describe() or 'no such option'}); omit it, or fit again"
                )
        return settings

    def describe(self) -> Template | None:
        """Return the settings as arguments, or None if all have their defaults."""
        text = None
        for name, value in select_set_options(vars(self) | {"schema": None}).items():
            parameter = Parameter(name, value)
            text = t"{text}{InterfaceText(', ', ' ')}{parameter}" if text else t"{parameter}"
        return text


def select_set_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that are not None, False or empty; False is a value for a few."""
    return {
        name: value
        for name, value in options.items()
        if value is not None and not (isinstance(value, list | tuple) and not value)
        if value is not False or name in ("header", "log_scale")
    }


def check_option_combinations(options: Options, *, has_file: bool) -> None:
    """Reject an option that would be ignored, as far as that is known before any file is read."""
    if not has_file:
        reason = "requires a file"
        reject_options(options, ("points", "fit_by", *ESTIMATION_OPTIONS), reason)
        if "test_data" not in options:
            names = [x for x in ("by", "keep_columns", *READ_OPTIONS) if x != "columns"]
            reject_options(options, names, reason)
    if "fit" in options:
        fitted_names = ("seed", "log_scale", *IMCD_OPTIONS, *LATENT_OPTIONS, *ESTIMATION_OPTIONS)
        hint = t"does not apply with {Parameter('fit')}, which is already fitted"
        reject_options(options, ("test_data", *fitted_names), hint)
    if "latent_param" in options:
        hint = t"does not apply with {Parameter('latent_param')}, which sets the latent moments"
        reject_options(options, (*_SHAPE_OPTIONS, *ESTIMATION_OPTIONS), hint)
    if "estimate_dist_param" in options:
        hint = t"does not apply with {Parameter('estimate_dist_param')}, which estimates it"
        reject_options(options, _SHAPE_OPTIONS, hint)
    if options.get("imcd_cutoff") == "raw":
        hint = t"does not apply to {Parameter('imcd_cutoff', 'raw')}"
        reject_options(options, ["imcd_cutoff_lvl"], hint)


def check_data_options(options: Options, settings: DataSettings) -> None:
    """Check the options against the kind of data, which a stored fit may have determined."""
    if settings.points:
        hint = t"does not apply to {_POINTS}: it aggregates rows to intervals. For a fit per group"
        reject_options(options, ["by"], t"{hint}, use {_FIT_BY}")
        reject_options(
            options, (*_PAIRING_OPTIONS, *LATENT_OPTIONS), t"does not apply to {_POINTS}"
        )
    if settings.by:
        names = ("id", "keep_columns", *_PAIRING_OPTIONS)
        reject_options(options, names, "does not apply to raw records")
        if set(settings.keys) == set(settings.fit_by):
            raise InputError(
                t"{_BY} must have a column that {_FIT_BY} does not; otherwise a group has one row"
            )
    else:
        reject_options(options, _AGGREGATION_OPTIONS, t"applies only to raw records, with {_BY}")
    if settings.frequency is None:
        reject_options(options, ["time_zone"], t"applies only with {Parameter('frequency')}")
    if settings.fit_by:
        reject_options(options, IMCD_OPTIONS, t"does not apply with {_FIT_BY}")


def check_latent_options(options: Options, data: IntData) -> None:
    """Check the options against the latent distributions that `data` ended up with."""
    latent_dist = data.latent_dist or ()
    distributions = {latent_dist} if isinstance(latent_dist, str) else set(latent_dist)
    if not distributions & {"Triang", "Beta"}:
        hint = t"applies only to {Parameter('latent_dist', 'Triang')} or Beta"
        reject_options(options, ["estimate_dist_param"], hint)
    if "KDE" not in distributions and "estimate_dist_param" not in options:
        hint = t"{Parameter('latent_dist', 'KDE')} or {Parameter('estimate_dist_param', True)}"
        reject_options(options, ["endpoint_tol"], t"applies only with {hint}")


def reject_options(options: Options, names: Iterable[str], reason: Message) -> None:
    """Raise `InputError` for the first of `names` that is set."""
    for name in names:
        if name in options:
            raise InputError(t"{Parameter(name)} {reason}")
