"""With `redact`, a secret reaches no store, whichever field it is in."""

import asyncio
import json
import re
from dataclasses import dataclass

import pytest
from expert.cases import final
from helpers import send, step

from thoughtline import Brief
from thoughtline.evidence import Observation
from thoughtline.notes import Quote
from thoughtline.serializers import JsonSerializer
from thoughtline.stores import open_store
from thoughtline.tools import DeepReasoning, Reason, SequentialThinking, Step, ThinkDeep, Tool

SECRET = "sk-Hunter2Hunter2"
TRACE = b"hunter"  # What is left if it is cut, or its case is changed, before it is redacted.
LONG = "sk-" + "Hunter2" * 12


def redact(text):
    return re.sub(r"sk-(Hunter2){12}|sk-(Hunter2){2}\b", "[key]", text)


@pytest.fixture
def store(tmp_path):
    """A real database, whose raw bytes are searched when the test is over."""
    with open_store(tmp_path / "s.db") as store:
        yield store
        saved = [JsonSerializer().dumps(store.open(s.id)) for s in store.list(limit=1000)]
        assert saved
        for data in (*saved, *(path.read_bytes() for path in tmp_path.glob("s.db*"))):
            at = data.lower().find(TRACE)
            assert at < 0, data[max(at - 60, 0) : at + 20]


def least(schema):
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {key: least(schema["properties"][key]) for key in schema["required"]}
    return {"integer": 1, "boolean": False}.get(schema["type"], "Text.")


def with_the_secret(schema, secret):
    """Values with the secret in each place in turn, whether or not it fits there."""
    yield secret
    if "items" in schema:
        yield from ([value] for value in with_the_secret(schema["items"], secret))
    for key, child in schema.get("properties", {}).items():
        yield from (least(schema) | {key: value} for value in with_the_secret(child, secret))
        if key == "type":
            yield from ({key: kind, "text": secret, "mitigation": secret} for kind in child["enum"])
    if "properties" in schema:
        yield least(schema) | {secret: 1}


@pytest.mark.parametrize("kind", [SequentialThinking, DeepReasoning, ThinkDeep, Reason])
@pytest.mark.parametrize("secret", [SECRET, LONG, f"{'x' * 180} {LONG}"], ids=len)
def test_no_field_of_any_tool_leaks(store, kind, secret):
    tool = kind(store=store, redact=redact)
    for n, call in enumerate(with_the_secret(tool.schema(), secret)):
        for id in "ab":  # As a first step, and as a later one.
            tool.call(call, conversation=str(n), call_id=f"{id} {secret}", observed=[])


def test_nor_does_one_field_by_way_of_another(store):
    tool = Reason(store=store, redact=redact, require_gates=True)
    first = send(tool, {"thought": SECRET, "branch": SECRET, "hypothesis": SECRET})
    second = send(
        tool,
        {"thought": "B.", "branch": SECRET, "tasks": [{"id": SECRET, "text": "T"}]},
        {"thought": "C.", "discard_branches": [SECRET], "hypothesis": SECRET},
    )
    assert (first.thought.branch, "notice" in second.data) == ("[key]", False)
    send(tool, {"thought": "D.", "continues": first.data["session"], "failure_context": SECRET})
    refused = {"thought": "E.", "task": SECRET, "constraints": [SECRET], "done": True}
    assert send(tool, refused).code == "gates_failed"
    check = {"aspect": "constraints", "passed": True, "reason": "R", "item": SECRET}
    done = {"thought": "F.", "checks": [check], "quotes": ["q"], "done": True}
    assert send(tool, done).data["audit"]["passed"]


@pytest.mark.parametrize("secret", [SECRET, LONG], ids=len)
@pytest.mark.parametrize("pad", [0, 90, 190, 290, 490, 990])
def test_a_quote_is_looked_up_as_sent_and_kept_redacted(store, secret, pad):
    tool, filler = Reason(store=store, redact=redact), "x" * pad
    line = f"{filler} {secret} {filler} login ok {filler} {secret} {filler}"
    seen = [
        Observation(f"t {secret}", {"command": f"{filler} {secret}"}, line, id=secret),
        Observation("env", {secret: 1}, f"key {secret} is set"),
    ]
    quotes = ["login ok", f"key {secret} is set", f"key {secret} is unset", "login okay"]
    reply = tool.call({"thought": "A.", "quotes": quotes}, conversation="c", observed=seen)
    statuses = [quote.status for quote in reply.thought.notes_of(Quote)]
    assert statuses == ["found", "found", "missing", "missing"]
    end = {"thought": "B.", "cites": [1], "done": True}
    again = Observation("env", {secret: 1}, f"denied {secret}", failed=True)
    reply = tool.call(end, conversation="c", observed=[*seen, again])
    assert "a later run failed" in reply.data["quotes"][0]


@pytest.mark.parametrize("rerun", [False, True])
def test_the_second_look_works_on_a_quote_that_was_redacted(store, rerun):
    tool = Reason(store=store, redact=redact, require_observed=True)
    seen = [Observation("login", {"key": SECRET}, f"{SECRET} accepted")]
    tool.call({"thought": "A.", "quotes": [f"{SECRET} accepted"]}, conversation="c", observed=seen)
    seen += [Observation("login", {"key": SECRET}, "denied", failed=True)] * rerun
    end = {"thought": "B.", "cites": [1], "done": True}
    assert tool.call(end, conversation="c", observed=seen).is_error == rerun


def test_a_programs_brief_and_metadata_are_redacted(store):
    terms = {"constraints": [SECRET], "success_criteria": [SECRET], "failure_context": SECRET}
    tool = Reason(store=store, redact=redact)
    metadata = {SECRET: [{"key": SECRET}], "ticket": 7}
    session = tool.start(
        Brief(SECRET, context=SECRET, **terms), conversation="c", metadata=metadata
    )
    assert session.metadata.to_dict() == {"[key]": [{"key": "[key]"}], "ticket": 7}
    assert send(tool, {"thought": "A."}).session_id == session.id


@pytest.mark.parametrize("is_async", [False, True])
def test_so_is_a_review_and_what_it_was_not_shown(store, tmp_path, is_async):
    prompts = []

    def expert(request):
        prompts.append(request.prompt)
        return f"Rotate {SECRET} now.\nVerdict: agrees"

    tool = ThinkDeep(expert=expert, store=store, redact=redact, root=tmp_path)
    call = final(findings=SECRET, relevant_files=[f"../{SECRET}"])
    reply = asyncio.run(tool.acall(call, conversation="c")) if is_async else send(tool, call)
    assert reply.data["expert_analysis"].startswith("Rotate [key] now.")
    assert SECRET not in prompts[0] + reply.text


def test_so_is_a_notice_about_two_chains(store):
    tool = SequentialThinking(store=store, redact=redact)
    reply = send(tool, step(1, text="A."), step(1, text=f"{'x' * 45} {LONG}"), step(2))
    assert "2 chains fit" in reply.data["notice"]


@pytest.mark.parametrize("as_sent", [dict, json.dumps])
def test_escaping_in_a_calls_arguments_hides_no_secret(store, as_sent):
    secret = 'hunter"2\\\n'
    tool = Reason(store=store, redact=lambda text: text.replace(secret, "[key]"))
    seen = [Observation("login", as_sent({"user": "a\\", "password": secret}), "Welcome")]
    reply = tool.call({"thought": "A.", "quotes": ["Welcome"]}, conversation="c", observed=seen)
    (quote,) = reply.thought.notes_of(Quote)
    assert json.loads(quote.arguments) == {"user": "a\\", "password": "[key]"}


@pytest.mark.parametrize(
    "written",
    [
        lambda text: json.dumps({"log": text}),
        lambda text: json.dumps({"body": json.dumps({"log": text})}),
        lambda text: json.dumps({"log": text})[:-2],
        lambda text: str({"log": text}),
    ],
    ids=["JSON", "nested", "cut short", "Python"],
)
def test_nor_does_escaping_in_a_result(store, written):
    tool = Reason(store=store, redact=lambda text: re.sub(r"\bsk-\w+", "[key]", text))
    seen = [Observation("login", {}, written(f"Tried:\n{SECRET} was rejected\nGave up"))]
    call = {"thought": "A.", "quotes": ["was rejected Gave up", "was rejectet"]}
    found, missed = tool.call(call, conversation="c", observed=seen).thought.notes_of(Quote)
    assert "[key] was rejected" in found.context
    assert SECRET not in missed.nearest


def test_so_is_a_users_own_step(store):
    @dataclass
    class Call:
        text: str

    class Diary(Tool[Call]):
        name, description, parameters = "diary", "Notes.", Call

        def step(self, call):
            return Step(call.text, metadata={"said": [call.text]}, theory=call.text)

    reply = send(Diary(store=store, redact=redact), {"text": SECRET})
    assert reply.thought.metadata.to_dict() == {"said": ["[key]"]}


def test_two_calls_that_differ_only_in_a_secret_are_two_calls(store):
    tool = Reason(store=store, redact=redact)
    replies = [send(tool, {"thought": secret}) for secret in (SECRET, LONG, LONG)]
    assert [reply.repeated for reply in replies] == [False, False, True]


def test_a_redactor_that_removes_everything_breaks_nothing(store):
    tool = Reason(store=store, redact=lambda text: "")
    note = {"type": "evidence_for", "text": SECRET}
    first = send(tool, {"thought": SECRET, "hypothesis": SECRET, "depth": "deep"})
    check = {"aspect": "constraints", "passed": True, "reason": SECRET}
    tested = {"hypothesis_id": "hyp_001", "verdict": "supports", "notes": [note], "checks": [check]}
    send(tool, {"thought": "B.", "session": first.data["session"]} | tested)
    (session,) = tool.sessions("c")
    assert (session.last.text, session.hypotheses["hyp_001"].status) == ("[removed]", "verified")


@pytest.mark.parametrize(
    ("broken", "error"), [(lambda text: None, TypeError), (json.loads, ValueError)]
)
def test_a_redactor_that_fails_stores_nothing(broken, error):
    tool = Reason(redact=broken)
    with pytest.raises(error):
        send(tool, {"thought": SECRET})
    assert tool.store.list() == []
