import pickle

import numpy as np
import pytest

import pyintout as po


def test_draws_equal_those_of_r():
    assert (po.RRandom(1).sample(27, 5) + 1).tolist() == [25, 4, 7, 1, 2]


@pytest.mark.parametrize("n", [1, 2, 600, 32768, 32769, 70000])
def test_a_full_sample_is_a_permutation(n):
    assert np.array_equal(np.sort(po.RRandom(3).sample(n)), np.arange(n))


def test_a_batch_equals_samples_drawn_one_by_one():
    stream = po.RRandom(-7)
    expected = [stream.sample(40, 6) for _ in range(900)]
    assert np.array_equal(po.RRandom(-7).samples(40, 6, 900), expected)


def test_permutation_head_consumes_the_whole_permutation():
    whole, head = po.RRandom(5), po.RRandom(5)
    assert np.array_equal(whole.sample(70000)[:1500], head.permutation_head(70000, 1500))
    assert np.array_equal(whole.sample(99, 9), head.sample(99, 9))


def test_a_stream_can_be_rewound_and_pickled():
    stream = po.RRandom(2)
    stream.sample(10, 3)
    state, copy = stream.state, pickle.loads(pickle.dumps(stream))
    first = stream.sample(9000)
    stream.state = state
    assert np.array_equal(stream.sample(9000), first)
    assert np.array_equal(copy.sample(9000), first)


@pytest.mark.parametrize("seed", [None, "1", True, 1.5, 2**31, np.random.default_rng(0)])
def test_rejects_a_seed_that_r_rejects(seed):
    with pytest.raises(po.InputError, match="seed"):
        po.RRandom(seed)


def test_rejects_a_sample_larger_than_the_population():
    with pytest.raises(po.InputError, match="cannot draw 4 of 3"):
        po.RRandom(0).sample(3, 4)


def save_state(stream, code=10403):
    """Return R's .Random.seed for `stream`, with NA for the word 0x80000000."""
    state = stream.state[0]["state"]
    words = np.array([code, state["pos"], *state["key"].astype(np.int32)], dtype=float)
    return np.where(words == -(2**31), np.nan, words)


def test_a_saved_state_continues_the_stream():
    stream = po.RRandom(1)
    twister_state = stream.state[0]
    twister_state["state"]["key"][5], twister_state["state"]["pos"] = 2**31, 3
    stream.state = twister_state, [], 0
    assert np.array_equal(po.RRandom.from_state(save_state(stream)).sample(999), stream.sample(999))


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ([10407, 1, 2, 3, 4, 5, 6], "L'Ecuyer-CMRG"),
        (save_state(po.RRandom(1), 403), "Rounding"),
        (save_state(po.RRandom(1))[:-1], "626 integers"),
        ([], "626 integers"),
    ],
)
def test_rejects_an_unsupported_state(state, message):
    with pytest.raises(po.InputError, match=message):
        po.RRandom.from_state(state)
