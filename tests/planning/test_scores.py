import pytest
from helpers import refusal

from thoughtline import Session
from thoughtline.confidence import mean
from thoughtline.planning import branch_score, confidence_report, hypothesis_score, rank_hypotheses


def report(*scores):
    session = Session()
    for score in scores:
        session.think("Step.", confidence=score)
    return confidence_report(session)


def test_the_report_leaves_out_what_was_retracted():
    session = Session()
    for score in (0.9, 0.0, None, 0.5, 0.4):
        session.think("Step.", confidence=score)
    session.revise(2, "Better.", confidence=0.6)
    found = confidence_report(session, mean)
    assert (found.score, found.band, found.stated, found.live) == (0.6, "uncertain", 4, 5)
    drop = found.largest_drop
    assert (
        found.trend,
        found.weakest.number,
        drop.before.number,
        drop.after.number,
        drop.size,
    ) == ("falling", 5, 1, 4, 0.4)


def test_with_nothing_stated_there_is_no_score():
    found = report(None)
    assert (found.score, found.band, found.trend, found.weakest, found.live) == (
        None,
        None,
        None,
        None,
        1,
    )


@pytest.mark.parametrize(
    ("score", "band"),
    [
        (0.9, "very confident"),
        (0.89, "reasonably confident"),
        (0.7, "reasonably confident"),
        (0.5, "uncertain"),
        (0.3, "low confidence"),
        (0.29, "highly uncertain"),
    ],
)
def test_bands(score, band):
    assert (report(score, score, score).band, report(score, score, score).score) == (band, score)


@pytest.mark.parametrize(
    ("scores", "trend"), [([0.5], None), ([0.5, 0.55], "steady"), ([0.5, 0.1, 0.6], "rising")]
)
def test_trends(scores, trend):
    assert report(*scores).trend == trend


def test_a_branch_is_scored_on_its_own_thoughts():
    session = Session()
    session.think("Main.", confidence=0.9)
    session.branch("a", "Side.", confidence=0.2)
    assert (branch_score(session, "main"), branch_score(session, "a")) == (0.9, 0.2)
    session.consolidate("Drop.", discard={"a": "No."})
    assert branch_score(session, "a") is None
    with refusal("unknown_branch"):
        branch_score(session, "b")


def test_a_confident_refutation_lowers_a_hypothesis():
    session = Session()
    session.propose("Claim.", confidence=0.5)
    session.add_evidence("For.", supports="hyp_001", confidence=0.625)
    session.add_evidence("Against.", contradicts="hyp_001", confidence=0.75)
    session.verify("hyp_001", "Unclear.", verdict="inconclusive", confidence=0.9)
    session.verify("hyp_001", "No.", verdict="refutes", confidence=1)
    assert hypothesis_score(session, "hyp_001", list) == [0.5, 0.625, 0.25, 0]
    session.revise(2, "Misread.")
    assert hypothesis_score(session, "hyp_001", list) == [0.5, 0.25, 0]
    with refusal("unknown_hypothesis"):
        hypothesis_score(session, "hyp_002")


def test_rivals_rank_by_weighted_live_contradiction_with_the_refuted_last():
    session = Session()
    names = ["refuted", "one strong", "two weak", "retracted", "supported", "revised"]
    ids = {name: session.propose(name).hypothesis for name in names}
    session.verify(ids["refuted"], "No.", verdict="refutes")
    session.add_evidence("Strong.", contradicts=ids["one strong"], reliability=0.9)
    for _ in range(2):
        session.add_evidence("Weak.", contradicts=ids["two weak"], reliability=0.3)
    session.revise(session.add_evidence("Wrong.", contradicts=ids["retracted"]).number, "Misread.")
    session.add_evidence("For.", supports=ids["supported"])
    session.revise(6, "Withdrawn.")
    ranked = [hypothesis.statement for hypothesis in rank_hypotheses(session)]
    assert ranked == ["supported", "retracted", "two weak", "one strong", "revised", "refuted"]
