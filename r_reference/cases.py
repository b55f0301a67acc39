"""The calls whose results the fixtures hold. Their data is defined in inputs.R."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

METRICS = ("euclidean", "maximum", "manhattan", "canberra", "binary", "minkowski")
LINKAGES = ("ward.D", "ward.D2", "single", "complete", "average", "mcquitty", "median", "centroid")
METHODS = ("sizeDiff", "linear", "sigmoid")
CUTOFFS = ("farness", "adjbox", "chi-squared", "F-dist", "raw")
SEQS = ("AllLb_AllUb", "AllCen_AllRng", "LbUb_VarbyVar", "CenRng_VarbyVar")
SYMMETRIC_DISTS = ("Unif", "Triang", "TNorm", "InvTri", "Degenerated")
SHAPLEY = ("int_Shapley", "int_Shapley_decomp", "int_Shapley_interaction")
_EACH_LATENT_CASE = ("symmetric", "identical_latents", "general", "zero_ranges")
_CARD_FIT = "card_fit$mean_IMCD_c, card_fit$mean_IMCD_r, card_fit$cov_IMCD"
_DEGENERATE_UNITS = "data.frame(a = c(1, 2, 3, 3, 4, 6), b = 1:6), factor(c(1, 1, 2, 2, 3, 3))"


@dataclass(frozen=True)
class Case:
    """One R call.

    Attributes
    ----------
    name : str
        Its name within its group.
    call : str
        R code, run after ``set.seed(seed)``.
    known_differences : tuple of str
        The keys of `KNOWN_DIFFERENCES` that make R's result differ from ours.
    omit : tuple of str
        Members of R's result that are too large to keep.
    """

    name: str
    call: str
    seed: int = 1
    known_differences: tuple[str, ...] = ()
    omit: tuple[str, ...] = ()


def format_clus(metric: str, linkage: str) -> str:
    """Format ``outliers.ranking``'s `clus`; the linkage may be ``"diana"``."""
    algorithm = "alg = 'diana'" if linkage == "diana" else f"alg = 'hclust', meth = '{linkage}'"
    return f"clus = list(dist = '{metric}', {algorithm})"


def _iter_creditcard_cases() -> Iterator[Case]:
    """Start each stage from R's result for the previous one, so a failure names its stage."""
    yield Case(
        "intervals",
        "intData(card_bounds, 'LbUb_VarbyVar', LatentDist = 'Triang', VarNames = cards@VarNames)",
    )
    yield Case("imcd", "IMCD(cards)")
    yield Case("distances", f"IMah_dist(cards, NULL, {_CARD_FIT})")
    yield Case("outliers", "int_outliers(card_fit$robust_dist, cutoff_lvl = 0.9)")
    for name, fun in zip(("shapley", "decomposition", "interactions"), SHAPLEY, strict=True):
        yield Case(name, f"{fun}(cards, {_CARD_FIT})")
    yield Case("help_page", "int_Shapley_interaction(cards)")
    yield Case("ranking", "outliers.ranking(card_records)", omit=("dist",))


def _iter_intervals_cases() -> Iterator[Case]:
    for seq in SEQS:
        order = "c(1, 4, 2, 5, 3, 6)" if "VarbyVar" in seq else "1:6"
        table = "abs(bounds)" if "Cen" in seq else "bounds"
        yield Case(seq, f"intData({table}[{order}], '{seq}')")
    yield Case("xts", "intData(xts::xts(bounds, as.Date('2024-02-25') + 0:7))")
    yield Case("matrix", "intData(unname(as.matrix(bounds)))")
    yield Case(
        "names",
        "intData(bounds, VarNames = c('a', 'b', 'c'), ObsNames = LETTERS[1:8], NbMicroUnits = 8:1)",
    )
    for dist in SYMMETRIC_DISTS:
        yield Case(dist, f"intData(bounds, LatentDist = '{dist}')")
    yield Case(
        "mode", "intData(bounds, LatentCase = 'U_id', LatentDist = 'Triang', TriangParam = -0.4)"
    )
    for case in ("U_id_symmetric", "U_id", "General"):
        arguments = f"LatentParam = generate_latent('{case}', 3, 1), LatentCase = '{case}'"
        yield Case(f"given_{case}", f"intData(bounds, {arguments}, LatentDist = 'KDE')")
    for fun in ("Centers", "Ranges", "LowerBounds", "UpperBounds", "LogRanges"):
        yield Case(fun, f"{fun}(symmetric)")
    yield Case("head", "head(general, 4)")
    yield Case("tail", "tail(general, 3)")
    yield Case("rbind", "rbind(general[1:3, ], general[9:10, ])")


def _iter_microdata_cases() -> Iterator[Case]:
    yield Case("min_max", "micro2intData(records, groups)")
    yield Case("keep_degenerate", f"micro2intData({_DEGENERATE_UNITS})")
    yield Case("remove_degenerate", f"micro2intData({_DEGENERATE_UNITS}, removeDegenerate = TRUE)")
    yield Case("trimmed", "micro2intData(records, groups, c(0.05, 0.95))")
    yield Case("creditcard", "micro2intData(card_records, card_units, LatentDist = 'Triang')")
    yield Case("kde", "micro2intData(records, groups, LatentCase = 'General')")
    yield Case("kde_creditcard", "micro2intData(card_records, card_units, LatentCase = 'General')")
    yield Case("kde_iris", "micro2intData(iris[1:4], iris$Species, LatentCase = 'General')")
    yield Case("kde_trimmed", "micro2intData(records, groups, c(0.1, 0.9), LatentCase = 'General')")
    yield Case("kde_intData", "intData(bounds, LatentCase = 'General', Umicro = latent_values)")
    aggregated = "micro2intData(records, groups)"
    yield Case("latent_var", f"get_latent_var(records, {aggregated}, groups, levels(groups))")
    yield Case(
        "latent_var_table",
        "get_latent_var(card_records, card_bounds, card_units, rownames(card_bounds), "
        "'LbUb_VarbyVar')",
    )
    for dist in SYMMETRIC_DISTS:
        yield Case(f"param_{dist}", f"get_latent_param('U_id_symmetric', '{dist}', p = 2)")
    yield Case("param_mode", "get_latent_param('U_id', 'Triang', 0.3, p = 2)")
    yield Case("param_kde", "get_latent_param('General', 'KDE', Umicro = latent_values, p = 3)")


def _iter_covariance_cases() -> Iterator[Case]:
    for data in (*_EACH_LATENT_CASE, "cars"):
        z = f"generate_subset(nrow({data}), 1)"
        means = f"colMeans({data}@Centers) + 1, colMeans({data}@Ranges)"
        yield Case(f"cov_{data}", f"int_cov({data})")
        yield Case(f"cov_z_{data}", f"int_cov_z({z}, {data})")
        yield Case(f"mallows_{data}", f"Mallows_dist({data})")
        yield Case(f"mallows_given_{data}", f"Mallows_dist({data}, {means})")
        yield Case(f"imah_{data}", f"IMah_dist({data})")
        yield Case(f"imah_z_{data}", f"IMah_dist({data}, {z})")
        yield Case(f"imah_given_{data}", f"IMah_dist({data}, NULL, {means}, int_cov({data}))")
        yield Case(f"pairs_{data}", f"IMah_dist_pairs({data}[1:10, ], int_cov({data}))")
        blocks = (
            f"cov({data}@Centers), cov({data}@Ranges), cov({data}@Centers, {data}@Ranges), "
            f"{data}@LatentParam, {data}@LatentCase"
        )
        yield Case(f"cov_blocks_{data}", f"int_cov(NULL, {blocks})")
        yield Case(f"cor_{data}", f"int_cor({data})")
        yield Case(f"cor_blocks_{data}", f"int_cor(NULL, {blocks})")
    for data in (*_EACH_LATENT_CASE, "cards"):
        mean = f"mean = int_mean({data}[1:9, ])"
        yield Case(f"mean_{data}", f"int_mean({data})")
        yield Case(f"mallows_mean_{data}", f"Mallows_dist({data}, {mean})")
        yield Case(f"imah_mean_{data}", f"IMah_dist({data}, cov = int_cov({data}), {mean})")
    yield Case("mean_overrides", "Mallows_dist(general, 1:3, 1:3, int_mean(general[1:9, ]))")
    yield Case("mallows_one_mean", "Mallows_dist(general, c(1, 2, 3))")
    yield Case("imah_one_mean", "IMah_dist(general, mean_r = 31:33)")
    yield Case("imah_mean_only", "IMah_dist(general, mean = int_mean(general))")
    yield Case("cor_of_cov", "int_cor(cov = card_fit$cov_IMCD)")
    yield Case("mean_mixed_units", "int_mean(mixed_units)")
    yield Case("cov_mixed_units", "int_cov(mixed_units)")
    yield Case("mean_centered", "int_mean_z(rep(1, 30), scale(general@Centers))")
    yield Case("pairs_default", "IMah_dist_pairs(general)")
    yield Case("mean_z", "int_mean_z(subset30, as.matrix(general@Centers))")


def _iter_imcd_cases() -> Iterator[Case]:
    for data, cutoff in product(_EACH_LATENT_CASE, CUTOFFS):
        yield Case(f"{data}_{cutoff}", f"IMCD({data}, cutoff = '{cutoff}')")
    for cutoff, level in zip(CUTOFFS, (0.9, 1, 0.99, 0.9), strict=False):
        yield Case(f"level_{cutoff}", f"IMCD(general, 18, '{cutoff}', {level})", seed=7)
    yield Case("cor", "IMCD(general, cor = TRUE)")
    yield Case("cor_raw", "IMCD(symmetric, NULL, 'raw', cor = TRUE)")
    yield Case("one_variable", "IMCD(generate_intervals(30, 1, 5))")
    yield Case("gross_outlier", "IMCD(gross_outlier, cutoff = 'chi-squared')")
    yield Case("all_rows", "IMCD(general, 30)")
    for seed in (1, 2, 3, 4, -5, 2147483647):
        yield Case(f"seed_{seed}", "IMCD(seed_sensitive, cutoff = 'raw')", seed=seed)
    for data in ("cars", "air", "n600", "n601", "n1503"):
        yield Case(data, f"IMCD({data})")
    large = "generate_intervals(700, 6, 5, shifted = 0.3, shift = 1, digits = 1)"
    yield Case("large_seed_sensitive", f"IMCD({large}, cutoff = 'raw')", seed=3)


def _iter_outliers_cases() -> Iterator[Case]:
    z = "z = generate_subset(60, 1)"
    for cutoff, level in zip(CUTOFFS, (0.9, 1, 0.99, 0.9), strict=False):
        yield Case(cutoff, f"int_outliers(distances, '{cutoff}', p = 4, {z})")
        yield Case(f"level_{cutoff}", f"int_outliers(distances, '{cutoff}', {level}, 4, {z})")
    for n in (100, 101, 102):
        yield Case(f"adjbox_{n}", f"int_outliers(generate_distances({n}, {n}), 'adjbox')")
    yield Case("adjbox_ties", "int_outliers(generate_distances(50, 1, digits = 0), 'adjbox')")
    yield Case("unnamed", "int_outliers(unname(distances))")
    yield Case("probabilities", "farness(distances)")
    yield Case("zeros", "farness(c(0, 1e-11, unname(distances)), 0.99)")
    yield Case("ties", "farness(generate_distances(80, 2, digits = 0), 0.9)")
    yield Case("left_skewed", "farness(200 - distances, 0.95)")
    # SciPy's version of Brent's method puts this cutoff more than 1e-9 from R's.
    yield Case("brent_sensitive", "farness(generate_distances(12, 1400), 0.95)")
    yield Case("heavy_tail", "farness(exp(sqrt(distances)), 0.999)")


def _iter_shapley_cases() -> Iterator[Case]:
    for fun, data in product(SHAPLEY, (*_EACH_LATENT_CASE, "cars")):
        yield Case(f"{fun}_{data}", f"{fun}({data})")
    for fun in SHAPLEY:
        yield Case(f"{fun}_cov_only", f"{fun}(general, cov = int_cov(general))")
        yield Case(f"{fun}_mean", f"{fun}(general, mean = int_mean(general[1:9, ]))")
        yield Case(f"{fun}_gross_outlier", f"{fun}(gross_outlier, 1:3, 31:33, int_cov(symmetric))")
        yield Case(f"{fun}_one_row", f"{fun}(cards[7, ], {_CARD_FIT})")
    yield Case("seed_sensitive", "int_Shapley(seed_sensitive)", seed=3)


def _iter_ranking_cases() -> Iterator[Case]:
    for metric, linkage, method in product(METRICS, (*LINKAGES, "diana"), METHODS):
        data = "gappy" if method == "linear" else "tied"
        method_pars = "" if method == "sizeDiff" else ", method.pars = list(sz.perc = 0.25)"
        clus = format_clus(metric, linkage)
        call = f"outliers.ranking({data}, method = '{method}'{method_pars}, {clus})"
        yield Case(f"{metric}_{linkage}_{method}", call)
    yield Case("test_data", "outliers.ranking(smooth, new_rows)")
    yield Case("test_data_same_names", "outliers.ranking(smooth, smooth[3:5, ] + 1)")
    yield Case("matrix", "outliers.ranking(unname(as.matrix(smooth)), unname(as.matrix(new_rows)))")
    yield Case("row_numbers", "outliers.ranking(numbered[c(9, 2:5), ], numbered[c(20, 7), ])")
    yield Case("stacked_numbers", "outliers.ranking(numbered, numbered[1:3, ] + 1)")
    yield Case("renamed_numbers", "outliers.ranking(numbered[-1, ], numbered[1:3, ] + 1)")
    yield Case("power", "outliers.ranking(smooth, power = 3)")
    yield Case("precomputed", "outliers.ranking(dist(smooth, 'manhattan'))")
    yield Case("gower", "outliers.ranking(daisy(mixed))")
    yield Case("ward", f"outliers.ranking(smooth, {format_clus('euclidean', 'ward')})")
    yield Case("vector", "outliers.ranking(c(1, 50, 2, 4, 8))")
    yield Case("copies", "outliers.ranking(c(5, 5, 5, 5, 5, 5))")
    for data in ("cards", "general"):
        robust = f"run_with_seed(1, IMCD({data}))$cov_IMCD"
        for metric, cov in (("mallows", f"diag(ncol({data}))"), ("imah", robust)):
            pairs = f"as.dist(sqrt(IMah_dist_pairs({data}, {cov})))"
            yield Case(f"intervals_{metric}_{data}", f"outliers.ranking({pairs})")


def _iter_clustering_cases() -> Iterator[Case]:
    for metric in METRICS:
        yield Case(f"dist_{metric}", f"dist(gappy, '{metric}')")
    yield Case("dist_p3", "dist(smooth, 'minkowski', p = 3)")
    for linkage in LINKAGES:
        yield Case(f"hclust_{linkage}", f"hclust(dist(tied, 'manhattan'), '{linkage}')")
    yield Case("hclust_default", "hclust(dist(smooth))")
    yield Case("diana", "diana(dist(tied))")
    yield Case("diana_table", "diana(smooth, metric = 'manhattan', stand = TRUE)")
    yield Case("daisy_mixed", "daisy(mixed)")
    yield Case("daisy_weights", "daisy(mixed, weights = c(1, 2, 0.5, 3, 1, 0))")
    types = "list(symm = 'sold', asymm = 'bit', logratio = 1, ordratio = 2)"
    yield Case("daisy_types", f"daisy(mixed, type = {types})")
    types = "list(interval = 1, nominal = 3, asymmetric = 'bit')"
    yield Case("daisy_type_names", f"daisy(mixed, type = {types})")
    for metric, stand in product(("euclidean", "manhattan", "gower"), ("FALSE", "TRUE")):
        yield Case(f"daisy_{metric}_{stand}", f"daisy(gappy, '{metric}', {stand})")


def _iter_lofactor_cases() -> Iterator[Case]:
    for data, k in (("smooth", 2), ("smooth", 19), ("tied", 3), ("tied", 6), ("numbered", 5)):
        yield Case(f"{data}_{k}", f"lofactor({data}, {k})")
    yield Case("vector", "lofactor(c(1, 50, 2, 4, 8, 3), 2)")
    yield Case("matrix", "lofactor(as.matrix(smooth), 4)")
    yield Case("iris", "lofactor(round(10 * iris[1:4]), 5)")


def _iter_known_difference_cases() -> Iterator[Case]:
    """Yield the calls on which R differs, so that a corrected R is noticed."""

    def build_case(name: str, known_difference: str, call: str) -> Case:
        return Case(name, call, known_differences=(known_difference,))

    for a, b in ((1, 1), (2, 5), (0.5, 0.5)):
        call = f"get_latent_param('U_id', 'Beta', 0, {a}, {b}, p = 1)"
        yield build_case(f"beta_{a}_{b}", "beta_moment", call)
    for a, b in ((0.5, 0.5), (-0.5, 0.3), (-1, 1)):
        call = f"get_latent_param('General', 'Triang', c({a}, {b}), p = 2)"
        yield build_case(f"triangular_{a}_{b}", "triangular_moment", call)
    for dist, known_difference in (("Beta", "beta_moment"), ("Triang", "triangular_moment")):
        call = f"get_latent_param('General', rep('{dist}', 3), 0, 1, 1, latent_values, 3, TRUE)"
        yield build_case(f"estimated_{dist}", known_difference, call)
    call = "get_latent_param('General', c('Beta', 'KDE', 'Beta'), 0, 2:4, 5:3, latent_values, 3)"
    yield build_case("beta_beside_kde", "beta_moment", call)
    call = "micro2intData(card_records, card_units, LatentCase = 'General')"
    yield build_case("endpoints", "endpoints", call)
    call = "get_latent_var(records, micro2intData(records, groups), groups, levels(groups))"
    yield build_case("endpoints_latent_var", "endpoints", call)
    call = "get_latent_param('General', 'KDE', Umicro = cbind(c(-.5, .5), c(-.5, .5)), p = 2)"
    yield build_case("kde_two_values", "kde_infeasible", call)
    ratings = "cbind(rep(c(-1, 1) / 3, 100), latent_values[, 1])"
    call = f"get_latent_param('General', 'KDE', Umicro = {ratings}, p = 2)"
    yield build_case("kde_ratings", "kde_infeasible", call)
    shifted = "intData(generate_bounds(30, 3, 1) / 10 + 1e8)"
    yield build_case("shift", "shift", f"int_cov_z(subset30, {shifted})")
    constant = "intData(replace(generate_bounds(30, 2, 1), c(1, 3), list(100.1, 100.7)))"
    yield build_case("shift_constant", "shift", f"int_cov_z(subset30, {constant})")
    huge = "intData(generate_bounds(90, 40, 1, digits = 1) * 1e8)"
    yield build_case("determinant", "determinant", f"IMCD({huge}, cutoff = 'raw')")
    tiny = "intData(generate_bounds(30, 2, 1) * rep(c(1, 1e-9), each = 30))"
    yield build_case("small_unit", "small_unit", f"IMah_dist({tiny}, subset30)")
    call = "intData(bounds, LatentParam = generate_latent('General', 3, 1), LatentDist = 'KDE')"
    yield build_case("matrices_without_case", "case_of_matrices", call)
    blocks = "cov(general@Centers), cov(general@Ranges), cov(general@Centers, general@Ranges)"
    yield build_case(
        "scalars_without_case", "case_of_scalars", f"int_cov(NULL, {blocks}, list(.1, .2))"
    )
    call = "intData(bounds, LatentCase = 'U_id', LatentDist = 'KDE', Umicro = latent_values)"
    yield build_case("identical_kde", "latent_shape", call)
    call = "get_latent_param('General', c('Triang', 'Triang'), 0.2, p = 2)"
    yield Case("one_parameter", call, known_differences=("triangular_moment", "latent_shape"))
    call = "Mallows_dist(general, rev(colMeans(general@Centers)), colMeans(general@Ranges))"
    yield build_case("labeled_mean", "by_position", call)
    call = "outliers.ranking(as.matrix(smooth), as.matrix(new_rows[3:1]))"
    yield build_case("labeled_test_data", "by_position", call)
    call = "int_Shapley_interaction(intData(cbind(c(0, 0.1), c(3, 3.4))), 0, 2, matrix(2))"
    yield build_case("one_variable", "one_variable", call)
    yield build_case("subsetting", "subsetting", "head(micro2intData(records, groups), 3)")
    minkowski = "list(dist = 'minkowski', p = 5, alg = 'hclust', meth = 'ward.D')"
    yield build_case("minkowski", "minkowski", f"outliers.ranking(smooth, clus = {minkowski})")
    table = "data.frame(a_min = 1:3, a_max = 4:6, b_min = 7:9, b_max = 11:13)"
    yield build_case("pairing", "pairing", f"intData({table})")
    yield build_case("pairing_reversed", "pairing", "intData(card_bounds)")
    call = "intData(bounds, LatentDist = 'Triang', TriangParam = 0.3)"
    yield build_case("symmetric_mode", "symmetric_mode", call)
    call = "get_latent_param('General', 'KDE', Umicro = generate_latent_values(20, 2, 2), p = 2)"
    yield build_case("kde_small_sample", "kde_infeasible", call)
    call = "daisy(abs(unname(as.matrix(smooth))), type = list(logratio = 1))"
    yield build_case("daisy_matrix", "daisy_types", call)
    yield build_case("vectors", "vectors", "outliers.ranking(c(1, 2, 5, 9), c(3, 4, 20, 1))")
    yield build_case("no_share", "no_share", "outliers.ranking(smooth, method = 'linear')")
    yield build_case("ignored_power", "ignored", "outliers.ranking(dist(smooth), power = 2)")
    yield build_case("ignored_weights", "ignored", "daisy(smooth, weights = 1:3)")
    yield build_case("ignored_cov", "ignored", "IMah_dist(general, subset30, cov = diag(3))")
    yield build_case("daisy_type", "daisy_types", "daisy(mixed, type = list(factor = 'count'))")
    yield build_case("text_column", "text_columns", "outliers.ranking(mixed[1:3])")
    yield build_case("ignored_data", "ignored", "int_cor(general, cov = int_cov(symmetric))")
    call = "IMah_dist(general, subset30, mean = int_mean(general))"
    yield build_case("mean_with_z", "mean_with_z", call)
    yield build_case("mean_of_cars", "r_error", "int_mean(cars)")
    yield build_case("zero_m", "r_error", "IMCD(symmetric, 0)")
    yield build_case("lof_duplicates", "lof_duplicates", "lofactor(c(0, 0, 0, 1, 3, 4, 10), 2)")
    yield build_case("lof_one_neighbor", "lof_one_neighbor", "lofactor(c(0, 1, 3, 7, 20), 1)")
    yield build_case("lof_missing", "lof_not_finite", "lofactor(gappy, 3)")
    yield build_case("lof_overflow", "lof_not_finite", "lofactor(smooth * 1e200, 3)")
    yield build_case("lof_tie", "lof_tie", "lofactor(generate_table(60, 6, 1, levels = 5) / 10, 4)")
    yield build_case("negative_ranges", "negative_ranges", "intData(bounds[c(4:6, 1:3)])")
    yield build_case("farness_tie", "farness_tie", "farness(generate_distances(30, 481), 0.95)")
    heavy_tails = "pmin(pmax(round(run_with_seed(211, rt(100, 3)) / 12, 4), -0.99), 0.99)"
    umicro = f"cbind(latent_values[1:100, 1], {heavy_tails})"
    call = f"get_latent_param('General', 'KDE', Umicro = {umicro}, p = 2)"
    yield build_case("kde_bandwidth", "kde_bandwidth", call)
    masked = "generate_intervals(20, 2, 8, shifted = 0.2, shift = 1000)"
    for name, call in (
        ("outliers", f"int_outliers(run_with_seed(1, IMCD({masked}, cutoff = 'raw'))$robust_dist)"),
        ("imcd", f"IMCD({masked})"),
        ("shapley", f"int_Shapley({masked})"),
    ):
        yield build_case(f"saturated_{name}", "saturated_farness", call)


def _iter_point_cases() -> Iterator[Case]:
    """Yield ShapleyOutlier's results, which zero-range intervals must reproduce."""
    for p in (2, 5):
        points = f"as.matrix(generate_table(12, {p}, {p}))"
        cov = f"cov(generate_table(30, {p}, 1) + generate_table(30, 1, 2)[[1]])"
        yield Case(f"p{p}", f"explain_points({points}, seq_len({p}) / 4, {cov})")


def _iter_earlier_aida_cases(version: str) -> Iterator[Case]:
    """Yield a call for each kind of result, and for each behavior that a later AIDA changed."""
    data = "generate_intervals(20, 2, 3, 'General')"
    yield Case("intData", "intData(bounds, LatentDist = 'Triang')")
    yield Case("latent_param", "get_latent_param('U_id', 'Triang', 0.3, p = 2)")
    dropped = ("drops_degenerate",) if version == "0.2.0" else ()
    yield Case("degenerate", f"micro2intData({_DEGENERATE_UNITS})", known_differences=dropped)
    yield Case("one_mean", f"Mallows_dist({data}, c(1, 2))", known_differences=("one_mean",))
    for cutoff in CUTOFFS:
        yield Case(f"imcd_{cutoff}", f"IMCD({data}, 0, '{cutoff}')")
    for cutoff in CUTOFFS[:4]:
        z = "generate_subset(60, 1)"
        yield Case(f"outliers_{cutoff}", f"int_outliers(distances, '{cutoff}', NULL, 4, {z})")
    for fun in ("Mallows_dist", "IMah_dist", *SHAPLEY):
        yield Case(fun, f"{fun}({data})")


# The calls of ported functions.
GROUPS: dict[str, tuple[Case, ...]] = {
    "creditcard": tuple(_iter_creditcard_cases()),
    "intervals": tuple(_iter_intervals_cases()),
    "microdata": tuple(_iter_microdata_cases()),
    "covariance": tuple(_iter_covariance_cases()),
    "imcd": tuple(_iter_imcd_cases()),
    "outliers": tuple(_iter_outliers_cases()),
    "shapley": tuple(_iter_shapley_cases()),
    "ranking": tuple(_iter_ranking_cases()),
    "clustering": tuple(_iter_clustering_cases()),
    "lofactor": tuple(_iter_lofactor_cases()),
    "faults": tuple(_iter_known_difference_cases()),
}
# The calls that are run with the earlier version of AIDA in the group's name.
EARLIER_GROUPS = {f"aida-{x}": tuple(_iter_earlier_aida_cases(x)) for x in ("0.2.0", "0.2.1")}
ALL_GROUPS = GROUPS | EARLIER_GROUPS | {"points": tuple(_iter_point_cases())}
