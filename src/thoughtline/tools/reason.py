"""The `reason` tool: from a task to an audited answer, with only the thought required."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from threading import local
from typing import Any, ClassVar, Literal, cast

import attrs
from typing_extensions import TypeVar, Unpack, override

from thoughtline.core import notes as n
from thoughtline.core import validation as v
from thoughtline.core.errors import InputError, RuleError, invalid
from thoughtline.core.header import Brief, Depth
from thoughtline.core.session import Session
from thoughtline.core.values import Kind, Thought, clip
from thoughtline.planning import AuditCheck, Handoff, Support, handoff, outstanding
from thoughtline.planning.advice import what_was_undercut
from thoughtline.planning.answers import Basis, requirements
from thoughtline.planning.audits import checked_checks
from thoughtline.tools.fitting import abridge, fit
from thoughtline.tools.parameters import (
    BranchName,
    Fraction,
    Name,
    Reference,
    RequiredName,
    param,
)
from thoughtline.tools.pipeline import Tool, ToolOptions
from thoughtline.tools.routing import ByHandle, ByNumber
from thoughtline.tools.step import QUOTES, Step

_TEXT_NOTES: dict[str, Callable[[str], n.Note]] = {
    "assumption": n.Assumption,
    "gap": n.Gap,
    "gap_closed": lambda text: n.Gap(text, closed=True),
    "next_action": n.NextAction,
}
_SIDES = {"evidence_for": True, "evidence_against": False}
_ENTRY = ("context", "objective", "decision", "next_step")
_TERMS = tuple(attrs.fields_dict(Brief))
_PLANNING_FIELDS = frozenset(
    {
        *("context", "constraints", "success_criteria", "depth", "failure_context"),
        *("branch", "branch_from", "keep_branches", "discard_branches", "checks", "tasks"),
    }
)
_LONGEST_FINDING = 400
_MOST_CARRIED = 6_000  # Characters.

_PURPOSE = (
    "Record your findings and their evidence for the user. Use it for {uses}. Do not use it for "
    "look-ups. Give `task`{terms} on the first call, then pass back `session`. "
    "When a step proves wrong, revise it. "
)
_PLANNING = (
    "When two approaches are viable, give each a branch, then keep or discard each. Check each "
    "constraint and success criterion. "
)
_ENDING = "Finish with `done`, citing the steps the answer rests on; one call can do it all. "
_GATE = "Gated: `done` is refused unless the answer rests on {support}; or end `unresolved`."


@attrs.define
class NoteArgument:
    type: Literal[
        "evidence_for",
        "evidence_against",
        "assumption",
        "risk",
        "gap",
        "gap_closed",
        "question",
        "next_action",
        "context",
        "objective",
        "decision",
        "next_step",
    ]
    text: str
    mitigation: str | None = None


@attrs.define
class CheckArgument:
    aspect: n.Aspect
    passed: bool
    reason: str
    item: str | None = param("One of them, verbatim. Omit for all.", default=None)


@attrs.define
class TaskArgument:
    id: RequiredName
    text: str
    after: tuple[RequiredName, ...] = param("Ids it waits for.", default=())


@attrs.define
class ReasonCall:
    """The parameters of `reason`. To add one, subclass both this and `Reason`."""

    thought: str = param("What you found or decided.")
    session: Name | None = None
    task: str | None = None
    context: str | None = None
    constraints: tuple[str, ...] = ()
    success_criteria: tuple[str, ...] = ()
    depth: Depth | None = None
    continues: Name | None = param("A session to start afresh from.", default=None)
    failure_context: str | None = param("With continues: what failed.", default=None)
    confidence: Fraction | None = None
    cites: tuple[Reference, ...] = param("Steps this rests on.", default=())
    revises: Reference | None = param(
        "The step this replaces.", default=None, also=["revisesThought"]
    )
    branch: BranchName | None = param(
        "Its name, on each of its steps.", default=None, also=["branchId"]
    )
    branch_from: Reference | None = param(
        "The step a new branch leaves.", default=None, also=["branchFromThought"]
    )
    keep_branches: tuple[Name, ...] = ()
    discard_branches: tuple[Name, ...] = param("The thought says why.", default=())
    hypothesis: str | None = param("A claim to test in a later step.", default=None)
    hypothesis_id: Name | None = None
    verdict: n.Outcome | None = param("What your test showed of hypothesis_id.", default=None)
    notes: tuple[NoteArgument, ...] = param(
        "Facts to keep. Evidence names its source. A gap is an unknown.", default=()
    )
    checks: tuple[CheckArgument, ...] = param("Tests of the plan against the brief.", default=())
    tasks: tuple[TaskArgument, ...] = param("Work to hand off.", default=())
    quotes: tuple[str, ...] = param(QUOTES, default=())
    done: bool | None = param("This is the answer.", default=None)
    unresolved: bool = param("With done: you could not settle it.", default=False)
    # The planning protocol's own fields, which models that were prompted with it send.
    more: bool | None = param(name="nextThoughtNeeded", default=None, listed=False)
    is_revision: bool | None = param(name="isRevision", default=None, listed=False)
    needs_more: bool = param(name="needsMoreThoughts", default=False, listed=False)
    number: Reference | None = param(name="thoughtNumber", default=None, listed=False)
    total: Reference | None = param(name="totalThoughts", default=None, listed=False)


Call = TypeVar("Call", bound=ReasonCall, default=ReasonCall)


class Reason(Tool[Call]):
    """Takes a model from a task to an audited answer and a handoff.

    It takes the arguments of `Tool`, and these.

    Args:
        require_gates: Refuse to finish until the audit passes, or the model says that the task
            is unresolved.
        require_observed: The same, and the answer must rest on a quote that was found in a
            tool's result. Every call must then be given `observed`.
        checks: Your own checks, to add to the audit and so to the gate.
        planning: With False, the model is offered only what an investigation needs: no terms
            of a brief, checks, tasks or branches.

    Attributes:
        checks: The checks that it adds, to pass to `audit`, `handoff` or a view as `add`.
    """

    name = "reason"
    description = (
        _PURPOSE.format(uses="debugging, design and planning", terms=" and its terms")
        + _PLANNING
        + _ENDING
    )
    parameters = cast("type[Call]", ReasonCall)
    abilities: tuple[str, ...] = (
        "revise",
        "branch",
        "consolidate",
        "propose",
        "verify",
        "cite",
        "plan",
    )
    router: ClassVar[ByNumber] = ByHandle()
    output: ClassVar[Mapping[str, str]] = {
        "session": "string",
        "thought": "integer",
        "hypothesis_id": "string",
        "branch": "string",
        "carried_over": "object",
        "quotes": "array",
        "in_doubt": "array",
        "reopened": "array",
        "guidance": "string",
        "audit": "object",
        "handoff": "string",
    }
    remedies: ClassVar[Mapping[str, str]] = {
        "max_thoughts": "Finish with done, or send continues with this session's handle.",
        "runaway": "Finish with done, and with unresolved if you could not settle it.",
        "max_branches": "Close some with keep_branches or discard_branches.",
    }

    def __init__(
        self,
        *,
        require_gates: bool = False,
        require_observed: bool = False,
        checks: Iterable[AuditCheck] = (),
        planning: bool = True,
        **options: Unpack[ToolOptions],
    ) -> None:
        self.needs_observed = v.flag("require_observed", require_observed)
        self.checks = checked_checks("checks", checks)
        self.may_be_slow = self.may_be_slow or bool(self.checks)
        if require_observed:
            self.checks += (AuditCheck("not_observed", "error", _not_observed),)
        self._is_gated = bool(require_gates or require_observed)
        self._planning = v.flag("planning", planning)
        if not planning:
            self.without = self.without | _PLANNING_FIELDS
            self.abilities = ("revise", "propose", "verify", "cite")
            if self.description == Reason.description:
                self.description = _PURPOSE.format(uses="debugging", terms="") + _ENDING
        if self._is_gated:
            support = "a found quote" if require_observed else "a quote or a tested hypothesis"
            self.description = f"{self.description.rstrip()} {_GATE.format(support=support)}"
        self.description = self.description.rstrip()
        self._approved = local()  # So that the program's checks run once for the gate and reply.
        super().__init__(**options)

    @override
    def start(
        self,
        task: str | Brief | None = None,
        *,
        conversation: str,
        metadata: Mapping[str, Any] | None = None,
        agent: str | None = None,
    ) -> Session:
        """Start a session with your own brief, which the model can neither replace nor leave.

        It binds until that session ends, or you start another. The arguments are those of
        `Tool.start`.

        Raises:
            InputError: There is no task, or it has terms that `planning=False` can't check.
        """
        if task is None:  # The audit's gates bind only a session that has a brief.
            raise invalid("task", "text or a Brief", task)
        if not self._planning and requirements(Session(task)):
            raise InputError(
                "invalid_value",
                "With planning=False, a model can't check constraints or success criteria.",
                "Turn planning on, or leave them out of the brief.",
            )
        return super().start(task, conversation=conversation, metadata=metadata, agent=agent)

    @override
    def schema(self) -> dict[str, Any]:
        schema = super().schema()
        if not self._planning:  # These are still read, but not worth their tokens.
            schema["properties"].pop("continues", None)
            if notes := schema["properties"].get("notes"):
                note = notes["items"]["properties"]
                del note["mitigation"]
                note["type"]["enum"] = [*_SIDES, "gap", "next_action"]
        return schema

    @override
    def step(self, call: Call) -> Step:
        done = call.done
        if call.more is not None:
            if done and call.more:
                problem = "done and nextThoughtNeeded are both true."
                raise InputError("conflicting_keys", problem, "Send done alone.")
            done = done or not call.more
        step = Step(
            text=call.thought,
            number=call.number,
            total=call.total,
            final=bool(done),
            revises=call.revises,
            is_revision=call.is_revision,
            origin=call.branch_from,
            branch=call.branch,
            needs_more=call.needs_more,
            confidence=call.confidence,
            proposal=call.hypothesis,
            hypothesis=call.hypothesis_id,
            verdict=call.verdict,
            keep=call.keep_branches,
            discard=call.discard_branches,
            cites=call.cites,
            quotes=call.quotes,
            unresolved=call.unresolved and done is not False,
            handle=call.session,
            continues=call.continues,
            terms={name: value for name in _TERMS if (value := getattr(call, name))},
        )
        if call.notes or call.checks or call.tasks:
            _add_notes(call, step)
        return step

    @override
    def approve(self, session: Session, thought: Thought) -> None:
        if not (thought.final and self._is_gated) or thought.unresolved:
            return
        plan = handoff(session, add=self.checks)
        if not plan.audit.passed:
            # Where only a quote will do, these two would send the model after a hypothesis.
            needless = ("no_hypothesis", "none_verified") if self.needs_observed else ()
            errors = (error for error in plan.audit.errors if error.code not in needless)
            missing = [clip(error.advice, _LONGEST_FINDING) for error in errors]
            raise RuleError(
                "gates_failed",
                "Not finished, and this step was not recorded.",
                " ".join(fit(abridge(missing, "errors"), 3_000))
                + " If you can't settle it, finish with done and unresolved.",
            )
        self._approved.plan = plan

    @override
    def reply(self, session: Session, thought: Thought) -> dict[str, Any]:
        data: dict[str, Any] = {"session": session.handle, "thought": thought.ref}
        if thought.hypothesis:
            data["hypothesis_id"] = thought.hypothesis
        if thought.origin:
            data["branch"] = thought.branch
        if thought.number == 1 and (carried := _carried_over(session)):
            data["carried_over"] = carried
        data.update(what_was_undercut(session))
        if not thought.final:
            missing = outstanding(session, observed=self.needs_observed)
            data["guidance"] = " ".join(missing) or _how_to_finish(session)
            return data
        plan: Handoff | None = vars(self._approved).pop("plan", None)
        if plan is None or plan.conclusion is not thought:
            plan = handoff(session, add=self.checks)
        findings = [clip(str(finding), _LONGEST_FINDING) for finding in plan.audit.findings]
        data["audit"] = {
            "passed": plan.audit.passed,
            "support": plan.support.value,
            "findings": abridge(findings, "findings"),
        }
        data["handoff"] = plan.markdown(chain=False, short=True)
        return data


def _not_observed(session: Session) -> Iterator[tuple[list[int], str]]:
    basis = Basis(session)
    if session.conclusion and basis.support in (Support.CLAIMED, Support.NONE):
        way = "put exact text from the latest one in quotes"
        if number := basis.unused_evidence(observed=True):
            way = f"cite a step that quotes one, like thought {session.thought(number).ref}"
        yield [session.conclusion.number], f"The answer must rest on a tool's result: {way}."


def _how_to_finish(session: Session) -> str:
    quoting = (t for t in session.last_quoting() if any(map(_may_support, t.notes_of(n.Quote))))
    if latest := next(quoting, None):
        return f"You can finish. Cite the steps with the evidence, like {latest.ref}."
    return "You can finish, citing what the answer rests on."


def _may_support(quote: n.Quote) -> bool:
    return quote.is_observation or quote.status is n.QuoteStatus.UNCHECKED


def _carried_over(session: Session) -> dict[str, Any] | None:
    parent = session.header.parent
    if parent is None or (parent.forked_at is not None and not (parent.hypotheses or parent.gaps)):
        return None
    lines: dict[str, list[str]] = {}
    for note in parent.notes:
        if isinstance(note, n.Check):
            lines.setdefault("failed_checks", []).append(
                f"{note.item or note.aspect}: {note.reason}"
            )
        elif isinstance(note, n.Risk):
            lines.setdefault("risks", []).append(note.text)
        elif isinstance(note, n.Task):
            lines.setdefault("tasks", []).append(f"{note.id}: {note.text}")
    hypotheses = dict([*parent.hypotheses.items()][-20:])
    carried: dict[str, Any] = fit(
        {"hypotheses": hypotheses, "gaps": [*parent.gaps], **lines}, _MOST_CARRIED
    )
    return carried


def _add_notes(call: ReasonCall, step: Step) -> None:
    notes: list[n.Note] = [n.Check(c.aspect, c.passed, c.reason, c.item) for c in call.checks]
    notes += [n.Task(task.id, task.text, task.after) for task in call.tasks]
    evidence = []
    entry: dict[str, list[str]] = {}
    for note in call.notes:
        if note.type in _SIDES:
            evidence.append(n.Evidence(note.text, supports=_SIDES[note.type]))
        elif note.type in _ENTRY:
            entry.setdefault(note.type, []).append(note.text)
        elif note.type == "risk":
            notes.append(n.Risk(note.text, note.mitigation))
        elif note.type == "question":
            step.kind = Kind.QUESTION
            entry.setdefault("objective", []).append(note.text)
        else:
            notes.append(_TEXT_NOTES[note.type](note.text))
    if entry:
        notes.append(n.Decision(**{part: "\n".join(texts) for part, texts in entry.items()}))
    step.notes, step.evidence = notes, evidence
