"""R's default random stream: Mersenne Twister, with the rejection sampling of R ≥ 3.6."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pyintout._utils.arrays import IndexArray, to_float_array, validate_integer
from pyintout.exceptions import InputError, Parameter

_MAX_SEED = 2**31 - 1
_WORDS_PER_REFILL = 4096
_KEY_LENGTH = 624
# R's generators, by the last two digits of .Random.seed[1].
_GENERATORS = (
    *("Wichmann-Hill", "Marsaglia-Multicarry", "Super-Duper", "Mersenne-Twister", "Knuth-TAOCP"),
    *("user-supplied", "Knuth-TAOCP-2002", "L'Ecuyer-CMRG"),
)

type State = tuple[Any, list[int], int]


class RRandom:
    """The stream that R draws from after ``set.seed(seed)``.

    Passed as `seed`, it continues from call to call, as R's does in a script. It is not
    thread-safe.

    Parameters
    ----------
    seed : int

    Examples
    --------
    R's ``set.seed(1); sample(27, 5)`` is 25 4 7 1 2, counting from 1.

    >>> import pyintout as po
    >>> po.RRandom(1).sample(27, 5).tolist()
    [24, 3, 6, 0, 1]
    """

    def __init__(self, seed: int) -> None:
        word, words = check_seed(seed), []
        for _ in range(51 + _KEY_LENGTH):
            word = (69069 * word + 1) & 0xFFFFFFFF
            words.append(word)
        self._set_key(words[51:], _KEY_LENGTH)

    @classmethod
    def from_state(cls, random_seed: ArrayLike) -> Self:
        """Continue the stream from a saved state of R's default generator.

        Parameters
        ----------
        random_seed : array_like of shape (626,)
            R's ``.Random.seed``, as `read_r` returns it.

        Returns
        -------
        RRandom

        Raises
        ------
        InputError
            If the state belongs to another generator or sampling method.
        """
        values = to_float_array(random_seed, "random_seed")
        if generator := describe_unsupported_generator(values):
            raise InputError(
                t"{Parameter('random_seed')} is a state of {generator}; only Mersenne-Twister "
                t"with sample.kind = 'Rejection' is implemented"
            )
        # R reads the word 0x80000000 as NA.
        words = np.nan_to_num(values, nan=-(2**31))
        is_valid = words.shape == (_KEY_LENGTH + 2,) and (np.abs(words) <= 2**31).all()
        if not is_valid or (words % 1).any() or not 0 < words[1] <= _KEY_LENGTH:
            raise InputError(
                t"{Parameter('random_seed')} must be the 626 integers of R's .Random.seed"
            )
        stream = cls.__new__(cls)
        stream._set_key(words[2:].astype(np.int64), int(words[1]))
        return stream

    def _set_key(self, words: ArrayLike, position: int) -> None:
        self._twister = np.random.MT19937(0)
        key = np.asarray(words).astype(np.uint32)
        self.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}, [], 0

    @property
    def state(self) -> State:
        """The position in the stream; assign a saved value to rewind."""
        return self._twister.state, self._words, self._used

    @state.setter
    def state(self, state: State) -> None:
        self._twister.state, self._words, self._used = state

    def sample(self, n: int, size: int | None = None) -> IndexArray:
        """Draw `size` indices below `n` without replacement; by default all of them."""
        indices: IndexArray = self.samples(n, n if size is None else size, 1)[0]
        return indices

    def samples(self, n: int, size: int, count: int) -> IndexArray:
        """Draw `count` such samples one after another, as the rows of an array."""
        if not 0 <= size <= n <= _MAX_SEED:
            raise InputError(f"cannot draw {size} of {n} without replacement")
        indices = iter(self._draw_indices(n, size, count))
        values = []
        for _ in range(count):
            # The pool is 0, 1, 2, …, with each drawn entry replaced by the pool's last one.
            replacements: dict[int, int] = {}
            for last in range(n - 1, n - 1 - size, -1):
                index = next(indices)
                values.append(replacements.get(index, index))
                replacements[index] = replacements.get(last, last)
        return np.array(values, dtype=np.intp).reshape(count, size)

    def permutation_head(self, n: int, size: int) -> IndexArray:
        """Return the first `size` entries of ``sample(n)``, and skip the other draws."""
        head = self.sample(n, size)
        for remaining in range(n - size, 0, -_WORDS_PER_REFILL):
            self._draw_indices(remaining, min(remaining, _WORDS_PER_REFILL), 1)
        return head

    def _draw_indices(self, n: int, size: int, count: int) -> list[int]:
        """Draw an index below each of n, n − 1, …, n − size + 1, repeated `count` times."""
        indices = []
        words, used = self._words, self._used
        last = len(words) - 2
        bounds = [(bound, (1 << (bound - 1).bit_length()) - 1) for bound in range(n, n - size, -1)]
        for _ in range(count):
            for bound, mask in bounds:
                index = bound
                while index >= bound:
                    if used > last:
                        # A new list, so that a saved state is not modified.
                        new_words = self._twister.random_raw(_WORDS_PER_REFILL) >> np.uint64(16)
                        words, used = words[used:] + new_words.tolist(), 0
                        last = len(words) - 2
                    if mask < 0xFFFF:
                        index = words[used] & mask
                        used += 1
                    else:
                        index = (words[used] << 16 | words[used + 1]) & mask
                        used += 2
                indices.append(index)
        self._words, self._used = words, used
        return indices


type Seed = int | RRandom


def check_seed(seed: Any) -> int:
    """Return `seed` as an integer that R's ``set.seed`` accepts."""
    number = validate_integer(seed, "seed")
    if abs(number) > _MAX_SEED:
        raise InputError(t"{Parameter('seed')} must be within ±{_MAX_SEED}, as in R; got {number}")
    return number


def describe_unsupported_generator(random_seed: ArrayLike) -> str | None:
    """Name the generator of R's ``.Random.seed`` if `RRandom` does not implement it."""
    codes = np.ravel(random_seed)[:1]
    if codes.dtype.kind not in "iuf" or not (codes.size and 0 <= codes[0] < 10**5):
        return None
    sample_kind, generator_index = int(codes[0]) // 10_000, int(codes[0]) % 100
    generator = dict(enumerate(_GENERATORS)).get(generator_index, f"kind {generator_index}")
    if generator != "Mersenne-Twister":
        return f"the generator {generator}"
    return None if sample_kind == 1 else "the sampler of R before 3.6 (sample.kind = 'Rounding')"
