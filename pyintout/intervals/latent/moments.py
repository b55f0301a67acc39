"""The latent moments, which describe the distribution of points inside an interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray, IndexArray, copy_read_only, to_float_array
from pyintout._utils.memory import check_available_memory
from pyintout._utils.messages import validate_option
from pyintout.exceptions import InputError, Parameter

type LatentCase = Literal["U_id_symmetric", "U_id", "General"]
type LatentParam = Sequence[ArrayLike] | ArrayLike
type LatentDist = Literal["Unif", "Triang", "TNorm", "InvTri", "Beta", "KDE", "Degenerated"]

_PARAM_FORMATS: dict[LatentCase, str] = {
    "U_id_symmetric": "[delta]",
    "U_id": "[delta, E(U)]",
    "General": "[E, Psi], two p × p matrices",
}
_TOLERANCE = 1e-9
_LATENT_PARAM = Parameter("latent_param")


@dataclass(frozen=True, eq=False)
class Latent:
    """Moments of the latent variables U, which place points at ``center + U * range / 2``.

    Attributes
    ----------
    case : {"U_id_symmetric", "U_id", "General"}
        What the variables' distributions have in common.
    dist : str, tuple of str or None
        The distribution's name, or one per variable. It is only a label.
    second_moments : ndarray of shape (p, p)
        E, the integrals of the products of the quantile functions.
    means : ndarray of shape (p,)
        ψ, the means.
    """

    case: LatentCase
    dist: str | tuple[str, ...] | None
    second_moments: FloatArray
    means: FloatArray

    def __post_init__(self) -> None:
        object.__setattr__(self, "second_moments", copy_read_only(self.second_moments))
        object.__setattr__(self, "means", copy_read_only(self.means))
        if isinstance(self.dist, tuple) and len(set(self.dist)) == 1:
            object.__setattr__(self, "dist", self.dist[0])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.case, self.dist, self.second_moments, self.means)

    @classmethod
    def from_param(
        cls,
        latent_param: LatentParam,
        latent_case: LatentCase | None,
        latent_dist: str | Sequence[str] | None,
        p: int,
    ) -> Self:
        """Read R's ``LatentParam`` for `p` variables; without a case, its shape decides."""
        items = latent_param if isinstance(latent_param, list | tuple) else [latent_param]
        parts = [to_float_array(part, "latent_param") for part in items]
        if len(parts) == 1 and parts[0].shape == (2,):
            parts = [np.asarray(value) for value in parts[0]]
        if latent_case is None:
            latent_case = _infer_case(parts)
        validate_option(latent_case, LatentCase, "latent_case")
        second_moments, means = _parse_moments(parts, latent_case, p)
        _check_feasible(second_moments, means)
        return cls(latent_case, _parse_distribution_names(latent_dist, p), second_moments, means)

    @classmethod
    def build_uniform(cls, p: int) -> Self:
        """Return the moments of `p` uniform latent variables, which is the default."""
        check_variable_count(p)
        return cls("U_id_symmetric", "Unif", np.full((p, p), 1 / 3), np.zeros(p))

    @property
    def param(self) -> list[Any]:
        """The moments as R lists them: ``[δ]``, ``[δ, E(U)]`` or ``[E, diag(ψ)]``."""
        if self.case == "General":
            return [self.second_moments.copy(), np.diag(self.means)]
        delta = float(self.second_moments[0, 0]) / 4
        return [delta] if self.case == "U_id_symmetric" else [delta, float(self.means[0])]

    @cached_property
    def covariance(self) -> FloatArray:
        """V = E − ψψᵀ, the covariance of the quantile functions."""
        covariance = self.second_moments - np.outer(self.means, self.means)
        # A constant leaves rounding noise, which on the correlation scale would look real.
        varies = np.diag(covariance) > 4 * np.finfo(float).eps * self.means**2
        return copy_read_only(np.where(np.outer(varies, varies), covariance, 0))

    def take(self, variables: IndexArray) -> Self:
        """Return the moments of the variables at these indices."""
        dist = tuple(self.dist[j] for j in variables) if isinstance(self.dist, tuple) else self.dist
        moments = self.second_moments[np.ix_(variables, variables)]
        return type(self)(self.case, dist, moments, self.means[variables])

    def same_moments(self, other: Latent) -> bool:
        """Whether both give the same geometry, up to rounding, whatever their labels."""
        return self.means.shape == other.means.shape and all(
            np.allclose(first, second, rtol=0, atol=1e-14)
            for first, second in [
                (self.second_moments, other.second_moments),
                (self.means, other.means),
            ]
        )


def check_variable_count(p: int) -> None:
    """Raise TooLargeError unless a few p × p matrices fit in memory."""
    check_available_memory(32 * p * p, f"relating {p:,} variables", "Select fewer variables.")


def compute_covariance_limits(
    second_moments: FloatArray, means: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each pair's covariance and its bound, the product of the standard deviations."""
    covariances = second_moments - np.outer(means, means)
    deviations = np.sqrt(np.maximum(np.diag(covariances), 0))
    return covariances, np.outer(deviations, deviations)


def _infer_case(parts: list[FloatArray]) -> LatentCase:
    if len(parts) == 1:
        return "U_id_symmetric"
    return "General" if any(part.ndim == 2 for part in parts) else "U_id"


def _parse_moments(
    parts: list[FloatArray], case: LatentCase, p: int
) -> tuple[FloatArray, FloatArray]:
    if case == "General" and len(parts) == 2 and parts[0].shape == (p, p):
        second_moments, means = parts
        if means.shape == (p, p) and not np.any(means[~np.eye(p, dtype=bool)]):
            return second_moments, np.diag(means)
        if means.shape == (p,):
            return second_moments, means
    if case != "General" and all(part.size == 1 for part in parts):
        numbers = [part.item() for part in parts]
        if case == "U_id_symmetric" and numbers[1:] in ([], [0]) and numbers:
            return np.full((p, p), 4 * numbers[0]), np.zeros(p)
        if case == "U_id" and len(numbers) == 2:
            return np.full((p, p), 4 * numbers[0]), np.full(p, numbers[1])
    detail = f", with p = {p} and Psi diagonal" if case == "General" else ""
    raise InputError(
        t"for {Parameter('latent_case')} {case!r}, {_LATENT_PARAM} must be "
        t"{_PARAM_FORMATS[case]}{detail}; "
        t"got {len(parts)} item(s) of shape {', '.join(str(part.shape) for part in parts)}"
    )


def _check_feasible(second_moments: FloatArray, means: FloatArray) -> None:
    """Check entries and pairs only: R's saved KDE estimates have negative eigenvalues."""
    if not (np.isfinite(second_moments).all() and np.isfinite(means).all()):
        raise InputError(t"{_LATENT_PARAM} has a missing or infinite value")
    squares = np.diag(second_moments)
    for j in np.flatnonzero((squares > 1 + _TOLERANCE) | (squares < means**2 - _TOLERANCE))[:1]:
        raise InputError(
            t"no distribution on [-1, 1] has this {_LATENT_PARAM}: variable {j} has "
            t"E(U²) = 4·delta = {squares[j]:.6g}, which must lie between "
            t"E(U)² = {means[j] ** 2:.6g} and 1"
        )
    if np.abs(second_moments - second_moments.T).max() > _TOLERANCE:
        raise InputError("the first matrix of latent_param must be symmetric")
    covariances, limits = compute_covariance_limits(second_moments, means)
    for j, k in np.argwhere(np.abs(covariances) - limits > _TOLERANCE)[:1]:
        raise InputError(
            f"no distributions on [-1, 1] have this latent_param: the covariance of variables "
            f"{j} and {k}, {covariances[j, k]:.6g}, exceeds the product of their standard "
            f"deviations, {limits[j, k]:.6g}"
        )


def _parse_distribution_names(
    latent_dist: str | Sequence[str] | None, p: int
) -> tuple[str, ...] | None:
    if latent_dist is None:
        return None
    names = (latent_dist,) if isinstance(latent_dist, str) else tuple(latent_dist)
    if len(names) not in (1, p):
        raise InputError(t"{Parameter('latent_dist')} must be one name, or {p}; got {len(names)}")
    return tuple(str(validate_option(name, LatentDist, "latent_dist")) for name in names)
