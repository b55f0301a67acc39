"""Random R calls for the live suite. A case's number is the seed of all its choices."""

from collections.abc import Callable
from random import Random

from r_reference.cases import (
    CUTOFFS,
    LINKAGES,
    METHODS,
    METRICS,
    SEQS,
    SHAPLEY,
    SYMMETRIC_DISTS,
    Case,
    format_clus,
)

_LATENT_CASES = ("U_id_symmetric", "U_id", "General")


def generate_case(number: int, *, has_int_mean: bool = True) -> Case:
    """Return a call on valid input, which can be pasted into R after inputs.R.

    Without `has_int_mean`, the call uses nothing that AIDA 0.2.2 added.
    """
    rng = Random(number)
    weights = _WEIGHTS if has_int_mean else _WEIGHTS | {_draw_mean_or_cor_call: 0}
    (draw_call,) = rng.choices(list(weights), list(weights.values()))
    return Case(str(number), draw_call(rng), _draw_seed(rng))


def _draw_seed(rng: Random) -> int:
    return rng.randrange(10**6)


def _draw_logical(rng: Random) -> str:
    return rng.choice(["TRUE", "FALSE"])


def _draw_table(rng: Random, p: int, prefix: str = "r", max_rows: int = 60) -> str:
    n = rng.randint(3, max_rows)
    return (
        f"generate_table({n}, {p}, {_draw_seed(rng)}, levels = {rng.choice([0, 0, 2, 3, 5, 10])}, "
        f"copies = {rng.choice([0, n // 3])}, missing = {rng.choice([0, 0, 0.2])}, "
        f"prefix = '{prefix}')"
    )


def _draw_ranking_call(rng: Random) -> str:
    p, metric, method = rng.randint(1, 6), rng.choice(METRICS), rng.choice(METHODS)
    data = _draw_table(rng, p, max_rows=rng.choice([12, 60, 250]))
    test = _draw_table(rng, p, "t", 10) if rng.random() < 0.25 else "NULL"
    # Canberra has no distance between two rows of zeros.
    shift = " + 1" if metric == "canberra" else ""
    data, test = data + shift, test if test == "NULL" else test + shift
    power = rng.choice([1, 1, 2, 3, 1.5])
    if test == "NULL" and rng.random() < 0.2:
        data, power = f"dist({data}, '{metric}')", 1
    sz_perc = rng.choice([0, 0.05, 0.1, 0.25, 0.5, 1])
    options = format_clus(metric, rng.choice([*LINKAGES, "diana"]))
    method_pars = f"list(sz.perc = {sz_perc})"
    return f"outliers.ranking({data}, {test}, '{method}', {method_pars}, {options}, {power})"


def _draw_dist_call(rng: Random) -> str:
    degree = rng.choice([0.5, 1, 2, 3, 4.5])
    return f"dist({_draw_table(rng, rng.randint(1, 9))}, '{rng.choice(METRICS)}', p = {degree})"


def _draw_tree_call(rng: Random) -> str:
    distances = f"dist({_draw_table(rng, rng.randint(1, 4))}, '{rng.choice(METRICS[:3])}')"
    linkage = rng.choice([*LINKAGES, "diana", "diana"])
    return f"diana({distances})" if linkage == "diana" else f"hclust({distances}, '{linkage}')"


def _draw_daisy_call(rng: Random) -> str:
    if rng.random() < 0.3:
        metric = rng.choice(["euclidean", "manhattan", "gower"])
        table = f"generate_table({rng.randint(8, 30)}, 4, {_draw_seed(rng)}, missing = 0.1)"
        return f"daisy({table}, '{metric}', {_draw_logical(rng)})"
    choices = ["symm = 'sold'", "asymm = 'bit'", "logratio = 'size'", "ordratio = 2"]
    types = ", ".join(choice for choice in choices if rng.random() < 0.4)
    weights = ", ".join(str(rng.choice([0.5, 1, 1, 3])) for _ in range(6))
    table = f"generate_mixed({rng.randint(5, 40)}, {_draw_seed(rng)}, {rng.choice([0, 0.15])})"
    call = f"daisy({table}, type = list({types}), weights = c({weights}))"
    return rng.choice([call, f"outliers.ranking({call})"])


def _draw_intervals(rng: Random, n: int, p: int) -> str:
    return (
        f"generate_intervals({n}, {p}, {_draw_seed(rng)}, '{rng.choice(_LATENT_CASES)}', "
        f"shifted = {rng.choice([0, 0.1, 0.3])}, zero_fraction = {rng.choice([0, 0, 0.2])}, "
        f"digits = {rng.choice([1, 2, 6])}, copies = {rng.choice([0, 0, n // 8])})"
    )


def _draw_level(rng: Random, cutoff: str) -> str:
    levels = ["1", "2", "3"] if cutoff == "adjbox" else ["0.9", "0.99"]
    return rng.choice(["NULL", *levels])


def _draw_imcd_call(rng: Random) -> str:
    p, cutoff = rng.randint(2, 6), rng.choice(CUTOFFS)
    n = rng.randint(590, 1600) if rng.random() < 0.06 else rng.randint(6 * p + 6, 80)
    m = rng.choice(["", "", f"m = {rng.randint((n + p + 1) // 2, n - 1)}, "])
    options = f"cutoff = '{cutoff}', cutoff_lvl = {_draw_level(rng, cutoff)}"
    return f"IMCD({_draw_intervals(rng, n, p)}, {m}{options})"


def _draw_geometry_call(rng: Random) -> str:
    n, p = rng.randint(20, 40), rng.randint(2, 7)
    data, other = _draw_intervals(rng, n, p), _draw_intervals(rng, 30, p)
    z = f"generate_subset({n}, {_draw_seed(rng)})"
    means = f"seq_len({p}) - 2.5, 30 + seq_len({p})"
    return rng.choice(
        [
            f"int_cov({data})",
            f"int_cov_z({z}, {data})",
            f"int_mean_z({z}, as.matrix({data}@Ranges))",
            f"Mallows_dist({data})",
            f"Mallows_dist({data}, {means})",
            f"IMah_dist({data}, {z})",
            f"IMah_dist({data}, NULL, {means}, int_cov({other}))",
            f"IMah_dist_pairs({data}, int_cov({other}))",
            *(f"{fun}({data}, {means}, int_cov({other}))" for fun in 2 * SHAPLEY),
        ]
    )


def _draw_mean_or_cor_call(rng: Random) -> str:
    p = rng.randint(2, 6)
    data, other = _draw_intervals(rng, rng.randint(40, 60), p), _draw_intervals(rng, 30, p)
    mean = f"mean = int_mean({other})"
    return rng.choice(
        [
            f"int_mean({data})",
            f"int_cor({data})",
            f"int_cor(cov = int_cov({data}))",
            f"IMCD({data}, cutoff = '{rng.choice(CUTOFFS)}', cor = TRUE)",
            f"Mallows_dist({data}, {mean})",
            f"{rng.choice([*SHAPLEY, 'IMah_dist'])}({data}, cov = int_cov({other}), {mean})",
        ]
    )


def _draw_lofactor_call(rng: Random) -> str:
    # Ties are between integers, whose distances are exact in any order of summation.
    n, levels = rng.randint(5, 120), rng.choice([0, 0, 5, 10, 30])
    table = f"generate_table({n}, {rng.randint(1, 6)}, {_draw_seed(rng)}, levels = {levels})"
    return f"lofactor(round(1000 * {table}), {rng.randint(2, min(n - 1, 15))})"


def _draw_default_fit_call(rng: Random) -> str:
    data = _draw_intervals(rng, rng.randint(30, 50), rng.randint(2, 5))
    return f"{rng.choice([*SHAPLEY, 'IMah_dist', 'IMah_dist_pairs'])}({data})"


def _draw_outliers_call(rng: Random) -> str:
    n, p = rng.choice([rng.randint(20, 130), rng.randint(131, 2000)]), rng.randint(2, 9)
    distances = f"generate_distances({n}, {_draw_seed(rng)}, {p}, {rng.choice([0, 1, 8])})"
    cutoff = rng.choice([*CUTOFFS[:4], "farness alone"])
    if cutoff == "farness alone":
        return f"farness({distances}, {_draw_level(rng, cutoff)})"
    z = f"generate_subset({n}, {_draw_seed(rng)})"
    return f"int_outliers({distances}, '{cutoff}', {_draw_level(rng, cutoff)}, {p}, {z})"


def _draw_latent(rng: Random) -> str:
    if rng.random() < 0.5:
        return f"LatentDist = '{rng.choice(SYMMETRIC_DISTS)}'"
    return f"LatentCase = 'U_id', LatentDist = 'Triang', TriangParam = {rng.uniform(-1, 1):.2f}"


def _draw_macrodata_call(rng: Random) -> str:
    p, seq = rng.randint(2, 6), rng.choice(SEQS)
    table = f"generate_bounds({rng.randint(2, 20)}, {p}, {_draw_seed(rng)}, zero_fraction = 0.1)"
    order = f"c(rbind(1:{p}, {p} + 1:{p}))" if "VarbyVar" in seq else "TRUE"
    return (
        f"intData({'abs' if 'Cen' in seq else ''}({table})[{order}], '{seq}', {_draw_latent(rng)})"
    )


def _draw_microdata_call(rng: Random) -> str:
    groups, seed = rng.randint(2, 12), _draw_seed(rng)
    n, is_kde = groups * rng.randint(12, 40), rng.random() < 0.15
    # R's density estimate is reliable only on many distinct values.
    n, digits = (n + 60, 3) if is_kde else (n, rng.choice([0, 1, 4]))
    records = (
        f"generate_records({n}, {rng.randint(2, 4)}, {seed}, {digits}, {rng.choice([0, 0.1])})"
    )
    by = f"generate_groups({n}, {groups}, {seed})"
    criterion = rng.choice(["'minmax'", "'minmax'", "c(0.05, 0.95)", "c(0.2, 0.9)"])
    latent = "LatentCase = 'General'" if is_kde else _draw_latent(rng)
    data = f"micro2intData({records}, {by}, {criterion}, {latent})"
    if criterion == "'minmax'" and rng.random() < 0.3:
        return f"get_latent_var({records}, {data}, {by}, levels({by}))"
    return data


# R's IMCD takes a second or more, and so has a low weight.
_WEIGHTS: dict[Callable[[Random], str], int] = {
    _draw_ranking_call: 32,
    _draw_dist_call: 4,
    _draw_tree_call: 6,
    _draw_daisy_call: 7,
    _draw_imcd_call: 9,
    _draw_default_fit_call: 2,
    _draw_geometry_call: 14,
    _draw_mean_or_cor_call: 7,
    _draw_lofactor_call: 6,
    _draw_outliers_call: 14,
    _draw_macrodata_call: 4,
    _draw_microdata_call: 8,
}
