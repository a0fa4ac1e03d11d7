"""The ways to add a thought. Each spells out its keywords, so that editors can show them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

from thoughtline.core import validation as v
from thoughtline.core.errors import invalid
from thoughtline.core.notes import (
    Closure,
    Evidence,
    Note,
    Opinion,
    Outcome,
    Proposal,
    Review,
    Unresolved,
    Verdict,
)
from thoughtline.core.rules import Draft
from thoughtline.core.values import MAIN, Kind, Mode, Thought

_PLAIN_KINDS = (Kind.REGULAR, Kind.QUESTION, Kind.EVIDENCE, Kind.VERIFICATION, Kind.CONCLUSION)


class Verbs(ABC):
    """The writing half of `Session`. A verb returns its thought, or raises and changes nothing.

    `think` describes the keywords and the errors that all the verbs share.
    """

    __slots__ = ()

    def think(
        self,
        text: str,
        *,
        kind: Kind | str = Kind.REGULAR,
        branch: str = MAIN,
        final: bool = False,
        label: int | None = None,
        confidence: float | None = None,
        cites: Iterable[int] = (),
        mode: Mode | str | None = None,
        total: int | None = None,
        number: int | None = None,
        notes: Iterable[Note] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Thought:
        """Add a step.

        Args:
            text: What was thought.
            kind: One of regular, question, evidence, verification and conclusion.
            branch: The open branch to put it on.
            final: Whether it finishes the session.
            label: The number that its writer knows it by, if that differs from ours.
            confidence: How sure the writer is, from 0 to 1.
            cites: The numbers of the thoughts that it rests on.
            mode: The style of reasoning, such as "deductive".
            total: A new estimate of how many thoughts there will be.
            number: If given, it must be the next number.
            notes: Typed facts, from `thoughtline.notes`.
            metadata: Your own JSON values.

        Raises:
            InputError: An argument has the wrong type, or is out of range.
            RuleError: It names a thought, branch or hypothesis that it can't.
            LimitError: The session is full, or a text is too long.
            StoreError: The session is stored, and the write failed.
        """
        kind = v.member("kind", kind, Kind)
        if kind not in _PLAIN_KINDS:
            expected = f"one of {', '.join(_PLAIN_KINDS)} (the others have their own verbs)"
            raise invalid("kind", expected, kind.value)
        draft = Draft(
            text=text,
            kind=kind,
            label=label,
            branch=branch,
            final=final,
            confidence=confidence,
            cites=cites,
            mode=mode,
            total=total,
            number=number,
            notes=notes,
            metadata=metadata,
        )
        return self.add(draft)

    def propose(
        self,
        text: str,
        *,
        statement: str | None = None,
        replaces: str | None = None,
        branch: str = MAIN,
        final: bool = False,
        confidence: float | None = None,
        cites: Iterable[int] = (),
        mode: Mode | str | None = None,
        total: int | None = None,
        number: int | None = None,
        notes: Iterable[Note] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Thought:
        """Propose a hypothesis. Its id is the thought's `hypothesis`.

        Args:
            statement: The claim, if it is not the thought's text. Restating a hypothesis that
                stands names that one, and proposes nothing.
            replaces: The id of a hypothesis that this one takes the place of.
        """
        notes = (Proposal(statement, replaces), *v.items("notes", notes))
        draft = Draft(
            text=text,
            kind=Kind.HYPOTHESIS,
            branch=branch,
            final=final,
            confidence=confidence,
            cites=cites,
            mode=mode,
            total=total,
            number=number,
            notes=notes,
            metadata=metadata,
        )
        return self.add(draft)

    def add_evidence(
        self,
        text: str,
        *,
        source: str | None = None,
        supports: str | None = None,
        contradicts: str | None = None,
        reliability: float = 1.0,
        branch: str = MAIN,
        final: bool = False,
        confidence: float | None = None,
        cites: Iterable[int] = (),
        mode: Mode | str | None = None,
        total: int | None = None,
        number: int | None = None,
        notes: Iterable[Note] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Thought:
        """Record an observation.

        Args:
            source: Where it comes from.
            supports: The id of a hypothesis that it speaks for.
            contradicts: The id of a hypothesis that it speaks against.
            reliability: How far the source can be trusted, from 0 to 1.
        """
        if supports is not None and supports == contradicts:
            raise invalid("contradicts", "another hypothesis than `supports`", contradicts)
        sides = ((supports, True), (contradicts, False))
        found = [Evidence(source, id, side, reliability) for id, side in sides if id is not None]
        notes = (*(found or [Evidence(source, reliability=reliability)]), *v.items("notes", notes))
        draft = Draft(
            text=text,
            kind=Kind.EVIDENCE,
            branch=branch,
            final=final,
            confidence=confidence,
            cites=cites,
            mode=mode,
            total=total,
            number=number,
            notes=notes,
            metadata=metadata,
        )
        return self.add(draft)

    def verify(
        self,
        hypothesis: str | None,
        text: str,
        *,
        verdict: Outcome | str,
        branch: str = MAIN,
        final: bool = False,
        confidence: float | None = None,
        cites: Iterable[int] = (),
        mode: Mode | str | None = None,
        total: int | None = None,
        number: int | None = None,
        notes: Iterable[Note] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Thought:
        """Record a test of a hypothesis.

        Args:
            hypothesis: Its id, as in `thought.hypothesis`. None is refused.
            verdict: One of supports, refutes and inconclusive.
        """
        notes = (
            Verdict(v.short_text("hypothesis", hypothesis), v.member("verdict", verdict, Outcome)),
            *v.items("notes", notes),
        )
        draft = Draft(
            text=text,
            kind=Kind.VERIFICATION,
            branch=branch,
            final=final,
            confidence=confidence,
            cites=cites,
            mode=mode,
            total=total,
            number=number,
            notes=notes,
            metadata=metadata,
        )
        return self.add(draft)

    def revise(
        self,
        target: int,
        text: str,
        *,
        branch: str | None = None,
        final: bool | None = None,
        confidence: float | None = None,
        cites: Iterable[int] = (),
        mode: Mode | str | None = None,
        total: int | None = None,
        number: int | None = None,
        notes: Iterable[Note] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Thought:
        """Replace a thought, with its links and notes.

        Args:
            target: The number of any version of the thought. The one that stands is replaced.
            branch: By default, the target's branch if that is open, and otherwise main.
            final: By default, true only if the target is the session's conclusion.
        """
        if target is None:
            raise invalid("target", "a thought's number", target)
        draft = Draft(
            text=text,
            kind=Kind.REVISION,
            revises=target,
            branch=branch,
            final=final,
            confidence=confidence,
            cites=cites,
            mode=mode,
            total=total,
            number=number,
            notes=notes,
            metadata=metadata,
        )
        return self.add(draft)

    def branch(
        self,
        name: str,
        text: str,
        *,
        origin: int | None = None,
        final: bool = False,
        confidence: float | None = None,
        cites: Iterable[int] = (),
        mode: Mode | str | None = None,
        total: int | None = None,
        number: int | None = None,
        notes: Iterable[Note] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Thought:
        """Open a branch, with its first thought.

        Args:
            name: A name that no branch has had.
            origin: The number of the thought that it leaves from. By default, the latest.
        """
        draft = Draft(
            text=text,
            kind=Kind.BRANCH,
            opens_branch=True,
            origin=origin,
            branch=v.short_text("branch", name),
            final=final,
            confidence=confidence,
            cites=cites,
            mode=mode,
            total=total,
            number=number,
            notes=notes,
            metadata=metadata,
        )
        return self.add(draft)

    def consolidate(
        self,
        text: str,
        *,
        keep: Iterable[str] = (),
        discard: Mapping[str, str] | None = None,
        branch: str = MAIN,
        final: bool = False,
        confidence: float | None = None,
        cites: Iterable[int] = (),
        mode: Mode | str | None = None,
        total: int | None = None,
        number: int | None = None,
        notes: Iterable[Note] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Thought:
        """Close branches for good.

        Args:
            keep: The names of the branches that are chosen.
            discard: The reason for dropping each other branch, by its name. The branches that
                grew from it go with it.
        """
        if discard is not None and not isinstance(discard, Mapping):
            raise invalid("discard", "a mapping of branch names to reasons", discard)
        closures = [Closure(name, True) for name in v.items("keep", keep)]
        for name, reason in (discard or {}).items():
            closures.append(Closure(name, False, v.text("The reason for a discard", reason)))
        if not closures:
            raise invalid("keep or discard", "at least one open branch", keep)
        notes = (*closures, *v.items("notes", notes))
        draft = Draft(
            text=text,
            kind=Kind.CONSOLIDATION,
            branch=branch,
            final=final,
            confidence=confidence,
            cites=cites,
            mode=mode,
            total=total,
            number=number,
            notes=notes,
            metadata=metadata,
        )
        return self.add(draft)

    def conclude(
        self,
        text: str,
        *,
        unresolved: bool = False,
        branch: str = MAIN,
        confidence: float | None = None,
        cites: Iterable[int] = (),
        mode: Mode | str | None = None,
        total: int | None = None,
        number: int | None = None,
        notes: Iterable[Note] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Thought:
        """Give the answer, and finish the session.

        Args:
            unresolved: The task could not be settled. Say in `text` what was ruled out, and
                list what is still unknown as `Gap` notes.
        """
        if v.flag("unresolved", unresolved):
            notes = (*v.items("notes", notes), Unresolved())
        draft = Draft(
            text=text,
            kind=Kind.CONCLUSION,
            branch=branch,
            final=True,
            confidence=confidence,
            cites=cites,
            mode=mode,
            total=total,
            number=number,
            notes=notes,
            metadata=metadata,
        )
        return self.add(draft)

    def add_review(
        self,
        judged: int,
        text: str,
        *,
        verdict: Opinion | str | None = None,
        reviewer: str | None = None,
        omitted: Iterable[str] = (),
        number: int | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Thought:
        """Record an independent review.

        Args:
            judged: The number of the last thought that the reviewer saw.
            verdict: One of agrees, disagrees and needs_more.
            reviewer: Who reviewed.
            omitted: What the reviewer was not shown.
        """
        notes = (Review(verdict, reviewer, omitted),)
        draft = Draft(
            text=text,
            kind=Kind.REVIEW,
            cites=(judged,),
            number=number,
            notes=notes,
            metadata=metadata,
        )
        return self.add(draft)

    @abstractmethod
    def add(self, draft: Draft) -> Thought:
        """Add the thought that a draft asks for."""
