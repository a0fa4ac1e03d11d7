"""A tool of a user's own, and `reason` with a field added."""

import dataclasses
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Literal

import attrs
import pytest
from helpers import refusal, send

from thoughtline import InputError
from thoughtline.notes import Closure, Gap, NeedsMore, Proposal
from thoughtline.serializers import JsonSerializer
from thoughtline.tools import (
    ByHandle,
    ByToken,
    Reason,
    ReasonCall,
    SequentialThinking,
    Step,
    Tool,
    param,
)


class Team(Enum):
    WEB = "web-team"
    API = "api-team"


@attrs.frozen
class Link:
    url: str
    weight: float = 1.0


@attrs.frozen
class Triage:
    thought: str
    ticket: int = attrs.field(validator=attrs.validators.lt(1000))
    team: Team | None = param("Who owns it.", default=None)
    size: Literal["very small", "big"] = "big"
    links: list[Link] = attrs.Factory(list)
    extra: dict[str, int] | None = None
    done: bool = False


class TriageTool(Tool[Triage]):
    name = "triage"
    description = "Record a triage step."
    parameters = Triage

    def step(self, call):
        self.seen = call
        if call.ticket == 13:
            raise InputError("unlucky", "That ticket is locked.", "Pick another.")
        return Step(
            call.thought, final=call.done, metadata={"ticket": call.ticket, "extra": call.extra}
        )


class TestYourOwnTool:
    def test_it_gets_the_lenient_reader(self):
        tool = TriageTool()
        call = {
            "Thought": "T.",
            "ticket": "-4",
            "team": "Web Team",
            "size": "very_small",
            "links": '["a", {"URL": "b", "weight": "2", "x": 1}]',
            "extra": '{"a": 1}',
        }
        reply = send(tool, call)
        assert tool.seen == Triage(
            "T.", -4, Team.WEB, "very small", [Link("a"), Link("b", 2.0)], {"a": 1}
        )
        assert reply.data == {
            "thought_number": 1,
            "finished": False,
            "notice": "In links: Unknown key 'x' was left out. The keys are url, weight.",
        }

    def test_its_fields_survive_a_round_trip(self):
        tool = TriageTool()
        send(tool, {"thought": "T.", "ticket": 0, "extra": {"a": 1}})
        loaded = JsonSerializer().loads(JsonSerializer().dumps(tool.sessions("c")[0]))
        assert loaded.thoughts[0].metadata == {"ticket": 0, "extra": {"a": 1}}

    @pytest.mark.parametrize(
        ("more", "code", "says"),
        [
            ({}, "missing_value", "Send ticket as a whole number"),
            ({"ticket": 1000}, "invalid_value", "must be < 1000"),
            ({"ticket": 13}, "unlucky", "That ticket is locked. Pick another."),
            ({"ticket": 1, "links": [{}]}, "missing_value", "In links: url is missing"),
        ],
    )
    def test_its_refusals_are_replies(self, more, code, says):
        reply = send(TriageTool(), {"thought": "T.", **more})
        assert reply.code == code
        assert says in reply.data["error"]

    def test_without_a_counter_finishing_ends_the_session(self):
        tool = TriageTool()
        send(tool, *({"thought": "T.", "ticket": n, "done": n == 1} for n in (0, 1, 1, 2)))
        assert [session.count for session in tool.sessions("c")] == [2, 1]

    @pytest.mark.parametrize("hint", [set[str], int | str, Literal[1], bytes])
    def test_a_type_that_cannot_be_read_fails_at_once(self, hint):
        parameters = attrs.make_class("Odd", {"value": attrs.field(type=hint)})
        with pytest.raises(TypeError, match="A tool parameter"):
            type("OddTool", (TriageTool,), {"parameters": parameters})()

    def test_a_missing_declaration_is_named(self):
        with pytest.raises(TypeError, match="Bare must set `name`"):
            type("Bare", (Tool,), {"step": None})()


@dataclass(frozen=True)
class Source:
    url: str
    weight: float = param("From 0 to 1.", default=1.0)


@dataclass(frozen=True, kw_only=True, slots=True)
class Sourced:
    thought: str = param("What you found.")
    sources: list[Source] = dataclasses.field(default_factory=list)
    owner: str | None = dataclasses.field(default=None, metadata={"description": "Whose it is."})
    done: bool = param(name="isDone", default=False)

    def __post_init__(self):
        if self.owner == "nobody":
            raise ValueError("Somebody must own it.")


class SourcedTool(Tool[Sourced]):
    name, description, parameters = "sourced", "Notes.", Sourced

    def step(self, call):
        self.seen = call
        return Step(call.thought, final=call.done)


class TestADataclass:
    def test_it_is_read_and_described_like_an_attrs_class(self):
        tool = SourcedTool()
        send(tool, {"Thought": "T.", "sources": ["a", {"url": "b", "weight": "0.5"}]})
        assert (tool.seen.sources, tool.seen.done) == ([Source("a", 1), Source("b", 0.5)], False)
        assert send(tool, {"thought": "U.", "is_done": "true"}).data["finished"]
        schema = tool.schema()
        assert schema["required"] == ["thought"]
        assert [*schema["properties"]] == ["thought", "sources", "owner", "isDone"]
        assert schema["properties"]["owner"]["description"] == "Whose it is."

    def test_its_refusals_are_replies(self):
        assert send(SourcedTool(), {}).code == "missing_value"
        reply = send(SourcedTool(), {"thought": "T.", "owner": "nobody"})
        assert "Somebody must own it." in reply.data["error"]

    def test_a_retry_is_known_in_any_store(self, store):
        call = {"thought": "T.", "sources": [{"url": "a"}]}
        other = {"thought": "T.", "sources": [{"url": "b"}]}
        replies = [send(SourcedTool(store=store), each) for each in (call, call, other)]
        assert [reply.repeated for reply in replies] == [False, True, False]


@pytest.mark.parametrize(
    ("router", "key"), [(ByHandle(), "session"), (ByToken(), "continuation_id")]
)
def test_it_can_find_its_session_as_the_built_in_tools_do(store, router, key):
    @dataclass
    class Call:
        text: str
        number: int = 1
        back: str | None = None

    class Diary(Tool[Call]):
        name, description, parameters = "diary", "Notes.", Call

        def step(self, call):
            return Step(call.text, number=call.number, handle=call.back, token=call.back)

    Diary.router = router
    tool = Diary(store=store)
    first, second = send(tool, {"text": "A."}), send(tool, {"text": "B."})
    reply = send(tool, {"text": "C.", "number": 2, "back": first.data[key]})
    assert reply.session_id == first.session_id != second.session_id


@pytest.mark.parametrize("kind", [Reason, SequentialThinking, TriageTool])
def test_start_takes_metadata(store, kind):
    tool = kind(store=store)
    started = tool.start("Task", conversation="c", metadata={"user": {"id": 7}})
    reply = send(tool, {"thought": "T.", "thoughtNumber": 1, "ticket": 1})
    assert reply.session_id == started.id
    assert store.open(started.id).metadata.to_dict() == {"user": {"id": 7}}
    with refusal("invalid_value", "metadata"):
        tool.start("Task", conversation="c", metadata={"user": object()})


@pytest.mark.parametrize("planning", [True, False])
def test_a_field_can_be_added_to_reason_and_the_gate_still_holds(planning):
    @attrs.define
    class TicketCall(ReasonCall):
        ticket: int | None = param("The ticket.", default=None)

    class TicketReason(Reason[TicketCall]):
        parameters = TicketCall

        def step(self, call):
            return attrs.evolve(super().step(call), metadata={"ticket": call.ticket})

    tool = TicketReason(require_gates=True, planning=planning)
    assert {"thought", "ticket"} <= set(tool.schema()["properties"])
    assert send(tool, {"thought": "T.", "ticket": "7"}).thought.metadata == {"ticket": 7}
    assert send(tool, {"thought": "End.", "done": True}).code == "gates_failed"


@pytest.mark.parametrize("declare", [dataclass, lambda kind: kind])
def test_an_added_field_that_would_be_lost_fails_at_once(declare):
    @declare
    class TicketCall(ReasonCall):
        ticket: int | None = None

    with pytest.raises(TypeError, match="give it @attrs"):
        type("TicketReason", (Reason,), {"parameters": TicketCall})()


def test_every_part_of_a_step_is_kept_together():
    @attrs.frozen
    class Call:
        paths: tuple[Annotated[str, "A path."], ...]
        link: "Link | None" = param("Where to.", default=None)

    class Everything(TriageTool):
        parameters = Call

        def step(self, call):
            self.seen = call
            return Step(
                "T.",
                total=9,
                needs_more=True,
                notes=[Gap("G")],
                proposal=f"P{len(call.paths)}.",
                kind="evidence",
                keep=call.paths[1:],
                branch=call.paths[0],
            )

    tool = Everything()
    send(tool, {"paths": "[id].tsx", "link": ' {"url": "a"}', 7: 1})
    assert tool.seen == Call(("[id].tsx",), Link("a"))
    reply = send(tool, {"paths": ["b", "[id].tsx"]})
    assert reply.thought.notes == (
        Gap("G"),
        Proposal("P2."),
        Closure("[id].tsx", True),
        NeedsMore(),
    )
    assert (reply.thought.total, reply.thought.kind, reply.data["hypothesis_id"]) == (
        9,
        "evidence",
        "hyp_002",
    )
    assert (
        tool.definition("gemini")["parameters_json_schema"]["properties"]["link"]["description"]
        == "Where to."
    )
