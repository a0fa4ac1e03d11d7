import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, precision_recall_curve, roc_auc_score

from thoughtline.confidence import Bin, Threshold, evaluate

# Round scores make ties and land on the edges of bins.
scores = st.sampled_from([10, 100, 10**6]).flatmap(lambda n: st.integers(0, n).map(lambda i: i / n))
labelled = st.builds(
    lambda right, wrong: [(s, True) for s in right] + [(s, False) for s in wrong],
    st.lists(scores, min_size=1, max_size=30),
    st.lists(scores, min_size=1, max_size=30),
)
PAIRS = [(0.2, False), (0.4, True), (0.6, True), (0.6, True), (0.8, False), (1.0, True)]


@settings(max_examples=50)
@given(labelled)
def test_the_metrics_agree_with_scikit_learn(pairs):
    scores, outcomes = zip(*pairs, strict=True)
    result = evaluate(pairs)
    assert result.auroc == pytest.approx(roc_auc_score(outcomes, scores))
    assert result.brier == pytest.approx(brier_score_loss(outcomes, scores))

    accuracies, mean_scores = calibration_curve(outcomes, scores, n_bins=10, strategy="uniform")
    assert [row.accuracy for row in result.reliability] == pytest.approx(accuracies)
    assert [row.mean_score for row in result.reliability] == pytest.approx(mean_scores)
    shares = [row.count / len(pairs) for row in result.reliability]
    assert result.calibration_error == pytest.approx(abs(accuracies - mean_scores) @ shares)


@settings(max_examples=50)
@given(labelled, st.sampled_from([0, 0.5, 0.6, 0.75, 0.9, 1]))
def test_the_threshold_agrees_with_scikit_learn(pairs, wanted):
    scores, outcomes = zip(*pairs, strict=True)
    precisions, _, cuts = precision_recall_curve(outcomes, scores)
    reaching = cuts[precisions[:-1] >= wanted]
    threshold = evaluate(pairs).threshold(wanted)
    assert (threshold and threshold.score) == min(reaching, default=None)


def test_a_worked_example():
    result = evaluate(PAIRS, bins=2)
    assert (result.count, result.accuracy, result.auroc) == (6, 4 / 6, 5 / 8)
    assert result.reliability == (
        Bin(0.0, 0.5, count=2, mean_score=pytest.approx(0.3), accuracy=0.5),
        Bin(0.5, 1.0, count=4, mean_score=pytest.approx(0.75), accuracy=0.75),
    )
    assert result.calibration_error == pytest.approx(0.2 * 2 / 6)


def test_a_bin_holds_its_upper_edge_and_empty_bins_are_left_out():
    table = evaluate([(0, False), (0.07, True), (1, True)], bins=100).reliability
    assert [(row.low, row.high) for row in table] == [(0, 0.01), (0.06, 0.07), (0.99, 1)]


def test_the_lowest_threshold_wins_although_accuracy_dips_above_it():
    assert evaluate(PAIRS).threshold(0.8) == Threshold(0.4, accuracy=0.8, accepted=5, share=5 / 6)


def test_tied_scores_are_accepted_together_or_not_at_all():
    assert evaluate([(0.9, True), (0.9, True), (0.9, False)]).threshold(0.9) is None


@pytest.mark.parametrize("accuracy", [-1, 90, float("nan"), None])
def test_the_wanted_accuracy_is_checked(accuracy):
    with pytest.raises(ValueError, match="wanted accuracy must be a number from 0 to 1"):
        evaluate(PAIRS).threshold(accuracy)


@pytest.mark.parametrize("bins", [0, -1, 2.5, True, "10", 10**12])
def test_the_number_of_bins_is_checked(bins):
    with pytest.raises(ValueError, match="bins must be a whole number"):
        evaluate(PAIRS, bins=bins)
