"""What every view must say, whatever its layout."""

import re
import sys
from functools import partial
from html import unescape

import attrs
import pytest
from views.sessions import new, quoting, small, sprawling, tangled

from thoughtline import InputError, Limits
from thoughtline import notes as n
from thoughtline.core.notes import NOTE_TYPES
from thoughtline.planning import AuditCheck
from thoughtline.testing import sample_sessions
from thoughtline.tools import ThinkDeep
from thoughtline.views import to_html, to_markdown, to_mermaid, to_notebook, to_text

FULL, SUCCESSOR, FORK, EMPTY = sample_sessions()
VIEWS = [to_text, to_markdown, to_mermaid, to_html]


def words(view, session):
    """What a reader sees, without layout or punctuation."""
    text = view(session)
    if view is to_html:
        text = unescape(re.sub("<[^>]*>", " ", text.partition("</head>")[2]))
    text = re.sub("</?(code|b|br/)>|:::.*|classDef.*", " ", text)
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
    n.Issue: "No time out",
    n.NeedsMore: "Estimate too low",
    n.NextAction: "Next action Write the join",
    n.Proposal: "Proposes hyp_002 Groups load one by one replaces hyp_001",
    n.Quote: "Call bash prof id call_7 Line 412 queries in 3.6 s",
    n.Repair: "Repair A key was left out",
    n.Review: "Opinion needs more from a model Not shown to the reviewer flame.png",
    n.Risk: "Risk A wide join mitigation Select ids only",
    n.Symbol: "Symbol sign_in",
    n.Task: "Task time Time it after join",
    n.Unresolved: "unresolved",
    n.Verdict: "Verdict refutes hyp_001",
}


def test_every_kind_of_note_is_shown(read):
    shown = read(FULL) + read(FORK)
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
    assert "Check failed carried over failure modes No load test yet" in shown
    assert "Risk carried over A wide join" in shown
    assert "Task carried over time Time it after join" in shown


@pytest.mark.parametrize("view", VIEWS)
def test_agents_and_forks_are_shown(view):
    assert "by profiler" in words(view, FULL)
    assert f"Forked from {FULL.id} after 3 thoughts" in words(view, FULL.fork(at=3))


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    ("session", "says"),
    [
        (quoting("41 passed"), "passed support observed"),
        (small(), "passed support claimed"),
        (quoting(), "failed support none"),
        (FORK, "failed support unresolved"),
    ],
)
def test_the_support_stands_beside_the_pass(view, session, says):
    assert says in words(view, session).lower()


@pytest.mark.parametrize("view", [partial(to_text, color=True), *VIEWS[1:]])
def test_only_what_a_tool_returned_looks_verified(view):
    def looks(session):
        shown = view(session).rpartition("</style>")[2]
        return re.findall('✓|verified|\x1b\\[32m|:::good| good"', shown)

    unchecked = new("Do the tests pass?")
    unchecked.conclude("They do.", notes=[n.Quote("41 passed")])
    assert looks(small()) == looks(unchecked) == looks(FORK) == []
    assert looks(quoting("41 passed"))


def test_a_quote_comes_with_its_call_and_its_whole_line(read):
    shown = read(quoting("41 passed"))
    assert "Quote found in a result of bash" in shown
    assert "Call bash pytest q id call_7 Line 1 failed 41 passed in 0.6s" in shown
    assert "Quoted 1 failed in 0.6s" in read(quoting("1 failed ... in 0.6s"))


def test_a_missing_quote_is_named_beside_the_audit_even_once_withdrawn(read):
    session = quoting("42 passed")
    assert "Quote missing from every tool result Quoted 42 passed Nearest line 1 failed" in read(
        session
    )
    assert "Missing quote in thought 1" in read(session)
    session.revise(1, "I don't know.")
    assert "Missing quote in withdrawn thought 1" in read(session)
    assert "quote missing" in to_mermaid(session)


def test_a_quote_is_shown_as_it_was_last_seen(read):
    found = n.Quote("42 passed", "found", "bash", arguments="pytest")
    session = new("Do the tests pass?")
    session.think("They do.", notes=[found])
    again = attrs.evolve(found, status="outdated", rerun_failed=True)
    session.conclude("Ship it.", cites=[1], notes=[again])
    assert "a later run failed" in read(session)
    assert "Quote found" not in read(session)


def test_an_unresolved_ending_is_not_an_answer(read):
    session = new("Why?")
    session.propose("The disk is full.", notes=[n.Gap("What the proxy logs")])
    session.verify("hyp_001", "It is half empty.", verdict="refutes")
    session.conclude("Perhaps the proxy.", unresolved=True)
    shown = read(session)
    assert "Unresolved The task was not settled so this is not a solution" in shown
    assert "Ruled out The disk is full Still unknown What the proxy logs" in shown
    assert not re.search(r"Answer|\bfinished|conclusion", shown)


@pytest.mark.parametrize("view", VIEWS)
def test_a_failure_at_the_thought_limit_is_not_an_answer(view):
    session = new("Why?", limits=Limits(thoughts=1))
    session.think("A guess.")
    session.conclude("The guess.")
    assert not re.search(r'Answer|\bfinished|\(\["|:::final', view(session))
    assert "unresolved" in view(session)


@pytest.mark.parametrize("view", [*VIEWS, to_notebook])
def test_the_programs_own_checks_count(view):
    check = AuditCheck("no_ticket", "error", lambda session: [([1], "Name the ticket.")])
    assert "passed" in view(small()).lower()
    assert "passed" not in view(small(), add=iter([check])).lower()
    assert "passed" in view(small(), add=[check], drop=["no_ticket"]).lower()


@pytest.mark.parametrize("view", VIEWS)
def test_doubt_is_followed_through_every_step(view):
    shown = words(view, tangled(6))
    assert set(re.findall(r"in doubt rests on (\d)", shown)) == {"1", "2", "3", "4"}


@pytest.mark.parametrize("view", VIEWS)
def test_a_revision_on_a_discarded_branch_replaces_nothing(view):
    session = new()
    session.think("One.")
    session.branch("side", "Two.")
    session.revise(1, "Three.", branch="side")
    assert "revised by" in view(session)
    session.consolidate("Four.", discard={"side": "No."})
    assert "revised by" not in view(session)


@pytest.mark.parametrize("view", VIEWS)
def test_labels_doubts_and_old_reviews_are_marked(view):
    session = new()
    session.think("First.", label=5)
    session.conclude("Second.", cites=[1])
    session.add_review(2, "Fine.")
    assert "no longer current" not in view(session)
    session.revise(1, "Third.")
    shown = words(view, session)
    assert "in doubt rests on 1 label 5" in shown
    assert "revised by 4" in shown
    assert "no longer current" in shown
    assert shown.count("label 2") == 0


def test_an_issue_is_listed_once_as_it_now_stands_and_worst_first(read):
    session = new("Review it.")
    session.think("One.", notes=[n.Issue("Withdrawn.", "medium")])
    session.revise(1, "Two.", notes=[n.Issue("Vague.", word="nit"), n.Issue("Slow.", "critical")])
    session.think("Three.", notes=[n.Issue("Slow.", "low"), n.Issue("Leak.", "high")])
    shown = read(session)
    assert (shown.count("Slow"), "critical" in shown) == (1, False)
    listed = re.findall("high|low|nit|Leak|Slow|Vague|Withdrawn", shown.rpartition("Issues ")[2])
    assert listed == ["high", "Leak", "low", "Slow", "nit", "Vague"]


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

    assert lines_run(sprawling(1000, 150)) < 4.8 * lines_run(sprawling(250, 150))
    assert lines_run(tangled(600)) < 4.8 * lines_run(tangled(150))
