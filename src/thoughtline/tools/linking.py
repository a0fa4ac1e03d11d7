"""From a model's labels and names to links that exist. What leads nowhere is repaired."""

from bisect import bisect_left
from itertools import count

from thoughtline.core import rules
from thoughtline.core import validation as v
from thoughtline.core.errors import preview
from thoughtline.core.notes import (
    LINKED,
    Closure,
    Evidence,
    NeedsMore,
    Note,
    Proposal,
    Repair,
    Verdict,
)
from thoughtline.core.state import State
from thoughtline.core.values import MAIN, REGULAR, Kind, Thought
from thoughtline.tools.base import abridge
from thoughtline.tools.claims import claims
from thoughtline.tools.step import NEXT, Step

_CONCLUSION, _REVISION, _HYPOTHESIS = Kind.CONCLUSION, Kind.REVISION, Kind.HYPOTHESIS
_KINDS = (
    (Closure, Kind.CONSOLIDATION),
    (Verdict, Kind.VERIFICATION),
    (Proposal, _HYPOTHESIS),
    (Evidence, Kind.EVIDENCE),
)


def draft(state: State, step: Step, time: float, repairs: list[str]) -> Thought:
    """The thought that `step` asks for, not yet checked."""
    label, total = step.number, step.total
    kind = None if step.kind is None else v.member("kind", step.kind, Kind)
    if label == NEXT:
        label = state.next_label
    branch = origin = revises = hypothesis = None
    cites: tuple[int, ...] = ()
    notes: tuple[Note, ...] = tuple(step.notes) if step.notes else ()
    if step.branch is not None or step.origin:
        branch, origin = _branch(state, step, repairs)
    if step.revises or step.is_revision or kind is _REVISION:
        revises = _revision(state, step, branch, repairs)
    if step.cites:
        found = (_find(state, cited, branch, "cite", repairs) for cited in step.cites)
        cites = tuple(filter(None, found))
    if step.proposal or step.hypothesis or step.verdict or step.evidence or kind is _HYPOTHESIS:
        hypothesis, about_it = claims(state, step, revises, repairs)
        notes += about_it
    if step.keep or step.discard:
        closures = _closures(state, step, repairs)
        home = branch or (revises and state.thoughts[state.latest_version(revises) - 1].branch)
        if any(closure.branch == home for closure in closures):
            branch = MAIN
        notes += closures
    if step.needs_more:
        notes += (NeedsMore(),)
        total = max(total or state.total, (label or len(state.thoughts) + 1) + 1)
    if kind is None or kind is REGULAR or (kind is _REVISION and revises is None):
        kind = _CONCLUSION if step.final else REGULAR
        if branch or revises or (notes and not LINKED.isdisjoint(map(type, notes))):
            kind = _kind(state, branch, revises, notes) or kind
    if repairs:
        notes += tuple(map(Repair, abridge(repairs)))
    return rules.draft(
        state, time, step.text, kind, branch, origin, revises, cites, step.confidence, step.mode,
        total, step.final, label, notes, step.metadata, hypothesis,
    )  # fmt: skip


def anchor(step: Step) -> list[int]:
    """The labels that the step revises or branches from, placeholders aside."""
    revises = None if step.is_revision is False else step.revises
    return [label for label in (revises, None if _is_main(step.branch) else step.origin) if label]


def _is_main(name: str | None) -> bool:
    return name is not None and name.lower() in ("", MAIN)


def _find(
    state: State, label: int, branch: str | None, verb: str, repairs: list[str]
) -> int | None:
    number = state.find(label, branch or MAIN)
    if number is None:
        repairs.append(f"There is no thought {label} to {verb}, so that link was left out.")
    return number


def _branch(state: State, step: Step, repairs: list[str]) -> tuple[str | None, int | None]:
    name = step.branch
    if _is_main(name):
        return (MAIN if name and not step.origin else None), None
    if name in state.open:
        return name, None
    if name in state.branches:
        repairs.append(f"Branch {preview(name)} is closed, so this thought is on main.")
        return MAIN, None
    origin = state.find(step.origin) if step.origin else None
    if step.origin and origin is None:
        start = f"thought {state.last.ref}" if state.last else "here"
        repairs.append(f"There is no thought {step.origin}, so the branch starts from {start}.")
    return name or _unused_name(state), origin or (state.last.number if state.last else None)


def _unused_name(state: State) -> str:
    def unused(n: int) -> bool:
        return f"branch_{n}" not in state.branches

    guess = bisect_left(range(1, len(state.branches) + 1), True, key=unused) + 1
    return f"branch_{next(filter(unused, count(guess)))}"


def _revision(state: State, step: Step, branch: str | None, repairs: list[str]) -> int | None:
    if step.is_revision is False and step.kind != _REVISION:
        return None
    if not step.revises:
        repairs.append("The revision names no thought, so it was recorded as a new one.")
        return None
    return _find(state, step.revises, branch, "revise", repairs)


def _closures(state: State, step: Step, repairs: list[str]) -> tuple[Closure, ...]:
    keep, discard = set(step.keep), set(step.discard)
    closures = []
    for name in dict.fromkeys([*step.keep, *step.discard]):
        if name in keep and name in discard:
            repairs.append(
                f"Branch {preview(name)} was both kept and discarded, so it is unchanged."
            )
        elif name in state.open:
            closures.append(Closure(name, name in keep))
        elif name in discard or not _is_main(name):
            repairs.append(
                f"{preview(name)} is not a branch that can be closed, so it was left out."
            )
    return tuple(closures)


def _kind(
    state: State, branch: str | None, revises: int | None, notes: tuple[Note, ...]
) -> Kind | None:
    if revises:
        return _REVISION
    if branch and branch != MAIN and branch not in state.branches:
        return Kind.BRANCH
    present = set(map(type, notes))
    return next((kind for note, kind in _KINDS if note in present), None)
