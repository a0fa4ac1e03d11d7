import numpy
import pytest

from thoughtline.confidence import Calibration, evaluate

pytestmark = pytest.mark.parametrize("read", [Calibration.fit, evaluate])

GOOD = [(0.0, False), (0.5, True), (1.0, True)]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([], "no pairs"),
        ([(0.2, True), (0.9, True)], "Every outcome is True.*some of each"),
        ([(0.2, False)], "Every outcome is False"),
    ],
)
def test_both_outcomes_are_needed(read, pairs, message):
    with pytest.raises(ValueError, match=message):
        read(iter(pairs))


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ((-0.01, True), "from 0 to 1, not -0.01"),
        ((85, True), "not 85. Divide a percentage by 100"),
        ((float("nan"), True), "not nan"),
        ((float("inf"), True), "not inf"),
        (("0.9", True), "not '0.9'"),
        ((None, True), "Leave out answers that stated no confidence"),
        ((True, 0.9), "score must be a number"),
        ((0.9, 0.5), "outcome must be True, False, 1 or 0"),
        ((0.9, "false"), "outcome must be"),
        ((0.9, None), "outcome must be"),
        (0.9, r"must be \(score, outcome\)"),
        ((0.9, True, "q1"), r"must be \(score, outcome\)"),
    ],
)
def test_a_bad_pair_is_named_with_its_cause(read, pair, message):
    with pytest.raises(ValueError, match=f"index 3 .*{message}"):
        read([*GOOD, pair])


def test_integers_lists_and_arrays_are_read(read):
    expected = read(GOOD)
    assert read([[0, 0], [0.5, 1], [1, 1]]) == expected
    assert read(numpy.array(GOOD)) == expected
    scores = numpy.array([0, 0.5, 1], dtype="float32")
    assert read(zip(scores, scores > 0, strict=True)) == expected


@pytest.mark.parametrize("pairs", [None, 0.9, "ab", {0.9: True, 0.1: False}])
def test_what_is_no_list_of_pairs_is_named(read, pairs):
    with pytest.raises(ValueError, match=r"Pass a list of \(score, outcome\) pairs"):
        read(pairs)
