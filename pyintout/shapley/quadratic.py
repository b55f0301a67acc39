"""Minimize a positive definite quadratic form over some of its coordinates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pyintout._utils.arrays import FloatArray, IndexArray

# Added to the unit diagonal, so that the blocks of a pseudo-inverse can be inverted.
_RIDGE = 1e-13


@dataclass(frozen=True)
class QuadraticForm:
    """The form ``x @ matrix @ x``, with a unit diagonal for ``x = deviations * scales``."""

    matrix: FloatArray
    scales: FloatArray

    @classmethod
    def from_matrix(cls, matrix: FloatArray) -> Self:
        """Scale `matrix`; a coordinate that does not affect the form gets the scale 0."""
        scales = np.sqrt(np.maximum(np.diag(matrix), 0))
        divisors = np.where(scales > 0, scales, np.inf)
        scaled_matrix = matrix / divisors / divisors[:, None]
        np.fill_diagonal(scaled_matrix, 1 + _RIDGE)
        return cls(scaled_matrix, scales)

    @cached_property
    def variances(self) -> FloatArray:
        """The values v such that the form is at least ``x[j]**2 / v[j]`` for any x."""
        return np.maximum(np.diag(np.linalg.inv(self.matrix)), 1)

    def evaluate(self, points: FloatArray) -> FloatArray:
        """Return the form at one point, or at each of n × p points."""
        values: FloatArray = np.vecdot(points @ self.matrix, points)
        return values

    def invert_blocks(self, subsets: IndexArray) -> FloatArray:
        """Return the inverse of the matrix's block for each of s × k subsets."""
        blocks = self.matrix[subsets[:, :, None], subsets[:, None, :]]
        inverses: FloatArray = np.linalg.inv(blocks)
        return inverses

    def compute_minima(
        self, points: FloatArray, subsets: IndexArray, block_inverses: FloatArray
    ) -> FloatArray:
        """Return the unconstrained minimum over each subset from each point, as s × n."""
        gradients = (self.matrix @ points.T)[subsets]
        reductions = np.einsum("skn,skn->sn", block_inverses @ gradients, gradients)
        minima: FloatArray = self.evaluate(points) - reductions
        return minima

    def minimize(self, point: FloatArray, subset: IndexArray) -> FloatArray:
        """Return `point` with the coordinates in `subset` at the minimum."""
        result = point.copy()
        result[subset] = 0
        if result.any():
            block_rows = self.matrix[subset]
            result[subset] = np.linalg.solve(block_rows[:, subset], -(block_rows @ result))
        return result

    def factorize_block(self, subset: IndexArray) -> FloatArray:
        """Return R such that RᵀR is the matrix's block for `subset`."""
        eigenvalues, vectors = np.linalg.eigh(self.matrix[np.ix_(subset, subset)])
        root: FloatArray = (vectors * np.sqrt(np.maximum(eigenvalues, _RIDGE))).T
        return root


class CoordinateElimination:
    """Track a form's minimum as coordinates are freed one at a time, by a pivoted Cholesky step."""

    def __init__(self, form: QuadraticForm, point: FloatArray) -> None:
        self._matrix = form.matrix
        self._gradient = form.matrix @ point
        self._pivots = np.diag(form.matrix).copy()
        self._factor = np.empty_like(form.matrix)
        self._step_count = 0
        self.minimum = float(self._gradient @ point)

    def compute_reductions(self) -> FloatArray:
        """Return how much freeing each coordinate would decrease the minimum."""
        reductions: FloatArray = self._gradient**2 / np.maximum(self._pivots, _RIDGE)
        return reductions

    def eliminate(self, coordinate: int) -> None:
        """Minimize over `coordinate` too."""
        factor = self._factor[: self._step_count]
        pivot_root = max(self._pivots.item(coordinate), _RIDGE) ** 0.5
        column = (self._matrix[coordinate] - factor[:, coordinate] @ factor) / pivot_root
        step = self._gradient.item(coordinate) / pivot_root
        self._gradient -= step * column
        self._pivots -= column * column
        self._factor[self._step_count] = column
        self._step_count += 1
        self.minimum -= step * step
