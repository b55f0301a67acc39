"""The known reasons for R's result to differ from ours, as listed in docs/r-differences.md."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

from pyintout.exceptions import InputError
from pyintout.parity import detectors, r_emulation, tree_ties
from pyintout.parity.arguments import Arguments
from pyintout.parity.calls import RCall
from pyintout.parity.comparison import Difference
from pyintout.parity.replay import Replay, replay_call


@dataclass(frozen=True, eq=False)
class KnownDifference:
    """A difference from R, and the test that recognizes it in a call.

    Attributes
    ----------
    note, evidence : str
        What differs, and how one can tell that this is the cause.
    emulate : callable
        Yields argument overrides (None removes an argument), with which a replay may reproduce
        R's value.
    covers : callable
        Returns whether the difference accounts for one field's mismatch.
    explain : callable
        Returns details if the difference accounts for all the mismatches.
    explains_rejection : callable
        Returns whether it accounts for an `InputError` on a call that R completed.
    """

    note: str
    evidence: str
    emulate: Callable[[RCall, Arguments], Iterable[Arguments]] = lambda call, arguments: ()
    covers: Callable[[Replay, Difference], bool] = lambda replay, mismatch: False
    explain: Callable[[Replay, Sequence[Difference]], str | None] = lambda replay, mismatches: None
    explains_rejection: Callable[[RCall], bool] = lambda call: False


KNOWN_DIFFERENCES = {
    "drops_degenerate": KnownDifference(
        "Up to 0.2.0, AIDA always drops the units that have a zero range; later versions keep "
        "them, as pyintout does. remove_degenerate=True gives R's rows.",
        "The call was replayed with remove_degenerate=True.",
        r_emulation.drop_degenerate,
    ),
    "endpoints": KnownDifference(
        "R finds the endpoints of intervals by an exact comparison with ±1, so rounding leaves "
        "some among the latent values. endpoint_tol=0 gives R's numbers.",
        "The call was replayed with endpoint_tol=0.",
        r_emulation.use_exact_endpoints,
    ),
    "case_of_scalars": KnownDifference(
        "Given two numbers as LatentParam and no LatentCase, R ignores the second, E(U).",
        "The call was replayed without E(U).",
        r_emulation.drop_latent_mean,
    ),
    "by_position": KnownDifference(
        "R matches a labeled argument by position; pyintout matches it by name.",
        "The call was replayed without the argument's labels.",
        r_emulation.drop_labels,
    ),
    "pairing": KnownDifference(
        "R pairs the columns by position, although their names pair them otherwise.",
        "R's intervals are those of the columns paired by position.",
        r_emulation.drop_column_names,
        detectors.detect_pairing,
    ),
    "symmetric_mode": KnownDifference(
        "In the symmetric case, its default, R ignores TriangParam.",
        "The call was replayed with the mode 0. For a mode m, δ is (1 + m²)/24.",
        r_emulation.use_zero_mode,
    ),
    "one_mean": KnownDifference(
        "Given only one of mean_c and mean_r, AIDA up to 0.2.1 discards it.",
        "The call was replayed without that mean.",
        r_emulation.drop_single_mean,
    ),
    "mean_with_z": KnownDifference(
        "Given z and mean, R takes only the covariance from z, although its help says that z "
        "overrules mean; pyintout rejects the two together.",
        "The call was replayed with mean, and with cov=int_cov_z(z, data).",
        r_emulation.use_subset_cov,
    ),
    "minkowski": KnownDifference(
        "R ignores the Minkowski degree p in clus, and uses 2.",
        "The call was replayed with p = 2.",
        r_emulation.drop_minkowski_degree,
    ),
    "no_share": KnownDifference(
        "Without sz.perc, R uses 0; pyintout requires a value.",
        "The call was replayed with sz_perc = 0.",
        r_emulation.use_zero_sz_perc,
    ),
    "ignored": KnownDifference(
        "R ignores an argument of this call; pyintout rejects an argument that has no effect.",
        "The call was replayed without that argument.",
        r_emulation.drop_ignored_arguments,
    ),
    "daisy_types": KnownDifference(
        "R's daisy ignores the types factor, ordered and numeric, and on a matrix without column "
        "names also logratio and ordratio.",
        "The call was replayed without those types.",
        r_emulation.drop_ignored_types,
    ),
    "text_columns": KnownDifference(
        "R converts text columns to missing values; pyintout rejects them, except under Gower's "
        "distance.",
        "The call was replayed with the text missing and the numbers rounded to seven digits.",
        r_emulation.coerce_text_columns,
    ),
    "no_seed": KnownDifference(
        "The record has no seed, and on this data IMCD depends on it. Record the seed.",
        "The call was replayed with the seeds 1 to 10, and one gave R's value.",
        r_emulation.try_other_seeds,
    ),
    "beta_moment": KnownDifference(
        "R's E(U²) of a Beta distribution is wrong, and its cross moments are imprecise.",
        "Only Beta moments differ, and R's follow its formula, which gives 1 for the uniform "
        "Beta(1, 1) in place of 1/3.",
        covers=detectors.detect_beta_moment,
    ),
    "triangular_moment": KnownDifference(
        "R's cross moment of two triangular distributions is wrong.",
        "Only those moments differ, and R's are too small. For two modes of ½ the moment is "
        "E(U²) = 0.2083, and R gives 0.0937.",
        covers=detectors.detect_triangular_moment,
    ),
    "kde_infeasible": KnownDifference(
        "R's kernel density estimates give moments that no distributions have; pyintout uses the "
        "empirical quantiles.",
        "Only cross moments differ, and R's moments imply a negative or infinite variance.",
        covers=detectors.detect_kde_infeasible,
    ),
    "kde_bandwidth": KnownDifference(
        "R's kde1d falls back to a rule-of-thumb bandwidth when rounding in its FFT gives NaN, "
        "which depends on R's build and on the row order.",
        "Only cross moments differ, and the call was replayed with the bandwidth "
        "4 · 1.06 · s · n^(−1/9).",
        explain=r_emulation.explain_kde_fallback,
    ),
    "latent_shape": KnownDifference(
        "R's LatentParam has a missing value, or a matrix in place of a number.",
        "Only the missing or misshapen entries differ.",
        covers=detectors.detect_latent_shape,
    ),
    "case_of_matrices": KnownDifference(
        "Given two matrices as LatentParam and no LatentCase, R reports U_id, not General.",
        "Only LatentCase differs, and only the case General takes matrices.",
        covers=detectors.detect_case_of_matrices,
    ),
    "saturated_farness": KnownDifference(
        "Where the farness transform is bounded below the level, R compares probabilities, and "
        "keeps rows beyond the limit that it reports; pyintout flags them.",
        "The call was replayed with the rows flagged by probability, not by the reported limit.",
        explain=r_emulation.explain_saturated_farness,
    ),
    "farness_tie": KnownDifference(
        "In the search for the farness transform, two likelihoods are equal up to rounding, and R "
        "stops at the other point. Both are optimal within the search's tolerance.",
        "Only the probabilities and the limit differ, and the call was replayed with its input "
        "perturbed by a relative 1e-10.",
        explain=r_emulation.explain_farness_tie,
    ),
    "shift": KnownDifference(
        "The centers are far from zero relative to their spread, so R's covariance loses digits.",
        "The difference is within the rounding error of summing raw squares. A shift cannot "
        "change a covariance.",
        covers=detectors.detect_shift,
    ),
    "determinant": KnownDifference(
        "In these units R's determinants overflow or underflow, so it cannot find the best subset.",
        "The determinant of the data's covariance is outside the range of a double.",
        covers=detectors.detect_determinant,
    ),
    "small_unit": KnownDifference(
        "One variable's unit is so small relative to another's that R's inverse drops it.",
        "The smallest variance is below 1e-14 of the largest.",
        covers=detectors.detect_small_unit,
    ),
    "one_variable": KnownDifference(
        "R's interaction of one variable is not its d².",
        "R's values equal 2d² − 1, and interactions must sum to d².",
        covers=detectors.detect_one_variable,
    ),
    "subsetting": KnownDifference(
        "R loses NbMicroUnits when it selects or stacks rows.",
        "Only NbMicroUnits differs, and R's is empty.",
        covers=detectors.detect_subsetting,
    ),
    "vectors": KnownDifference(
        "R stacks two vectors as two rows; pyintout stacks them as one column.",
        "data and test.data are vectors, and R's scores are all 0 or missing.",
        covers=detectors.detect_vectors,
    ),
    "farness_subsample": KnownDifference(
        "Above 25,000 distances R standardizes on a random subsample; pyintout uses them all.",
        "There are more than 25,000 distances, and the probabilities agree within 0.02.",
        covers=detectors.detect_farness_subsample,
    ),
    "rounded_tie": KnownDifference(
        "A tie between distances was broken by rounding, as happens where R fuses multiplication "
        "and addition (on ARM, including Apple silicon). Both trees are valid.",
        "Under pyintout's distances, each of R's merges is a minimum (for diana, each move a "
        "maximum) within a relative 1e-12, and R's heights and scores follow from R's tree.",
        explain=tree_ties.explain_rounded_tie,
    ),
    "lof_duplicates": KnownDifference(
        "R's factor of a row with at least k copies is ∞/∞, or NaN; pyintout's is 1.",
        "Only those rows differ, and R's factors there are NaN.",
        covers=detectors.detect_lof_duplicates,
    ),
    "lof_not_finite": KnownDifference(
        "One missing value, or squares that overflow or underflow, leave R with no factor for any "
        "row; pyintout scores the complete rows, in any unit.",
        "The data has such a value, and all of R's factors are missing.",
        covers=detectors.detect_lof_not_finite,
    ),
    "lof_one_neighbor": KnownDifference(
        "With k = 1, R's factors do not follow the definition, and depend on the unit.",
        "k is 1, pyintout's factors follow the definition, and R's follow from it if a row with "
        "one neighbor, at distance d, has the reachability max(d, 1) · ⌊that neighbor's d⌋.",
        covers=detectors.detect_lof_one_neighbor,
    ),
    "lof_tie": KnownDifference(
        "Distances tie up to rounding, so R's neighborhoods depend on the order in which its BLAS "
        "sums, and on the row order. Both results are valid.",
        "pyintout's factors follow the definition, and each of R's is within the bounds that "
        "result from including or excluding the neighbors that tie within a relative 1e-15.",
        covers=detectors.detect_lof_tie,
    ),
    "negative_ranges": KnownDifference(
        "R accepts intervals with a negative range; pyintout rejects them. Check that Seq "
        "describes the columns.",
        "R's value contains a negative range.",
        explains_rejection=detectors.detect_negative_ranges,
    ),
    # `verify_call` assigns these two from the record itself.
    "r_error": KnownDifference(
        "R stopped with an error; pyintout returns a result, which has no R value to compare with.",
        "The record holds R's error message in place of a value.",
    ),
    "other_generator": KnownDifference(
        "R drew from a random generator that pyintout does not implement, but the result does not "
        "depend on the draws.",
        "The call reproduces with pyintout's default seed.",
    ),
}


def diagnose_mismatch(call: RCall, arguments: Arguments, result: object | None) -> dict[str, str]:
    """Return a note per known difference, by name; none if any part stays unexplained.

    `result` is None if the Python function rejected `arguments`.
    """
    for emulated, replay in _iter_replays(call, arguments, result):
        if (details := _explain_replay(replay)) is not None:
            details = dict.fromkeys(emulated, "") | details
            return {
                name: f"{known.note} {details[known]}".rstrip()
                for name, known in KNOWN_DIFFERENCES.items()
                if known in details
            }
    if result is not None:
        return {}
    return {name: x.note for name, x in KNOWN_DIFFERENCES.items() if x.explains_rejection(call)}


def _explain_replay(replay: Replay) -> dict[KnownDifference, str] | None:
    """Return the known differences that cover every mismatch, each with its details."""
    mismatches = replay.list_mismatches()
    causes = [
        next((known for known in KNOWN_DIFFERENCES.values() if known.covers(replay, x)), None)
        for x in mismatches
    ]
    if all(causes):
        return dict.fromkeys(filter(None, causes), "")
    for known in KNOWN_DIFFERENCES.values():
        if details := known.explain(replay, mismatches):
            return {known: details}
    return None


def _iter_replays(
    call: RCall, arguments: Arguments, result: object | None
) -> Iterator[tuple[tuple[KnownDifference, ...], Replay]]:
    """Yield the plain replay, then those that emulate one known difference, two, and so on."""
    if result is not None:
        yield (), Replay(call, arguments, result)
    overrides = {
        known: options
        for known in KNOWN_DIFFERENCES.values()
        if (options := list(known.emulate(call, arguments)))
    }
    for count in range(1, len(overrides) + 1):
        for emulated in combinations(overrides, count):
            for selection in product(*(overrides[known] for known in emulated)):
                changed = arguments | {k: v for override in selection for k, v in override.items()}
                changed = {name: value for name, value in changed.items() if value is not None}
                try:
                    emulated_result = replay_call(call, changed)
                except InputError:
                    continue
                yield emulated, Replay(call, changed, emulated_result)
