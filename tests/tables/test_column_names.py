import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyintout.tables.column_names import ColumnPair, find_unpaired_columns, pair_columns

STYLES = [
    ("{}_min", "{}_max", "bounds"),
    ("{} min", "{} max", "bounds"),
    ("Min. {}", "Max. {}", "bounds"),
    ("{} (min)", "{} (max)", "bounds"),
    ("{}.lower", "{}.upper", "bounds"),
    ("{} lower bound", "{} upper bound", "bounds"),
    ("{}_l", "{}_u", "bounds"),
    ("LB_{}", "UB_{}", "bounds"),
    ("{}_q0.10", "{}_q0.90", "bounds"),
    ("{}_p25", "{}_p75", "bounds"),
    ("{}_low", "{}_high", "bounds"),
    ("{}.Centers", "{}.Ranges", "centers"),
    ("{}_C", "{}_R", "centers"),
]
VARIABLES = ["x", "Food", "ln-inc", "T1", "Particles < 2.5 µm", "Top Speed", "vitamin", "降水"]


@given(
    st.dictionaries(st.sampled_from(VARIABLES), st.sampled_from(STYLES), min_size=1),
    st.sampled_from([str, str.upper, str.lower]),
    st.data(),
)
def test_pairs_are_found_in_any_style_order_and_case(styles, recase, data):
    halves = {v: (a.format(v), recase(b).format(v), kind) for v, (a, b, kind) in styles.items()}
    columns = [name for first, second, _ in halves.values() for name in (first, second)]
    names = data.draw(st.permutations([*columns, "id", "class", 3]))
    pairs = pair_columns(names)
    assert {p.name: (names[p.first], names[p.second], p.kind) for p in pairs} == halves
    starts = [min(p.first, p.second) for p in pairs]
    assert starts == sorted(starts)


@given(st.lists(st.lists(st.sampled_from([*"_. (xlu", "min", "Max", "q0.1", "q0.9"]), max_size=4)))
def test_any_names_give_disjoint_pairs_or_a_clear_error(parts):
    try:
        pairs = pair_columns(["".join(part) for part in parts])
    except ValueError as error:
        assert "more than one way" in str(error)  # noqa: PT017
    else:
        assert len({j for p in pairs for j in (p.first, p.second)}) == 2 * len(pairs)
        assert len({p.name for p in pairs}) == len(pairs)


@pytest.mark.parametrize(
    ("names", "variables"),
    [
        (["date", "low", "high"], ["value"]),
        (["Tmin", "Tmax"], ["T"]),
        (["minTemp", "maxTemp"], ["Temp"]),
        (["Food min", "FOOD_MAX"], ["Food"]),
        (["x_min", "x_max", "X_min", "X_max"], ["x", "X"]),
        (["mass min (kg)", "mass max (kg)"], ["mass (kg)"]),
        (["LB_t_min", "UB_t_min", "LB_t_max", "UB_t_max"], ["t_min", "t_max"]),
        (["high_min", "high_max", "low_min", "low_max"], ["high", "low"]),
        (["Max_Velocity_min", "Max_Velocity_max"], ["Max_Velocity"]),
        ([("x", "min"), ("x", "max")], ["x"]),
        (["x_q0.10", "x_q0.50", "x_q0.90"], ["x"]),
        (["sales_q1", "sales_q2", "sales_q3", "sales_q4"], []),
        (["c", "r", "l", "u", "q10", "q90", 0, 1], []),
    ],
)
def test_names(names, variables):
    assert [pair.name for pair in pair_columns(names)] == variables


@pytest.mark.parametrize(
    "names",
    [
        ["x_min", "x_max", "x_min"],
        ["x_min", "x_max", "x.Centers", "x.Ranges"],
        ["x_q0.05", "x_q0.10", "x_q0.90"],
        ["min_x_min", "min_x_max", "max_x_min", "max_x_max"],
    ],
)
def test_ambiguous_names_are_refused(names):
    with pytest.raises(ValueError, match="more than one way"):
        pair_columns(names)


def test_a_misspelt_partner_is_noticed():
    names = ["a_min", "a_max", "Food_min", "Fod_max", "vitamin_c", "vitamin"]
    pairs = pair_columns(names)
    assert pairs == [ColumnPair("a", 0, 1, "bounds")]
    assert find_unpaired_columns(names, pairs) == [2, 3]
