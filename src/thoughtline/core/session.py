"""The Session: a frozen header and an append-only list of thoughts."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from threading import RLock
from types import MappingProxyType
from typing import Any, Self

import attrs

from thoughtline.confidence import Aggregator, recent
from thoughtline.core import rules
from thoughtline.core import validation as v
from thoughtline.core.errors import invalid
from thoughtline.core.header import Brief, Header, Parent, as_brief, random_id
from thoughtline.core.journal import Detached, Journal
from thoughtline.core.limits import Limits
from thoughtline.core.metadata import Metadata, freeze
from thoughtline.core.notes import Gap, Note
from thoughtline.core.state import State
from thoughtline.core.values import (
    MAIN,
    REVIEW,
    Branch,
    Hypothesis,
    Kind,
    Mode,
    N,
    Thought,
    clip,
    same,
)
from thoughtline.core.verbs import Verbs

Clock = Callable[[], float]
Ids = Callable[[], str]
Listener = Callable[[Thought], object]

DEFAULT_LIMITS = Limits()
_BRANCH = Kind.BRANCH


class Session(Verbs):
    """A record of reasoning that refuses any thought which would break its rules."""

    __slots__ = ("__weakref__", "_clock", "_journal", "_keep", "_lock", "_state", "on_thought")

    def __init__(
        self,
        task: str | Brief | None = None,
        *,
        limits: Limits | None = None,
        metadata: Mapping[str, Any] | None = None,
        conversation: str | None = None,
        on_thought: Listener | None = None,
        clock: Clock = time.time,
        ids: Ids = random_id,
    ) -> None:
        header = Header(
            ids(),
            clock(),
            DEFAULT_LIMITS if limits is None else limits,
            as_brief(task),
            conversation,
            metadata=freeze(metadata),
        )
        self._begin(header, clock)
        self.on_thought = checked_listener(on_thought)

    def _begin(self, header: Header, clock: Clock) -> None:
        self._state = State(header)
        self._clock = clock
        self._lock = RLock()
        self._journal: Journal | None = None
        self._keep: Callable[[Session], Session] | None = None
        self.on_thought = None

    @classmethod
    def restore(
        cls,
        header: Header,
        thoughts: Iterable[Thought] = (),
        *,
        clock: Clock = time.time,
        journal: Journal | None = None,
        keep: "Callable[[Session], Session] | None" = None,
    ) -> Self:
        """Rebuild a session, checking each thought as if it were new.

        A store passes the `journal` to write through, and as `keep` its own `add`.
        """
        session = cls.__new__(cls)
        session._begin(header, clock)
        session._journal, session._keep = journal, keep
        state = session._state
        for thought in thoughts:
            rules.check(state, thought)
            state.apply(thought)
        return session

    @property
    def header(self) -> Header:
        """Everything that was fixed before the first thought."""
        return self._state.header

    @property
    def id(self) -> str:
        """The session's id."""
        return self._state.header.id

    @property
    def brief(self) -> Brief | None:
        """The task and its terms, if one was given."""
        return self._state.header.brief

    @property
    def limits(self) -> Limits:
        """The limits that it enforces."""
        return self._state.header.limits

    @property
    def metadata(self) -> Metadata:
        """Your own fields on the session."""
        return self._state.header.metadata

    @property
    def title(self) -> str:
        """The task or, with none, the first thought."""
        thoughts = self._state.thoughts
        return self.brief.task if self.brief else thoughts[0].text if thoughts else ""

    @property
    def count(self) -> int:
        """How many thoughts it holds."""
        return len(self._state.thoughts)

    @property
    def estimate(self) -> int:
        """The expected number of thoughts, never below the count."""
        return max(self._state.total, self.count)

    @property
    def finished(self) -> bool:
        """Whether the last thought, reviews aside, is final."""
        return self._state.finished

    @property
    def last(self) -> Thought | None:
        """The last thought, reviews aside."""
        return self._state.last

    @property
    def conclusion(self) -> Thought | None:
        """The final thought, while the session is finished."""
        last = self._state.last
        return last if last and last.final else None

    @property
    def review(self) -> Thought | None:
        """The review of the last thought, if it has one."""
        last = self._state.last
        return self.review_of(last.number) if last else None

    @property
    def thoughts(self) -> tuple[Thought, ...]:
        """Every thought, in order."""
        return tuple(self._state.thoughts)

    @property
    def branches(self) -> Mapping[str, Branch]:
        """The branches besides main, by name."""
        with self._lock:
            return MappingProxyType(dict(self._state.branches))

    @property
    def hypotheses(self) -> Mapping[str, Hypothesis]:
        """The hypotheses, by id."""
        with self._lock:
            return MappingProxyType({id: case.freeze() for id, case in self._state.cases.items()})

    def thought(self, number: int) -> Thought:
        """The thought with this number."""
        return rules.existing(self._state, "number", number)

    def review_of(self, number: int) -> Thought | None:
        """The latest review that judged this thought."""
        with self._lock:
            found = self._state.reviews.get(self.thought(number).number)
            return self.thought(found) if found else None

    def live(self) -> tuple[Thought, ...]:
        """The reasoning that stands: no reviews, and nothing revised or discarded."""
        with self._lock:
            return self._state.live()

    def retired_by(self, number: int) -> Thought | None:
        """The revision or consolidation that ended this thought, or None while it is live."""
        found = self._state.retired.get(self.thought(number).number)
        return self.thought(found) if found else None

    def stale(self) -> tuple[Thought, ...]:
        """Live thoughts that cite a version which has since been replaced."""
        with self._lock:
            return tuple(map(self.thought, sorted(self._state.stale)))

    def versions(self, number: int) -> tuple[Thought, ...]:
        """Every version of a thought, oldest first."""
        with self._lock:
            chain = self._state.versions.get(self.thought(number).number, (number,))
            return tuple(map(self.thought, chain))

    def path(self, number: int) -> tuple[Thought, ...]:
        """The thoughts that lead to this one: along its branch, from where that left its parent."""
        with self._lock:
            branch, bound = self.thought(number).branch, number
            found = []
            for thought in reversed(self._state.thoughts[:number]):
                if thought.number == bound:
                    branch = thought.branch
                elif thought.number > bound or thought.branch != branch or thought.kind is REVIEW:
                    continue
                found.append(thought)
                bound = thought.origin or bound
            return tuple(reversed(found))

    def notes(self, kind: type[N]) -> list[N]:
        """The live thoughts' notes of one class, oldest first."""
        return [note for thought in self.live() for note in thought.notes if isinstance(note, kind)]

    def gaps(self) -> tuple[str, ...]:
        """What is still unknown, including gaps carried over from an earlier session."""
        parent = self.header.parent
        found = {same(text): text for text in parent.gaps} if parent else {}
        for gap in self.notes(Gap):
            if gap.closed:
                found.pop(same(gap.text), None)
            else:
                found.setdefault(same(gap.text), gap.text)
        return tuple(found.values())

    def confidence(self, aggregator: Aggregator = recent) -> float | None:
        """One score from the live thoughts' stated confidences, or None if there are none."""
        scores = [t.confidence for t in self.live() if t.confidence is not None]
        return aggregator(scores) if scores else None

    def carry_on(self, failure: str | None = None, *, ids: Ids = random_id) -> "Session":
        """Start a linked session with this one's brief, open hypotheses and gaps.

        Pass `failure` to plan again after something went wrong. A stored session's successor
        goes in the same store.
        """
        brief = self.brief
        if failure is not None:
            brief = attrs.evolve(brief or Brief(self.title or failure), failure_context=failure)
        header = attrs.evolve(
            self.header, id=ids(), created=self._clock(), brief=brief, parent=self._as_parent()
        )
        successor = Session.restore(header, clock=self._clock)
        if self._keep:
            successor = self._keep(successor)
        successor.on_thought = self.on_thought
        return successor

    def refresh(self) -> Self:
        """Read what other writers have added to a stored session."""
        with self._lock:
            if self._journal:
                self._catch_up(self._journal.read(self.count))
        return self

    def snapshot(self, count: int | None = None) -> "Session":
        """An unstored copy of the session as it is now, or as it was at `count` thoughts."""
        return Session.restore(self.header, self._state.thoughts[:count], clock=self._clock)

    def _as_parent(self) -> Parent:
        with self._lock:
            unsettled = self._state.unsettled
            statements = {id: c.statement for id, c in self._state.cases.items() if id in unsettled}
            return Parent(self.id, statements, self.gaps())

    def _add(self, *wish: Any) -> Thought:
        with self._lock:
            if self._journal is None:
                thought = self._compose(*wish)
            else:
                # The store may compose twice, and an iterator can be read only once.
                wish = tuple(v.items("A list", x) if isinstance(x, Iterator) else x for x in wish)
                thought = self._journal.append(self.count, partial(self._compose_after, wish))
            self._state.apply(thought)
        if self.on_thought is not None:
            tell(self.on_thought, thought)
        return thought

    def _compose_after(self, wish: tuple[Any, ...], missed: Iterable[Thought]) -> Thought:
        self._catch_up(missed)
        return self._compose(*wish)

    def _compose(
        self,
        text: str,
        kind: Kind,
        branch: str | None,
        final: bool | None,
        confidence: float | None,
        cites: Iterable[int],
        mode: Mode | str | None,
        total: int | None,
        number: int | None,
        notes: Iterable[Note],
        metadata: Mapping[str, Any] | None,
        label: int | None = None,
        origin: int | None = None,
        revises: int | None = None,
    ) -> Thought:
        state = self._state
        if number is not None:
            rules.check_number(state, number)
        if kind is _BRANCH:
            rules.require_unused(state, branch)
            if origin is None and state.last:
                origin = state.last.number
        elif branch != MAIN and branch is not None:
            rules.require_open(state, branch)
        thought = rules.draft(
            state, self._clock(), text, kind, branch, origin, revises, cites, confidence, mode,
            total, final, label, notes, metadata,
        )  # fmt: skip
        rules.check(state, thought)
        return thought

    def _catch_up(self, thoughts: Iterable[Thought]) -> None:
        state = self._state
        for thought in thoughts:
            if thought.number > len(state.thoughts):
                rules.check(state, thought)
                state.apply(thought)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Session):
            return NotImplemented
        return self.header == other.header and self._state.thoughts == other._state.thoughts

    def __hash__(self) -> int:
        return hash(self.id)

    def __reduce__(self) -> tuple[Any, ...]:
        return _copy, (self.header, self.thoughts, bool(self._keep or self._journal))

    def __deepcopy__(self, memo: object) -> "Session":
        return _copy(self.header, self.thoughts, bool(self._keep or self._journal), self._clock)

    def __repr__(self) -> str:
        status = "finished" if self.finished else "open"
        return f"<Session {self.id[:8]} {status}, {self.count} thoughts: {clip(self.title)!r}>"

    def _repr_html_(self) -> str:
        from thoughtline.views import to_notebook

        return to_notebook(self)


def _copy(
    header: Header, thoughts: Iterable[Thought], stored: bool, clock: Clock = time.time
) -> Session:
    if not stored:
        return Session.restore(header, thoughts, clock=clock)
    journal = Detached(
        "read_only",
        "This is a copy of a stored session, so it is read-only.",
        f"To write, reopen it with store.open({header.id!r}).",
    )
    return Session.restore(header, thoughts, journal=journal, keep=journal.refuse)


def checked_listener(listener: Listener | None) -> Listener | None:
    if listener is not None and not callable(listener):
        raise invalid("on_thought", "a function of one thought", listener)
    return listener


def tell(listener: Listener, thought: Thought) -> None:
    """Call a listener. The thought is already recorded, so its failure is only logged."""
    try:
        listener(thought)
    except Exception:
        import logging  # Slow to import, and rarely needed.

        logging.getLogger("thoughtline").exception(
            "A listener failed on thought %d", thought.number
        )
