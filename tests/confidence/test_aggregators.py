import pytest
from hypothesis import given
from hypothesis import strategies as st

from thoughtline.confidence import cautious, mean, recent

chains = st.lists(st.floats(0, 1), min_size=1, max_size=100)
each_aggregator = pytest.mark.parametrize("aggregator", [mean, recent, cautious])


@pytest.mark.parametrize(("aggregator", "score"), [(mean, 0.6), (recent, 0.7), (cautious, 0.5)])
def test_a_worked_example(aggregator, score):
    assert aggregator([0.3, 0.7, 0.8]) == pytest.approx(score)


@pytest.mark.parametrize("length", [1, 2, 10, 64, 65, 500])
def test_recent_halves_the_weight_with_each_step_back(length):
    scores = [index * 7 % 10 / 10 for index in range(1, length + 1)]
    weights = [0.5**age for age in reversed(range(length))]
    weighted = sum(score * weight for score, weight in zip(scores, weights, strict=True))
    assert recent(scores) == pytest.approx(weighted / sum(weights), abs=1e-12)


def test_recent_forgives_an_unsure_start_and_cautious_does_not():
    scores = [0.1] + [0.9] * 20
    assert recent(scores) == pytest.approx(0.9, abs=1e-3)
    assert cautious(scores) == pytest.approx(0.5, abs=1e-3)


@each_aggregator
@given(chains)
def test_the_score_lies_between_the_lowest_and_the_highest(aggregator, scores):
    assert min(scores) <= aggregator(scores) <= max(scores)


@each_aggregator
@pytest.mark.parametrize("score", [0.1, 0.7, 0.95, 1.0])
def test_equal_scores_give_exactly_that_score(aggregator, score):
    assert {aggregator([score] * length) for length in range(1, 100)} == {score}


@each_aggregator
def test_no_scores_is_an_error(aggregator):
    with pytest.raises(ValueError, match="no scores"):
        aggregator([])
