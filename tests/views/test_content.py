"""What every view must say, whatever its layout."""

import re
import sys
from html import unescape

import pytest
from views.sessions import new, sprawling

from thoughtline import InputError
from thoughtline import notes as n
from thoughtline.core.notes import NOTE_TYPES
from thoughtline.testing.samples import sample_sessions
from thoughtline.tools import ThinkDeep
from thoughtline.views import to_html, to_markdown, to_mermaid, to_notebook, to_text

FULL, SUCCESSOR, _, EMPTY = sample_sessions()
VIEWS = [to_text, to_markdown, to_mermaid, to_html]


def words(view, session):
    """What a reader sees, without layout or punctuation."""
    text = view(session)
    if view is to_html:
        text = unescape(re.sub("<[^>]*>", " ", text.partition("</head>")[2]))
    return " ".join(re.findall(r"\w+(?:\.\w+)*", re.sub(r"#\d+;", " ", text)))


@pytest.fixture(params=[to_text, to_markdown, to_html])
def read(request):
    return lambda session: words(request.param, session)


NOTES = {
    n.Assumption: "Assumption Groups fit in memory",
    n.Background: "Background Since the last release",
    n.Check: "Check passed constraints No new service Same database",
    n.Closure: "Keeps lookup Discards network Pings are fast",
    n.Decision: "Context A loop Objective Fewer queries Decision One join Next step Write it",
    n.Evidence: "Evidence against hyp_001 profile reliability 0.9",
    n.File: "Relevant file auth.py",
    n.Finding: "Finding 3.6 s there",
    n.Focus: "Focus latency",
    n.Gap: "Gap Largest user",
    n.Image: "Image flame.png",
    n.Issue: "Issue No time out severity high",
    n.NeedsMore: "Estimate too low",
    n.NextAction: "Next action Write the join",
    n.Proposal: "Proposes hyp_002 Groups load one by one replaces hyp_001",
    n.Quote: "412 queries",
    n.Repair: "Repair A key was left out",
    n.Review: "Opinion needs more from a model Not shown to the reviewer flame.png",
    n.Risk: "Risk A wide join mitigation Select ids only",
    n.Symbol: "Symbol sign_in",
    n.Task: "Task time Time it after join",
    n.Verdict: "Verdict refutes hyp_001",
}


def test_every_kind_of_note_is_shown(read):
    shown = read(FULL)
    assert [NOTES[kind] for kind in NOTE_TYPES if NOTES[kind] not in shown] == []


def test_the_brief_the_audit_and_the_evidence_are_shown(read):
    shown = read(FULL)
    for part in (
        "Context It takes 4 s Constraint No new service Success criterion Under 1 s",
        "What failed before A cache did not help Depth deep Metadata team web",
        "Check the plan against Under 1 s",
        "hyp_001 refuted",
        "replaced by hyp_002",
        "Time it first",
    ):
        assert part in shown
    assert shown.count("Hashing takes 80 ms") == 2


def test_what_was_carried_over_is_shown(read):
    shown = read(SUCCESSOR)
    assert f"Carries on from {FULL.id} Gap carried over Largest user" in shown
    assert "Groups load one by one" in shown
    assert shown.count("carried over") == 2


@pytest.mark.parametrize("view", VIEWS)
def test_labels_stale_thoughts_and_old_reviews_are_marked(view):
    session = new()
    session.think("First.", label=5)
    session.conclude("Second.", cites=[1])
    session.add_review(2, "Fine.")
    assert "no longer current" not in view(session)
    session.revise(1, "Third.")
    shown = words(view, session)
    assert "stale rests on replaced 1 label 5" in shown
    assert "revised by 4" in shown
    assert "no longer current" in shown
    assert shown.count("label 2") == 0


@pytest.mark.parametrize("view", [to_markdown, to_html])
def test_standing_issues_are_listed_once_and_worst_first(view):
    session = new()
    session.think("One.", notes=[n.Issue("Withdrawn.", "critical")])
    session.revise(1, "Two.", notes=[n.Issue("Vague."), n.Issue("Slow.", "low")])
    session.think("Three.", notes=[n.Issue("Slow.", "low"), n.Issue("Leak.", "high")])
    assert words(view, session).rpartition("Issues ")[2] == (
        "high thought 3 Leak low thought 2 Slow unrated thought 2 Vague"
    )


def test_a_long_task_is_shown_whole_and_an_embedded_image_is_not(read):
    session = new("word " * 100 + "end")
    session.think("See.", notes=[n.Image("data:image/png;base64," + "A" * 5000)])
    shown = read(session)
    assert "word " * 100 + "end" in shown
    assert "5 022 characters" in shown
    assert "A" * 50 not in shown


@pytest.mark.parametrize("view", [*VIEWS, to_notebook])
def test_no_continuation_token_is_shown(view):
    tool = ThinkDeep()
    call = {"step": "Look.", "step_number": 1, "total_steps": 2, "findings": "None yet."}
    token = tool.call(call, conversation="c").data["continuation_id"]
    tool.call({**call, "step_number": 2, "continuation_id": token}, conversation="c")
    [session] = tool.sessions("c")
    assert session.count == 2
    assert token not in view(session)


@pytest.mark.parametrize("view", VIEWS)
def test_it_takes_an_empty_session_and_only_a_session(view):
    assert re.search("An empty session|No thoughts yet", view(EMPTY))
    with pytest.raises(InputError, match="must be a Session"):
        view("session.json")


@pytest.mark.parametrize("view", VIEWS)
def test_work_grows_in_step_with_the_session(view):
    def lines_run(session):
        count, tracer = 0, sys.gettrace()

        def trace(*event):
            nonlocal count
            count += 1
            return trace

        sys.settrace(trace)
        try:
            view(session)
        finally:
            sys.settrace(tracer)
        return count

    assert lines_run(sprawling(2000, 300)) < 4.8 * lines_run(sprawling(500, 300))
