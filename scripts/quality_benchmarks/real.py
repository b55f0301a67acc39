"""Real tables, found by name in the directories that the caller gives."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import pyintout as po
from scripts.quality_benchmarks.samples import Sample

MAX_ROWS, MAX_COLUMNS, MIN_ANOMALIES = 1500, 200, 10
# The outliers that Rousseeuw and Leroy (1987) give for robustbase's tables, counting from 1.
PUBLISHED_OUTLIERS = {"hbk": range(1, 15), "starsCYG": [11, 20, 30, 34], "wood": [4, 6, 8, 19]}


def find_files(directories: Sequence[Path], pattern: str) -> list[Path]:
    """Return the files below `directories` that match `pattern`."""
    return sorted(path for directory in directories for path in directory.rglob(pattern))


def load_adbench(directories: Sequence[Path]) -> list[Sample]:
    """Return ADBench's tables in the order of their numbers, each cut to a stratified sample."""
    samples = []
    for path in sorted(find_files(directories, "*.npz"), key=lambda x: int(x.stem.split("_")[0])):
        with np.load(path) as arrays:
            values, labels = arrays["X"].astype(float), arrays["y"].astype(bool)
        if len(values) > MAX_ROWS:
            rng = np.random.default_rng(0)
            count = max(round(MAX_ROWS * labels.mean()), min(labels.sum(), MIN_ANOMALIES))
            anomalies = rng.choice(np.flatnonzero(labels), count, replace=False)
            rows = [
                *anomalies,
                *rng.choice(np.flatnonzero(~labels), MAX_ROWS - count, replace=False),
            ]
            values, labels = values[rows], labels[rows]
        if values.shape[1] <= MAX_COLUMNS:
            samples.append(Sample(po.IntData.from_points(values), labels))
    return samples


def remove_anomalies(sample: Sample) -> Sample:
    """Return the rows that are not labeled as anomalies."""
    data = po.IntData.from_points(sample.data.center_values[~sample.is_outlier])
    return Sample(data, np.zeros(len(data), dtype=bool))


def plant_cell(sample: Sample, seed: int) -> Sample:
    """Set one random cell five times its column's range above or below that column."""
    rng, values = (
        np.random.default_rng([seed, *sample.data.shape]),
        sample.data.center_values.copy(),
    )
    row, column = rng.integers(len(values)), rng.choice(np.flatnonzero(np.ptp(values, axis=0)))
    low, high = values[:, column].min(), values[:, column].max()
    values[row, column] = rng.choice([low - 5 * (high - low), high + 5 * (high - low)])
    return Sample(po.IntData.from_points(values), np.arange(len(values)) == row)


def load_series(directories: Sequence[Path]) -> list[Sample]:
    """Return NAB's series, which are the CSV files with the columns timestamp and value."""
    paths = find_files(directories, "*.csv")
    paths = [x for x in paths if list(pd.read_csv(x, nrows=0)) == ["timestamp", "value"]]
    tables = [po.IntData.from_points(pd.read_csv(path)["value"]) for path in paths]
    return [Sample(data, np.zeros(len(data), dtype=bool)) for data in tables]


def load_classic_tables(directories: Sequence[Path]) -> dict[str, Sample]:
    """Return robustbase's tables, from CSV files without row names such as hbk.csv."""
    samples = {}
    for name, rows in PUBLISHED_OUTLIERS.items():
        for path in find_files(directories, f"{name}.csv"):
            data = po.IntData.from_points(pd.read_csv(path))
            samples[name] = Sample(data, np.isin(np.arange(len(data)) + 1, rows))
    return samples
