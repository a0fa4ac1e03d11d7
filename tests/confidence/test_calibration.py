import copy
import json
import pickle
from random import Random
from statistics import fmean

import pytest
from attrs.exceptions import FrozenInstanceError
from hypothesis import given
from hypothesis import strategies as st

from thoughtline.confidence import Calibration, cautious, evaluate, mean, recent

scores = st.floats(0, 1) | st.sampled_from([0.0, 0.5, 0.9, 1.0])
labelled = st.builds(
    lambda right, wrong: [(s, True) for s in right] + [(s, False) for s in wrong],
    st.lists(scores, min_size=1, max_size=30),
    st.lists(scores, min_size=1, max_size=30),
)
GRID = [step / 50 for step in range(51)]
LINE = Calibration([(0.2, 0.1), (0.6, 0.5), (0.8, 0.9)])


def simulate(truth, count, seed=0):
    random = Random(seed)
    drawn = [random.random() for _ in range(count)]
    return [(score, random.random() < truth(score)) for score in drawn]


def distance(calibration, truth):
    return fmean(abs(calibration(score) - truth(score)) for score in GRID)


def overconfident(score):
    return 0.1 + 0.7 * score**2


@pytest.mark.parametrize(
    ("score", "probability"), [(0, 0.1), (0.2, 0.1), (0.3, 0.2), (0.6, 0.5), (0.7, 0.7), (1, 0.9)]
)
def test_the_curve_is_straight_between_points_and_level_beyond(score, probability):
    assert LINE(score) == pytest.approx(probability)


def test_many_labels_recover_a_shape_no_logistic_curve_has():
    def stairs(score):
        return 0.1 if score < 0.11 else 0.5 if score < 0.89 else 0.95

    assert distance(Calibration.fit(simulate(stairs, 20_000)), stairs) < 0.015


def test_few_labels_come_closer_to_the_truth_than_isotonic_regression():
    from sklearn.isotonic import IsotonicRegression

    ours, theirs = [], []
    for seed in range(30):
        pairs = simulate(overconfident, 50, seed)
        ours.append(distance(Calibration.fit(pairs), overconfident))
        isotonic = IsotonicRegression(out_of_bounds="clip").fit(*zip(*pairs, strict=True))
        predicted = dict(zip(GRID, isotonic.predict(GRID), strict=True))
        theirs.append(distance(predicted.get, overconfident))
    assert fmean(ours) < 0.85 * fmean(theirs)


def test_calibration_error_falls_on_pairs_not_used_for_fitting():
    calibration = Calibration.fit(simulate(overconfident, 5000, seed=1))
    held_out = simulate(overconfident, 10_000, seed=2)
    assert evaluate(held_out).calibration_error > 0.15
    assert evaluate((calibration(s), right) for s, right in held_out).calibration_error < 0.025


def test_a_handful_of_right_answers_is_not_certainty():
    calibration = Calibration.fit([(0.9, True)] * 5 + [(0.2, False)] * 2)
    assert 0.7 < calibration(1.0) < 0.9
    assert 0.1 < calibration(0.0) < 0.4


def test_a_lucky_handful_stays_modest_among_many_labels():
    pairs = [(s, right) for s in (0.2, 0.5, 0.8) for right in (True, False)] * 1000
    assert Calibration.fit(pairs + [(1.0, True)] * 3)(1.0) < 0.7


def test_one_score_gives_its_accuracy_everywhere():
    calibration = Calibration.fit([(0.9, True)] * 700 + [(0.9, False)] * 300)
    assert calibration(0) == calibration(1) == pytest.approx(0.7, abs=0.001)


def test_scores_that_point_the_wrong_way_give_a_level_curve():
    calibration = Calibration.fit([(0.1, True), (0.9, False)] * 50)
    assert calibration(0) == calibration(1) == pytest.approx(0.5)


@given(labelled, st.lists(scores, max_size=20))
def test_a_higher_score_never_gets_a_lower_probability(pairs, probes):
    probabilities = list(map(Calibration.fit(pairs), sorted(GRID + probes)))
    assert probabilities == sorted(probabilities)


@given(labelled)
def test_no_probability_goes_beyond_the_rule_of_succession(pairs):
    right = sum(outcome for _, outcome in pairs)
    calibration = Calibration.fit(pairs)
    assert calibration(1) <= (right + 1) / (right + 2)
    assert calibration(0) >= 1 / (len(pairs) - right + 2)


def test_the_order_of_the_pairs_does_not_matter():
    pairs = simulate(overconfident, 300)
    assert Calibration.fit(pairs) == Calibration.fit(reversed(pairs))


def test_many_pairs_make_a_small_value():
    assert len(Calibration.fit(simulate(overconfident, 50_000)).points) < 300


def test_it_is_frozen_and_keeps_no_hold_on_its_input():
    points = [[0.5, 0.4]]
    calibration = Calibration(points)
    points[0][1] = 0.9
    assert calibration(0.5) == 0.4
    with pytest.raises(FrozenInstanceError):
        calibration.points = ()


@given(labelled)
def test_it_survives_json_exactly(pairs):
    calibration = Calibration.fit(pairs)
    loaded = Calibration.from_dict(json.loads(json.dumps(calibration.to_dict())))
    assert loaded == calibration
    assert hash(loaded) == hash(calibration)


def test_the_saved_form():
    assert LINE.to_dict() == {"points": [[0.2, 0.1], [0.6, 0.5], [0.8, 0.9]]}


@pytest.mark.parametrize("value", [LINE, LINE.after(recent)])
def test_it_survives_pickle_and_deepcopy(value):
    assert pickle.loads(pickle.dumps(value)) == value
    assert copy.deepcopy(value) == value


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('{"points": [[0, 0]]}', "is a mapping"),
        ({}, 'one key "points"'),
        ({"points": [[0, 0]], "slope": 2}, 'one key "points"'),
        ({"points": None}, "one or more"),
        ({"points": []}, "one or more"),
        ({"points": [0.1, 0.2]}, "one or more"),
        ({"points": [[0.1, 0.2, 0.3]]}, "one or more"),
        ({"points": [["0.1", 0.2]]}, "score must be a number"),
        ({"points": [[0.1, True]]}, "probability must be a number"),
        ({"points": [[0.1, 1.2]]}, "probability must be a number"),
        ({"points": [[0.1, float("nan")]]}, "probability must be a number"),
        ({"points": [[0.5, 0.2], [0.5, 0.3]]}, "scores must rise"),
        ({"points": [[0.1, 0.6], [0.5, 0.3]]}, "must not fall"),
    ],
)
def test_damaged_data_is_refused(data, message):
    with pytest.raises(ValueError, match=message):
        Calibration.from_dict(data)


@pytest.mark.parametrize("score", [-0.1, 85, float("nan"), None, True, "0.5", [0.5]])
def test_only_a_score_can_be_calibrated(score):
    with pytest.raises(ValueError, match="from 0 to 1"):
        LINE(score)


@pytest.mark.parametrize(
    ("aggregator", "probability"),
    [(mean, 0.5), (recent, 0.7), (cautious, 0.4), (min, 0.2), (lambda chain: chain[-1], 0.9)],
)
def test_it_composes_with_any_aggregator(aggregator, probability):
    assert LINE.after(aggregator)([0.3, 0.7, 0.8]) == pytest.approx(probability)


def test_composing_with_a_score_is_refused():
    with pytest.raises(TypeError, match="call the calibration"):
        LINE.after(0.9)
