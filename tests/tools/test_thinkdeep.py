"""The investigation and its continuation. The review is in test_thinkdeep_review.py."""

import gc
import json
import logging
import sys

import jsonschema
import pytest
from expert.cases import AGREES, PNG_BASE64, final, step
from helpers import send

from thoughtline import Limits, notes
from thoughtline.expert.request import Level
from thoughtline.planning import audit, handoff
from thoughtline.serializers import JsonSerializer
from thoughtline.testing import ScriptedExpert
from thoughtline.tools import ThinkDeep
from thoughtline.views import to_html, to_markdown, to_text


@pytest.fixture
def tool(store):
    return ThinkDeep(store=store)


def begin(tool, conversation="c", **more):
    return send(tool, step(1, **more), conversation=conversation).data["continuation_id"]


def labels(tool, conversation="c"):
    return [[t.label for t in session.thoughts] for session in tool.sessions(conversation)]


def statuses(tool):
    return [each.status for each in tool.sessions("c")[-1].hypotheses.values()]


def issue(description, severity=None):
    return {"description": description, "severity": severity}


def test_the_definition_has_twenty_parameters_and_five_are_required():
    definition = ThinkDeep().definition("mcp")
    assert len(definition["inputSchema"]["properties"]) == 20
    assert definition["inputSchema"]["required"] == list(step(1))
    assert len(definition["description"]) < 1024
    assert not definition["annotations"]["openWorldHint"]
    assert ThinkDeep(expert=ScriptedExpert()).definition("mcp")["annotations"]["openWorldHint"]


def test_every_reply_fits_the_output_schema():
    tool = ThinkDeep(expert=ScriptedExpert("", AGREES), models=["m"])
    schema = {**tool.definition("mcp")["outputSchema"], "additionalProperties": False}
    last = final(2, model="m", images=["a.png"], issues_found=[issue("Bad.", "low")])
    seen = set()
    for call in (step(1, stray=1, findings="Long. " * 12_000), last, last):
        reply = send(tool, call)
        jsonschema.validate(json.loads(reply.text), schema)
        seen |= set(reply.data)
    assert seen == set(schema["properties"])


def test_each_parameter_becomes_a_typed_note(tool):
    call = step(
        1,
        problem_context="Jobs vanish.",
        focus_areas=["locks"],
        files_checked=["a.py", "b.py"],
        relevant_files=["b.py"],
        relevant_context=["Worker.run"],
        issues_found=[issue("No lock.", "High"), "No log."],
        images=["graph.png"],
        hypothesis="A race.",
    )
    reply = send(tool, call)
    assert "notice" not in reply.data
    assert tool.sessions("c")[0].thoughts[0].notes == (
        notes.Finding("Finding 1."),
        notes.Background("Jobs vanish."),
        notes.Focus("locks"),
        notes.File("a.py"),
        notes.File("b.py", relevant=True),
        notes.Symbol("Worker.run"),
        notes.Issue("No lock.", "high"),
        notes.Issue("No log."),
        notes.Image("graph.png"),
        notes.Proposal("A race."),
    )


def test_the_final_reply_gathers_without_duplicates_worst_first(tool):
    shared = {"relevant_context": ["run"], "focus_areas": ["locks"], "images": [PNG_BASE64]}
    first = [issue("Typo.", "low"), issue("Unrated."), issue("Race.", "medium")]
    second = [issue("Leak.", "high"), issue("Race.", "critical"), issue("Typo.")]
    reply = send(
        tool,
        step(1, **shared, issues_found=first, files_checked=["a", "b"], confidence="low"),
        step(2, **shared, issues_found=second, relevant_files=["b"], hypothesis="A race."),
        final(3, findings="Finding 1.", problem_context="Jobs vanish.", confidence="certain"),
    )
    summary = reply.data["complete_thinking"]
    (image,) = summary.pop("images")
    assert image.startswith("inline image ")
    assert summary == {
        "steps_completed": 3,
        "final_confidence": "certain",
        "final_hypothesis": "A race.",
        "key_findings": ["Finding 1.", "Finding 2."],
        "issues_identified": [
            issue("Race.", "critical"),
            issue("Leak.", "high"),
            issue("Typo.", "low"),
            issue("Unrated."),
        ],
        "files_analyzed": ["a", "b"],
        "relevant_files": ["b"],
        "relevant_context": ["run"],
        "problem_context": ["Jobs vanish."],
        "focus_areas": ["locks"],
        "hypothesis_history": [{"step": 2, "hypothesis": "A race."}],
        "confidence_history": [
            {"step": 1, "confidence": "low"},
            {"step": 3, "confidence": "certain"},
        ],
    }


def test_each_level_has_its_own_score_and_advice(tool):
    replies = [send(tool, step(n, confidence=level)) for n, level in enumerate(Level, 1)]
    assert [reply.thought.confidence for reply in replies] == [0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1]
    assert [reply.data["thinking_status"]["current_confidence"] for reply in replies] == [*Level]
    assert len({reply.data["required_actions"][0] for reply in replies}) == 7
    assert {reply.data["status"] for reply in replies} == {"pause_for_thinkdeep"}
    assert "step 8" in replies[-1].data["next_steps"]


def test_new_text_replaces_the_theory_and_the_same_text_does_not(tool):
    theories = ["A race.", "a  race", None, "A leak.", "A race."]
    replies = [send(tool, step(n, hypothesis=text)) for n, text in enumerate(theories, 1)]
    ids = [reply.data["thinking_status"]["hypothesis_id"] for reply in replies]
    assert ids == ["hyp_001", "hyp_001", "hyp_001", "hyp_002", "hyp_003"]
    assert statuses(tool) == ["revised", "revised", "proposed"]
    assert tool.sessions("c")[0].hypotheses["hyp_001"].replaced_by == "hyp_002"


def test_a_backtrack_retracts_a_steps_claims_and_keeps_its_inputs(tool):
    claims = {"issues_found": ["Race."], "relevant_files": ["a"], "hypothesis": "A race."}
    inputs = {"problem_context": "Jobs vanish.", "focus_areas": ["locks"]}
    reply = send(tool, step(1, **claims, **inputs), step(2), final(3, backtrack_from_step=1))
    summary = reply.data["complete_thinking"]
    assert reply.thought.revises == 1
    assert summary["key_findings"] == ["Finding 2.", "Finding 3."]
    assert summary["issues_identified"] == summary["relevant_files"] == []
    assert summary["final_hypothesis"] is None
    assert (summary["problem_context"], summary["files_analyzed"]) == (["Jobs vanish."], ["a"])


def test_a_backtrack_that_restates_the_theory_keeps_it_working(tool):
    send(tool, step(1, hypothesis="A race."), step(2))
    for number, target in ((3, 2), (4, 1), (5, 1)):
        send(tool, step(number, hypothesis="A race.", backtrack_from_step=target))
        assert statuses(tool)[-1] == "proposed"
    assert statuses(tool) == ["revised", "revised", "proposed"]


@pytest.mark.parametrize(
    ("slip", "says"),
    [
        ({"backtrack_from_step": 9}, "no thought 9"),
        ({"confidence": "sure"}, "almost_certain"),
        ({"findings": ""}, "findings was missing"),
        ({"temperature": 7}, "0 to 1"),
        ({"issues_found": [issue("Race.", 7)]}, "a word"),
    ],
)
def test_a_slip_is_repaired_or_if_strict_refused(slip, says):
    assert says in send(ThinkDeep(), step(1, **slip)).data["notice"]
    assert send(ThinkDeep(strict=True), step(1, **slip)).data["status"] == "thinkdeep_failed"


def test_a_step_holds_100_000_characters(tool):
    assert send(tool, step(1, step="x" * 100_001)).code == "too_large"
    assert not tool.sessions("c")
    assert not send(tool, step(1, step="x" * 100_000)).is_error


def test_a_full_investigation_still_concludes_and_is_reviewed():
    tool = ThinkDeep(expert=ScriptedExpert(AGREES), limits=Limits(thoughts=2))
    assert "final thought still fits" in send(tool, step(1), step(2), step(3)).data["error"]
    assert send(tool, final(3)).data["expert_verdict"] == "agrees"


@pytest.mark.parametrize("task", [None, "Find the lost jobs."])
def test_a_normal_investigation_passes_the_audit(task):
    tool = ThinkDeep(expert=ScriptedExpert(AGREES))
    tool.start(task, conversation="c")
    send(
        tool,
        step(1, hypothesis="A race.", confidence="medium"),
        step(2, hypothesis="A leak.", backtrack_from_step=1, confidence="high"),
        final(3, hypothesis="A leak, in the pool.", confidence="certain"),
    )
    (session,) = tool.sessions("c")
    assert audit(session).findings == ()
    assert session.conclusion.kind == "conclusion"


def test_a_mid_way_step_does_the_same_work_however_long_the_investigation():
    tool = ThinkDeep(limits=Limits(thoughts=3_000))
    token = begin(tool)

    def lines_run(number):
        call = step(number, hypothesis=f"Theory {number}", continuation_id=token, total_steps=3_000)
        events = []

        def trace(*event):
            events.append(event[1])
            return trace

        before = sys.gettrace()
        gc.disable()  # A collection would run other code's callbacks under the trace.
        sys.settrace(trace if number in (10, 2_000) else before)
        try:
            size = len(send(tool, call).text)
        finally:
            sys.settrace(before)
            gc.enable()
        assert size < 500
        return len(events)

    early, late = filter(None, map(lines_run, range(2, 2_001)))
    assert early == late


def test_the_token_resumes_from_another_conversation_and_attaches(tool):
    token = begin(tool)
    assert labels(tool, "other") == []
    reply = send(tool, step(2, continuation_id=f" {token}\n"), step(3), conversation="other")
    assert reply.data["continuation_id"] == token
    assert labels(tool, "other") == labels(tool) == [[1, 2, 3]]


def test_a_repeated_step_attaches_too(tool):
    token = begin(tool)
    assert send(tool, step(1, continuation_id=token), conversation="other").repeated
    assert labels(tool, "other") == [[1]]


def test_a_refused_step_attaches_nothing(tool):
    call = step(2, step="x" * 100_001, continuation_id=begin(tool))
    assert send(tool, call, conversation="other").is_error
    assert labels(tool, "other") == []


def test_nothing_but_the_token_crosses_conversations(tool):
    first = send(tool, step(1))
    for index, guess in enumerate([None, first.session_id, "c", "\0\ud800"]):
        reply = send(tool, step(2, continuation_id=guess), conversation=f"other {index}")
        assert reply.session_id != first.session_id


def test_a_made_up_id_is_never_a_key(tool):
    one = send(tool, step(1, continuation_id="made-up"))
    two = send(tool, step(2, continuation_id="made-up"), conversation="other")
    again = send(tool, step(2, continuation_id="made-up"), conversation="other")
    assert one.session_id != two.session_id
    assert one.data["continuation_id"] != "made-up"
    assert "not known" in two.data["notice"]
    assert again.data["notice"].startswith(two.data["notice"])
    assert again.data | {"notice": ""} == two.data | {"notice": ""}
    assert "not known" in send(tool, step(1, continuation_id="another")).data["notice"]


def test_only_the_token_reopens_a_finished_investigation(tool):
    token = send(tool, final(1)).data["continuation_id"]
    assert "finished" in send(tool, final(2, backtrack_from_step=1)).data["notice"]
    assert "notice" not in send(tool, step(2, continuation_id=token)).data
    assert labels(tool) == [[1, 2], [2]]


def test_a_reused_call_id_does_not_merge_two_investigations(tool):
    for token in (begin(tool), begin(tool, findings="Something else.")):
        call = step(2, continuation_id=token)
        replies = [tool.call(call, conversation="c", call_id="call_0") for _ in range(2)]
        assert [reply.repeated for reply in replies] == [False, True]
    assert labels(tool) == [[1, 2], [1, 2]]


def test_no_id_reaches_an_export_a_prompt_or_a_log(store, caplog):
    caplog.set_level(logging.DEBUG)
    expert = ScriptedExpert(RuntimeError(), AGREES)
    tool = ThinkDeep(expert=expert, store=store)
    token = begin(tool)
    last = final(5, continuation_id=token, model=token)
    send(tool, step(2, continuation_id="made-up"), step(3, continuation_id=[token]))
    send(tool, step(4, continuation=token), last, last)
    (session,) = tool.sessions("c")
    texts = [view(session) for view in (to_text, to_markdown, to_html, repr)]
    texts += [JsonSerializer().dumps(session).decode(), handoff(session).markdown()]
    texts += [expert.requests[1].prompt, caplog.text, repr(store.list())]
    assert not [text for text in texts if token in text or "made-up" in text]


def test_any_word_is_a_severity_and_the_usual_ones_are_ranked(tool):
    words = ["info", "P0", "minor", "Warning", "needs work", "MAJOR", "critical"]
    issues = [{"description": word, "severity": word} for word in words]
    reply = send(tool, final(issues_found=issues))
    found = [issue["severity"] for issue in reply.data["complete_thinking"]["issues_identified"]]
    assert found == ["critical", "major", "warning", "info", "minor", "P0", "needs work"]
    assert "notice" not in reply.data


@pytest.mark.parametrize("conversation", ["c", "other"])
def test_step_one_with_a_finished_token_is_told_and_can_start_afresh(tool, conversation):
    token = send(tool, step(1, findings="OLD"), final(2)).data["continuation_id"]
    new = step(1, step="A new task.")
    reply = send(tool, new | {"continuation_id": token}, conversation=conversation)
    assert "without the id" in reply.data["notice"]
    assert "OLD" not in send(tool, new, final(2), conversation=conversation).text
