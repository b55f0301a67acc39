"""Read a command's input files, and print the schema of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from pyintout.cli.messages import print_stderr, show_spinner
from pyintout.cli.options import collect_latent_options, split_option_values
from pyintout.intervals.container import IntData
from pyintout.io.tabular.reading import Dataset, read_dataset, select_intervals
from pyintout.tables.schema import ReadOptions, RequestedKind, Schema


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """The input options that `explain` and `rank` share."""

    options: ReadOptions
    by: list[str]
    latent: dict[str, Any]

    @classmethod
    def from_options(cls, params: Mapping[str, Any]) -> Self:
        """Collect the options from a command's parameters, any of which may be absent."""
        values: dict[str, Any] = {
            field.name: params.get(field.name) for field in fields(ReadOptions)
        }
        for name in ("id", "columns", "na_values"):
            values[name] = split_option_values(values[name]) or None
        values["header"] = not params.get("no_header")
        options = ReadOptions.from_arguments(**values)
        by = split_option_values(params.get("by"))
        return cls(options=options, by=by, latent=collect_latent_options(params))

    @property
    def columns(self) -> list[str]:
        """The selected columns or variables."""
        return list(self.options.columns)

    @property
    def seq(self) -> str | None:
        """The order of the columns."""
        return self.options.seq

    @property
    def sort_bounds(self) -> bool:
        """Whether to swap reversed bounds."""
        return self.options.sort_bounds

    def with_columns(self, names: Sequence[str]) -> Self:
        """Return these options with other selected columns."""
        return replace(self, options=replace(self.options, columns=tuple(names)))

    def read(
        self,
        path: Path,
        kind: RequestedKind,
        *,
        keys: Sequence[str] = (),
        time_key: str | None = None,
        keep_columns: Sequence[str] = (),
        schema: Schema | None = None,
    ) -> Dataset:
        """Call `read_dataset`, and print the summary."""
        with show_spinner(f"reading {path}"):
            dataset = read_dataset(
                path,
                kind,
                self.options,
                keys=keys,
                time_key=time_key,
                keep_columns=keep_columns,
                latent=self.latent,
                schema=schema,
            )
        return _print_summary(dataset, str(path))

    def select_intervals(self, data: IntData, name: str) -> Dataset:
        """Apply the options to bundled data, and print the summary."""
        return _print_summary(select_intervals(data, self.options, self.latent), name)


def _print_summary(dataset: Dataset, name: str) -> Dataset:
    row_count = len(dataset.keys)
    print_stderr(f"{name}: {row_count:,} {'row' if row_count == 1 else 'rows'}")
    if dataset.schema.kind != "distances":
        for topic, text in dataset.schema.describe().items():
            print_stderr(f"  {topic}: {text}")
    return dataset
