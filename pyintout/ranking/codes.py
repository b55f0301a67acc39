"""The names of the options, and the integer codes that the kernels use for them."""

from typing import Literal, get_args

# Not `type` aliases: Typer reads these in its options.
Metric = Literal["euclidean", "maximum", "manhattan", "canberra", "binary", "minkowski"]
Linkage = Literal[
    "ward.D", "ward.D2", "single", "complete", "average", "mcquitty", "median", "centroid"
]
Method = Literal["sizeDiff", "linear", "sigmoid"]

LINKAGES: tuple[Linkage, ...] = get_args(Linkage)
WARD_D, WARD_D2, SINGLE, COMPLETE, AVERAGE, MCQUITTY, MEDIAN, CENTROID = range(len(LINKAGES))

METHODS: tuple[Method, ...] = get_args(Method)
SIZE_DIFF, LINEAR, SIGMOID = range(len(METHODS))

# Ward's linkage squares distances and multiplies them by n², which must not overflow.
MAX_DISTANCE = 1e145

# What one column contributes to the distance between two rows.
SQUARE, ABSOLUTE, MAXIMUM, POWER, RELATIVE, MISMATCH, ASYMMETRIC, BINARY = range(8)

# How the sum of those terms compensates for a pair's missing columns. The first two are
# mathematically equal, but R's `dist` and `daisy` round differently.
OVER_FRACTION_USED, TIMES_INVERSE_FRACTION, WEIGHTED_MEAN, UNSCALED, NONE_MISSING = range(5)
