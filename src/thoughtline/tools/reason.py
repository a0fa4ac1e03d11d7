"""The `reason` tool: the whole planning protocol, with only the thought required."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs

from thoughtline.core.errors import RuleError, invalid
from thoughtline.core.header import Brief
from thoughtline.core.limits import Limits
from thoughtline.core.session import Clock, Ids, Listener, Session
from thoughtline.core.values import Thought, clip, same
from thoughtline.planning import audit, guidance, handoff
from thoughtline.stores import Store, Turn
from thoughtline.stores.protocol import handle_of
from thoughtline.tools.base import abridge
from thoughtline.tools.pipeline import Job, Tool
from thoughtline.tools.reason_call import TERMS, ReasonCall
from thoughtline.tools.routing import by_handle, route
from thoughtline.tools.step import Step

_LONGEST_IMPLIED_TASK = 200


class Reason(Tool[ReasonCall]):
    """Takes a model from a brief to an audited plan.

    With `require_gates=True`, finishing is refused until the audit passes.
    """

    name = "reason"
    description = (
        "Keep a record of your steps, evidence and decisions that the user can read, and turn it "
        "into a checked plan. Use it for debugging, design choices and planning. Do not use it "
        "for look-ups or one-step tasks. Send one step per call; steps are numbered for you. "
        "Give `task` on the first call only, then pass back `session`. State a hypothesis, test "
        "it and give a verdict; check each constraint and success criterion. When a step proves "
        "wrong, revise it rather than just moving on. When two approaches are both viable, give "
        "each a branch, then keep or discard each. Finish with `done`, citing the steps that the "
        "answer rests on; the reply carries an audit and a handoff."
    )
    parameters = ReasonCall
    abilities = ("revise", "branch", "consolidate", "propose", "verify", "cite", "plan")
    output: ClassVar[Mapping[str, str]] = {
        "session": "string",
        "thought": "integer",
        "hypothesis_id": "string",
        "branch": "string",
        "carried_over": "object",
        "guidance": "string",
        "audit": "object",
        "handoff": "string",
    }
    remedies: ClassVar[Mapping[str, str]] = {
        "max_thoughts": "To go on, put this session's handle in continues.",
        "max_branches": "Close some with keep_branches or discard_branches.",
    }

    def __init__(
        self,
        *,
        require_gates: bool = False,
        store: Store | None = None,
        limits: Limits | None = None,
        strict: bool = False,
        on_thought: Listener | None = None,
        clock: Clock | None = None,
        ids: Ids | None = None,
    ) -> None:
        super().__init__(
            store=store, limits=limits, strict=strict, on_thought=on_thought, clock=clock, ids=ids
        )
        self._require_gates = require_gates

    def start(self, task: str | Brief | None = None, *, conversation: str) -> Session:
        """Prepare a session with your own brief, which the model can't replace."""
        if task is None:  # The audit's gates bind only a session that has a brief.
            raise invalid("task", "text or a Brief", task)
        return super().start(task, conversation=conversation)

    def step(self, call: ReasonCall) -> Step:
        return call.step()

    def reply(self, session: Session, thought: Thought) -> dict[str, Any]:
        data: dict[str, Any] = {"session": handle_of(session.id), "thought": thought.number}
        if thought.hypothesis:
            data["hypothesis_id"] = thought.hypothesis
        if thought.origin:
            data["branch"] = thought.branch
        if thought.number == 1 and (parent := session.header.parent):
            data["carried_over"] = {"hypotheses": dict(parent.hypotheses), "gaps": [*parent.gaps]}
        if not thought.final:
            data["guidance"] = guidance(session)
            return data
        report = audit(session)
        data["audit"] = {"passed": report.passed, "findings": abridge([*map(str, report.findings)])}
        data["handoff"] = handoff(session).markdown(chain=False)
        return data

    def _locate(self, turn: Turn, call: ReasonCall) -> Session | None:
        if call.session is None or call.continues:
            return turn.latest()
        if call.task is None:
            return by_handle(
                turn, call.session, "Send the one from your last reply, or a new task."
            )
        named = turn.find(call.session.lower())
        return named if named and _is_for(named, call.task) else turn.latest()

    def _place(
        self, turn: Turn, found: Session | None, job: Job[ReasonCall], repairs: list[str]
    ) -> Session:
        call, step, sent, _, conversation, _ = job
        named = (
            found
            if found and call.session and handle_of(found.id) == call.session.lower()
            else None
        )
        if call.continues:
            old = by_handle(turn, call.continues, "Send a handle from an earlier reply.")
            # A model may repeat `continues` on every step of the session that it started.
            if not (named and named.header.parent and named.header.parent.id == old.id):
                brief = _amend(old.brief or Brief(old.title or call.thought), call)
                return self._new_session(conversation, brief, old._as_parent())
        session: Session | None
        if named and (call.task is None or _is_for(named, call.task)):
            session = named
        else:
            session = turn.prepared() if call.task else route(turn, found, step)
        if session is None:
            implied = Brief(call.task or clip(call.thought.strip(), _LONGEST_IMPLIED_TASK))
            return self._new_session(conversation, _amend(implied, call))
        terms = None if TERMS.isdisjoint(sent) else call.terms()
        if terms and (not session.brief or attrs.evolve(session.brief, **terms) != session.brief):
            repairs.append(
                f"The brief was already set, so it stands without your {', '.join(terms)}. "
                "To change it, put this handle in continues; for a new task, leave session out."
            )
        return session

    def _approve_ending(self, session: Session, thought: Thought) -> None:
        if not self._require_gates or thought.number > session._state.room:
            return
        errors = audit(Session.restore(session.header, (*session.thoughts, thought))).errors
        if errors:
            missing = " ".join(abridge([error.advice for error in errors]))
            raise RuleError(
                "gates_failed", "Not finished, and this step was not recorded.", missing
            )


def _is_for(session: Session, task: str) -> bool:
    """Models reword the task as they repeat it, so a handle wins until its session is finished."""
    return not session.finished or same(session.title) == same(task)


def _amend(brief: Brief, call: ReasonCall) -> Brief:
    """The brief with the call's terms. Requirements can be added to, but never dropped."""
    if not (terms := call.terms()):
        return brief
    for name in ("constraints", "success_criteria"):
        terms[name] = dict.fromkeys([*getattr(brief, name), *terms.get(name, ())]).keys()
    return attrs.evolve(brief, **terms)
