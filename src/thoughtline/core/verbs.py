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
    Verdict,
)
from thoughtline.core.values import MAIN, REGULAR, REVIEW, Kind, Mode, Thought

_UNLINKED = (REGULAR, Kind.QUESTION, Kind.EVIDENCE, Kind.VERIFICATION, Kind.CONCLUSION)


class Verbs(ABC):
    """The writing half of `Session`. A verb returns its thought, or raises and changes nothing."""

    __slots__ = ()

    def think(
        self,
        text: str,
        *,
        kind: Kind | str = REGULAR,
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
        """Add a step. `total` moves the estimate; `number`, if given, must be the next one."""
        if kind is not REGULAR:
            kind = v.member("kind", kind, Kind)
            if kind not in _UNLINKED:
                expected = f"one of {', '.join(_UNLINKED)} (the others have their own verbs)"
                raise invalid("kind", expected, kind.value)
        return self._add(
            text, kind, branch, final, confidence, cites, mode, total, number, notes, metadata,
            label,
        )  # fmt: skip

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
        """Propose a hypothesis. Its id is the thought's `hypothesis`."""
        notes = (Proposal(statement, replaces), *v.items("notes", notes))
        return self._add(
            text, Kind.HYPOTHESIS, branch, final, confidence, cites, mode, total, number, notes,
            metadata,
        )  # fmt: skip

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
        """Record an observation, and the ids of the hypotheses that it speaks for or against."""
        if supports is not None and supports == contradicts:
            raise invalid("contradicts", "another hypothesis than `supports`", contradicts)
        sides = ((supports, True), (contradicts, False))
        found = [Evidence(source, id, side, reliability) for id, side in sides if id is not None]
        notes = (*(found or [Evidence(source, reliability=reliability)]), *v.items("notes", notes))
        return self._add(
            text, Kind.EVIDENCE, branch, final, confidence, cites, mode, total, number, notes,
            metadata,
        )  # fmt: skip

    def verify(
        self,
        hypothesis: str,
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
        """Record a test of a hypothesis: it `supports` or `refutes` it, or is `inconclusive`."""
        notes = (
            Verdict(hypothesis, v.member("verdict", verdict, Outcome)),
            *v.items("notes", notes),
        )
        return self._add(
            text, Kind.VERIFICATION, branch, final, confidence, cites, mode, total, number, notes,
            metadata,
        )  # fmt: skip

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
        """Replace the latest version of thought `target`, with its links and notes.

        The revision goes on the target's branch. Revising the standing conclusion is final too.
        """
        if target is None:
            raise invalid("target", "a thought's number", target)
        return self._add(
            text, Kind.REVISION, branch, final, confidence, cites, mode, total, number, notes,
            metadata, None, None, target,
        )  # fmt: skip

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
        """Open a branch from thought `origin`, by default the latest."""
        return self._add(
            text, Kind.BRANCH, name, final, confidence, cites, mode, total, number, notes, metadata,
            None, origin,
        )  # fmt: skip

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
        """Close branches for good. `discard` maps each dropped branch to the reason."""
        if discard is not None and not isinstance(discard, Mapping):
            raise invalid("discard", "a mapping of branch names to reasons", discard)
        closures = [Closure(name, True) for name in v.items("keep", keep)]
        for name, reason in (discard or {}).items():
            closures.append(Closure(name, False, v.text("The reason for a discard", reason)))
        if not closures:
            raise invalid("keep or discard", "at least one open branch", keep)
        notes = (*closures, *v.items("notes", notes))
        return self._add(
            text, Kind.CONSOLIDATION, branch, final, confidence, cites, mode, total, number, notes,
            metadata,
        )  # fmt: skip

    def conclude(
        self,
        text: str,
        *,
        branch: str = MAIN,
        confidence: float | None = None,
        cites: Iterable[int] = (),
        mode: Mode | str | None = None,
        total: int | None = None,
        number: int | None = None,
        notes: Iterable[Note] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Thought:
        """Give the answer, and finish the session."""
        return self._add(
            text, Kind.CONCLUSION, branch, True, confidence, cites, mode, total, number, notes,
            metadata,
        )  # fmt: skip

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
        """Record an independent review of the session up to thought `judged`."""
        notes = (Review(verdict, reviewer, omitted),)
        return self._add(
            text, REVIEW, MAIN, False, None, (judged,), None, None, number, notes, metadata
        )  # fmt: skip

    @abstractmethod
    def _add(self, *wish: Any) -> Thought:
        """Record a thought. The arguments are those of `Session._compose`."""
