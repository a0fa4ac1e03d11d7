import pytest
from hypothesis import given
from hypothesis import strategies as st

from thoughtline.confidence import agreement

attempts = st.lists(st.tuples(st.sampled_from(["a", "b", 0, "", None]), st.floats(0, 1)))


def test_a_worked_example():
    scores = agreement(iter([("41", 0.6), ("42", 0.9), ("42", 0.5)]))
    assert list(scores) == ["42", "41"]
    assert scores == pytest.approx({"42": 1.4 / 3, "41": 0.2})


@given(attempts)
def test_a_score_is_the_summed_confidence_over_all_attempts(attempts):
    scores = agreement(attempts)
    assert scores == pytest.approx(
        {
            answer: sum(stated for other, stated in attempts if other == answer) / len(attempts)
            for answer, _ in attempts
            if answer is not None
        }
    )
    assert list(scores.values()) == pytest.approx(sorted(scores.values(), reverse=True))
    assert scores == agreement(reversed(attempts))


def test_an_attempt_with_no_answer_counts_against_the_others():
    assert agreement([(None, 1), ("a", 0.8), (None, None), (None, 0.9)]) == {"a": 0.2}
    assert agreement([(None, 1)]) == agreement([]) == {}


def test_unanimous_attempts_keep_their_exact_confidence():
    assert agreement([("a", 0.7)] * 3) == {"a": 0.7}


def test_a_tie_goes_to_the_earlier_answer_despite_rounding():
    assert list(agreement([("b", 0.3), ("a", 0.1), ("a", 0.2)])) == ["b", "a"]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        ("abc", r"must be \(answer, confidence\)"),
        ((["a"], 0.5), "hashable"),
        (("a", None), "plain vote"),
        (("a", 90), "Divide a percentage"),
        (("a", float("nan")), "from 0 to 1"),
        ((0.9, "a"), "from 0 to 1"),
        ((None, True), "from 0 to 1"),
    ],
)
def test_a_bad_attempt_is_named_with_its_cause(attempt, message):
    with pytest.raises(ValueError, match=f"index 1 .*{message}"):
        agreement([("a", 0.5), attempt])
