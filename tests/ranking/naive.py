"""Naive reference implementations of the kernels, and generators of data with many ties."""

import math
from itertools import combinations

import numpy as np
from hypothesis import strategies as st

METRICS = ["euclidean", "maximum", "manhattan", "canberra", "binary", "minkowski"]
SHAPES = {
    "continuous": lambda rng, n, p: rng.normal(size=(n, p)),
    "integers": lambda rng, n, p: rng.integers(0, 4, (n, p)).astype(float),
    # Equal in exact arithmetic, but a bit apart after rounding.
    "tenths": lambda rng, n, p: rng.integers(-3, 9, (n, p)) * 0.1,
    "duplicates": lambda rng, n, p: rng.normal(size=(4, p))[rng.integers(4, size=n)],
    "heavy tails": lambda rng, n, p: np.exp(6 * rng.normal(size=(n, p))).round(1),
    "equidistant": lambda rng, n, p: 0.7 * np.eye(n)[rng.integers(n, size=n)],
    "duplicates last": lambda rng, n, p: rng.normal(size=(n, 20)) * (np.arange(n) < n / 2)[:, None],
}


@st.composite
def generate_tables(draw, max_rows=30):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = SHAPES[draw(st.sampled_from(list(SHAPES)))]
    return shape(rng, draw(st.integers(3, max_rows)), draw(st.integers(1, 4)))


def sum_in_order(values):
    """Add from left to right, which Python's own `sum` does not guarantee."""
    total = 0.0
    for value in values:
        total += value
    return total


def compute_power(base, exponent):
    """R squares by multiplication, which `pow` does not always equal."""
    return base * base if exponent == 2 else math.pow(base, exponent)


def compute_distance(x, y, metric, p=2):
    pairs = [(a, b) for a, b in zip(x, y, strict=True) if not (math.isnan(a) or math.isnan(b))]
    if metric == "canberra":
        pairs = [(a, b) for a, b in pairs if a or b]
    if not pairs:
        return math.nan
    differences, used_fraction = [abs(a - b) for a, b in pairs], len(pairs) / len(x)
    match metric:
        case "euclidean":
            return math.sqrt(
                sum_in_order(difference * difference for difference in differences) / used_fraction
            )
        case "maximum":
            return max(differences)
        case "manhattan":
            return sum_in_order(differences) / used_fraction
        case "canberra":
            return sum_in_order(abs(a - b) / (abs(a) + abs(b)) for a, b in pairs) / used_fraction
        case "binary":
            on = [(a != 0) != (b != 0) for a, b in pairs if a or b]
            return sum(on) / len(on) if on else 0.0
    total = sum_in_order(compute_power(difference, p) for difference in differences)
    return compute_power(total / used_fraction, 1 / p)


def compute_condensed(x, metric, p=2):
    return np.array([compute_distance(a, b, metric, p) for a, b in combinations(x.tolist(), 2)])


def compute_merged_distances(method, u, v, w, a, b, k):
    return {
        "ward": ((a + k) * u + (b + k) * v - k * w) / (a + b + k),
        "single": np.minimum(u, v),
        "complete": np.maximum(u, v),
        "average": (a * u + b * v) / (a + b),
        "mcquitty": (u + v) / 2,
        "median": ((u + v) - w / 2) / 2,
        "centroid": (a * u + b * v - a * b * w / (a + b)) / (a + b),
    }[method.partition(".")[0]]


def run_hclust(square, method):
    """Every slot searches again immediately whenever its neighbor is merged."""
    d, n = square * square if method == "ward.D2" else square.copy(), len(square)
    size, node = np.ones(n), [-k - 1 for k in range(n)]
    minimum, neighbor = np.full(n, np.inf), np.full(n, -1)

    def find_neighbor(k):
        neighbor[k] = k + 1 + d[k, k + 1 :].argmin()
        minimum[k] = d[k, neighbor[k]]

    for k in range(n - 1):
        find_neighbor(k)
    merge, height = [], []
    for step in range(1, n):
        a = minimum.argmin()
        b, w = neighbor[a], minimum[a]
        merge.append(sorted([node[a], node[b]], key=lambda x: (x > 0, abs(x))))
        height.append(math.sqrt(w) if method == "ward.D2" else w)
        d[a] = d[:, a] = compute_merged_distances(method, d[a], d[b], w, size[a], size[b], size)
        d[b] = d[:, b] = minimum[b] = np.inf
        size[a], node[a], neighbor[b] = size[a] + size[b], step, -1
        nearer = np.flatnonzero(d[a, :a] < minimum[:a])
        minimum[nearer], neighbor[nearer] = d[a, nearer], a
        for k in np.flatnonzero((neighbor == a) | (neighbor == b)):
            find_neighbor(k)
    return merge, height


def run_diana(square):
    """Return the leaves' order, and the height between each and the next."""
    d = square.tolist()

    def sum_distances(i, rows):
        return sum_in_order(d[i][j] for j in sorted(rows))

    def split_cluster(rows):
        if len(rows) == 1:
            return rows, []
        splinter = [max(rows, key=lambda i: sum_distances(i, rows))]
        while len(rest := [i for i in rows if i not in splinter]) > 1:
            gain = {
                i: sum_distances(i, rest) / (len(rest) - 1)
                - sum_distances(i, splinter) / len(splinter)
                for i in rest
            }
            best = max(rest, key=gain.get)
            if gain[best] <= 0:
                break
            splinter.append(best)
        (left, left_height), (right, right_height) = map(
            split_cluster, sorted([sorted(splinter), rest])
        )
        return left + right, [*left_height, max(d[i][j] for i in rows for j in rows), *right_height]

    return split_cluster(list(range(len(d))))


def build_merge_table(order, height):
    groups, differences, merge = [-row - 1 for row in order], list(height), []
    while differences:
        index = min(reversed(range(len(differences))), key=differences.__getitem__)
        merge.append(groups[index : index + 2])
        groups[index : index + 2] = [len(merge)]
        del differences[index]
    return merge


def compute_scores(merge, method, sz_perc):
    n = len(merge) + 1
    t = max(round(sz_perc * n), 2)
    members, result = {-k - 1: [k] for k in range(n)}, np.zeros(n)
    for i, (first, second) in enumerate(merge.tolist(), 1):
        members[i] = members[first] + members[second]
        small, large = sorted([members[second], members[first]], key=len)
        s = len(small)
        size_factor = 1 - math.exp(-4 * (s - 2 * t) ** 2 / (2 * t) ** 2)
        score = {
            "sizeDiff": (len(large) - s) / (len(large) + s),
            "linear": (s <= t) * (1 - (s - 1) / (n - 2)) * (i / (n - 1)),
            "sigmoid": (s < 2 * t) * size_factor * math.exp(-2 * (i - (n - 1)) ** 2 / (n - 1) ** 2),
        }[method]
        result[small] = np.maximum(result[small], score)
    return result
