"""The two curves that a calibration blends, each against scikit-learn."""

from random import Random

import pytest
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from thoughtline.confidence import calibration
from thoughtline.confidence.calibration import interpolate, isotonic_curve, logistic_curve
from thoughtline.confidence.evaluation import tally

random = Random(0)
NOISY = [(step / 100, random.random() < step / 100) for step in range(101) for _ in range(3)]
SEPARATED = [(0.0, False), (0.4, False), (0.5, True), (1.0, True)]
RARELY_RIGHT = [(0.0, False)] * 5000 + [(0.0, True), (1.0, False)] + [(1.0, True)] * 3
RARELY_WRONG = [(0.0, False)] * 100 + [(1.0, True)] * 20_000


@pytest.mark.parametrize("pairs", [NOISY, SEPARATED, RARELY_RIGHT, RARELY_WRONG])
def test_the_logistic_curve_agrees_with_scikit_learn(pairs):
    floor, ceiling = 0.01, 0.9999
    targets = [ceiling if right else floor for _, right in pairs]
    # A soft target is a right and a wrong copy of the pair, weighted.
    model = LogisticRegression(C=1e12, tol=1e-10, max_iter=1000).fit(
        [[score] for score, _ in pairs] * 2,
        [1] * len(pairs) + [0] * len(pairs),
        sample_weight=targets + [1 - target for target in targets],
    )
    scores, heights = zip(*logistic_curve(tally(pairs), floor, ceiling), strict=True)
    assert heights == pytest.approx(model.predict_proba([[s] for s in scores])[:, 1], abs=1e-4)


def test_without_its_prior_the_isotonic_curve_agrees_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(calibration, "_PRIOR_LABELS", 0)
    curve = isotonic_curve(tally(NOISY), prior=[(0.5, 0.5)])
    probes = [step / 333 for step in range(334)]
    expected = IsotonicRegression().fit(*zip(*NOISY, strict=True)).predict(probes)
    assert [interpolate(curve, score) for score in probes] == pytest.approx(expected)
