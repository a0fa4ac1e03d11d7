"""From a model's labels, names and ids to links that exist. What leads nowhere is repaired."""

import re
from bisect import bisect_left
from itertools import count

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import preview
from thoughtline.core.notes import (
    Closure,
    Evidence,
    NeedsMore,
    Note,
    Outcome,
    Proposal,
    Unresolved,
    Verdict,
)
from thoughtline.core.rules import Draft
from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, BranchStatus, Hypothesis, HypothesisStatus, Kind, same
from thoughtline.tools.parameters import describe, squash
from thoughtline.tools.step import NEXT, Step

_IDS_SHOWN = 6
_TESTS = (Kind.VERIFICATION, Kind.EVIDENCE)
_LOOSE_ID = re.compile(r"(?:hyp(?:othesis)?|h)?[ _-]?([0-9]{1,9})", re.IGNORECASE)
_KIND_BY_NOTE = (
    (Closure, Kind.CONSOLIDATION),
    (Verdict, Kind.VERIFICATION),
    (Proposal, Kind.HYPOTHESIS),
    (Evidence, Kind.EVIDENCE),
)


def link(session: Session, step: Step, repairs: list[str]) -> Draft:
    """The draft that `step` asks for. What had to be changed is added to `repairs`."""
    label, total = step.number, step.total
    kind = None if step.kind is None else v.member("kind", step.kind, Kind)
    if label == NEXT:
        label = session.next_label
    branch = origin = revises = hypothesis = None
    cites: list[int] | tuple[()] = ()
    notes: tuple[Note, ...] = tuple(step.notes)
    if step.branch is not None or step.origin:
        branch, origin = _branch(session, step, repairs)
    if step.revises or step.is_revision or kind == "revision":
        revises = _revision(session, step, branch, repairs)
    if step.cites:
        cites = [*filter(None, (_find(session, n, branch, "cite", repairs) for n in step.cites))]
    if step.theory:
        step = _with_theory(session, step, step.theory)
    if step.proposal or step.hypothesis or step.verdict or step.evidence or kind == "hypothesis":
        hypothesis, about_it = _claims(session, step, revises, repairs)
        notes += about_it
    if step.keep or step.discard:
        closures = _closures(session, step, repairs)
        home = branch or (revises and session.thought(revises).branch)
        if any(closure.branch == home for closure in closures):
            branch = MAIN
        notes += closures
    if step.needs_more:
        notes += (NeedsMore(),)
        known = session.last.total if session.last else session.estimate
        total = max(total or known, (label or session.count + 1) + 1)
    if step.unresolved:
        notes += (Unresolved(),)
    if kind is None or kind == "regular" or (kind == "revision" and revises is None):
        kind = _kind(session, step, branch, revises, notes)
        if kind in (Kind.REGULAR, Kind.CONCLUSION) and step.proposal and not step.theory:
            kind = Kind.HYPOTHESIS  # It restates one, and falls with it.
    return Draft(
        text=step.text,
        kind=kind,
        branch=branch,
        opens_branch=_is_new(session, branch),
        origin=origin,
        revises=revises,
        cites=cites,
        hypothesis=hypothesis,
        confidence=step.confidence,
        mode=step.mode,
        total=total,
        final=step.final,
        label=label,
        notes=notes,
        metadata=step.metadata,
    )


def anchors(step: Step) -> list[int]:
    """The labels that the step revises or branches from, placeholders aside."""
    revises = None if step.is_revision is False else step.revises
    return [label for label in (revises, None if _is_main(step.branch) else step.origin) if label]


def _kind(
    session: Session, step: Step, branch: str | None, revises: int | None, notes: tuple[Note, ...]
) -> Kind:
    if revises:
        return Kind.REVISION
    if _is_new(session, branch):
        return Kind.BRANCH
    if notes:
        present = set(map(type, notes))
        for note, kind in _KIND_BY_NOTE:
            if note in present:
                return kind
    return Kind.CONCLUSION if step.final else Kind.REGULAR


# Thoughts


def _find(
    session: Session, label: int, branch: str | None, verb: str, repairs: list[str]
) -> int | None:
    thought = session.find(label, branch or MAIN)
    if thought is None:
        repairs.append(f"There is no thought {label} to {verb}, so that link was left out.")
    return thought.number if thought else None


def _revision(session: Session, step: Step, branch: str | None, repairs: list[str]) -> int | None:
    if step.is_revision is False and step.kind != Kind.REVISION:
        return None
    if not step.revises:
        repairs.append("The revision names no thought, so it was recorded as a new one.")
        return None
    number = _find(session, step.revises, branch, "revise", repairs)
    return session.standing_version(number).number if number else None


# Branches


def _spelling(name: str) -> str:
    """A branch's name without the case, separators, quotes and closing stop that models vary."""
    return squash(name).strip("'\"`.,;:") or name


def _is_main(name: str | None) -> bool:
    return name is not None and _spelling(name) in ("", MAIN)


def _known_name(session: Session, name: str) -> str:
    """The name of the branch that `name` means or, if there is none, `name` itself."""
    if session.branch_named(name):
        return name
    wanted = _spelling(name)
    return next((n for n in reversed(session.branch_names) if _spelling(n) == wanted), name)


def _is_new(session: Session, name: str | None) -> bool:
    return name is not None and name != MAIN and session.branch_named(name) is None


def _is_open(session: Session, name: str) -> bool:
    branch = session.branch_named(name)
    return branch is not None and branch.status is BranchStatus.OPEN


def _branch(session: Session, step: Step, repairs: list[str]) -> tuple[str | None, int | None]:
    if _is_main(step.branch):
        return (MAIN if step.branch and not step.origin else None), None
    name = step.branch and _known_name(session, v.short_text("branch", step.branch))
    if name and _is_open(session, name):
        return name, None
    if name and session.branch_named(name):
        repairs.append(f"Branch {preview(name)} is closed, so this thought is on main.")
        return MAIN, None
    origin = session.find(step.origin) if step.origin else None
    if step.origin and origin is None:
        start = f"thought {session.last.ref}" if session.last else "here"
        repairs.append(f"There is no thought {step.origin}, so the branch starts from {start}.")
    origin = origin or session.last
    return name or _unused_name(session), origin.number if origin else None


def _unused_name(session: Session) -> str:
    def unused(n: int) -> bool:
        return session.branch_named(f"branch_{n}") is None

    guess = bisect_left(range(1, len(session.branch_names) + 1), True, key=unused) + 1
    return f"branch_{next(filter(unused, count(guess)))}"


def _closures(session: Session, step: Step, repairs: list[str]) -> tuple[Closure, ...]:
    by_spelling = {_spelling(name): name for name in session.branch_names}

    def meant(name: str) -> str:
        return name if session.branch_named(name) else by_spelling.get(_spelling(name), name)

    keep, discard = dict.fromkeys(map(meant, step.keep)), dict.fromkeys(map(meant, step.discard))
    closures = []
    for name in keep | discard:
        if name in keep and name in discard:
            repairs.append(
                f"Branch {preview(name)} was both kept and discarded, so it is unchanged."
            )
        elif _is_open(session, name):
            closures.append(Closure(name, name in keep))
        elif name in discard or not _is_main(name):
            repairs.append(
                f"{preview(name)} is not a branch that can be closed, so it was left out."
            )
    return tuple(closures)


# Hypotheses


def working_theory(session: Session) -> Hypothesis | None:
    """The latest hypothesis, while it stands."""
    latest = session.hypothesis()
    ended = (HypothesisStatus.REVISED, HypothesisStatus.REFUTED)
    return latest if latest and latest.status not in ended else None


def _with_theory(session: Session, step: Step, theory: str) -> Step:
    """`_claims` drops this proposal if it only restates the working theory."""
    latest, working = session.hypothesis(), working_theory(session)
    proposal = Proposal(theory, latest.id if latest else None)
    return attrs.evolve(step, proposal=proposal, hypothesis=working.id if working else None)


def _claims(
    session: Session, step: Step, revises: int | None, repairs: list[str]
) -> tuple[str | None, tuple[Note, ...]]:
    """The id of the hypothesis that the step is about, and the notes on it."""
    id = step.hypothesis
    if id and (match := _LOOSE_ID.fullmatch(id)):
        id = f"hyp_{int(match[1]):03}"
    named = session.hypothesis(id) if id else None
    proposal = Proposal(step.proposal) if isinstance(step.proposal, str) else step.proposal
    if proposal is None and step.kind == Kind.HYPOTHESIS and not named:
        proposal = Proposal()
    if named and proposal and proposal.statement:
        withdrawn = _is_withdrawn(session, named) or (revises and revises == named.thought)
        if withdrawn and step.verdict != Outcome.REFUTES:
            named = id = None  # So this proposes it afresh.
        elif _restates(step, proposal.statement, named, repairs):
            proposal = None
    subject = named.id if named else None
    if proposal and not named:
        subject = session.id_for(proposal, v.text("The thought", step.text), revises)
        if named := session.hypothesis(subject):
            id, proposal = subject, None
    # An id that leads nowhere must not send a verdict to some other hypothesis.
    judged = subject if not id or id == subject else None
    if id and not judged:
        repairs.append(_unknown(session, step, subject))
    notes: list[Note] = [proposal] if proposal else []
    if step.verdict and judged:
        notes.append(Verdict(judged, step.verdict))
        if named and _is_withdrawn(session, named) and step.verdict == Outcome.SUPPORTS:
            repairs.append(f"{named.id} was revised, so it can't be verified: propose it again.")
    elif step.verdict:
        repairs.append(f"The verdict '{step.verdict}' was left out: it needs a hypothesis' id.")
    elif named and step.kind in _TESTS and not step.evidence:
        notes.append(Evidence(hypothesis=named.id))
    if not subject and any(evidence.supports is not None for evidence in step.evidence):
        repairs.append("The evidence counts for no hypothesis: send it with a hypothesis' id.")
    notes += [attrs.evolve(evidence, hypothesis=subject) for evidence in step.evidence]
    return subject, tuple(notes)


def _is_withdrawn(session: Session, hypothesis: Hypothesis) -> bool:
    revised = hypothesis.thought and session.revised_by(hypothesis.thought)
    return bool(revised or hypothesis.replaced_by)


def _restates(step: Step, statement: str, hypothesis: Hypothesis, repairs: list[str]) -> bool:
    """Models restate the hypothesis that they are testing, and not always word for word."""
    if same(statement) == same(hypothesis.statement):
        return True
    if step.kind in _TESTS:
        repairs.append(f"This tests {hypothesis.id}, so its statement stands. Propose separately.")
    return step.kind in _TESTS


def _unknown(session: Session, step: Step, proposed: str | None) -> str:
    if proposed:
        return f"Ids are issued for you: this hypothesis is {proposed}."
    known = ", ".join(reversed(session.hypothesis_ids[-_IDS_SHOWN:]))
    advice = f"Use one of {known}." if known else "Propose one first."
    return f"There is no hypothesis {describe(step.hypothesis)}. {advice}"
