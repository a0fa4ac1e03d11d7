"""The Session: a frozen header and an append-only list of thoughts."""

import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from threading import RLock
from types import MappingProxyType
from typing import Any, NoReturn, Protocol, Self

import attrs
from typing_extensions import override

from thoughtline.confidence import Aggregator, recent
from thoughtline.core import doubt, rules
from thoughtline.core.errors import StoreError, invalid
from thoughtline.core.header import Brief, Header, Parent, as_brief, random_id
from thoughtline.core.limits import Limits
from thoughtline.core.listeners import Listener, checked_listener, tell
from thoughtline.core.metadata import Metadata
from thoughtline.core.notes import Check, Gap, Proposal, Risk, Task
from thoughtline.core.rules import Draft
from thoughtline.core.state import State
from thoughtline.core.values import MAIN, Branch, Hypothesis, Kind, N, Thought, clip
from thoughtline.core.verbs import Verbs

Clock = Callable[[], float]
Ids = Callable[[], str]
Compose = Callable[[Iterable[Thought]], Thought]

DEFAULT_LIMITS = Limits()
UNSTATED_CONFIDENCE = 0.7
MOST_NAMED = 12


class Journal(Protocol):
    """How a session reaches the store that keeps it."""

    def read(self, after: int) -> Iterable[Thought]:
        """The stored thoughts numbered above `after`, in order."""

    def append(self, after: int, compose: Compose) -> Thought:
        """Store and return `compose(self.read(after))`, with no other writer in between."""


@attrs.define(kw_only=True, weakref_slot=False)
class Progress:
    """A session's running facts at one moment, taken without a scan. Each list has at most 12.

    Attributes:
        finished: Whether the last thought, reviews aside, is final.
        thoughts_left: How many more thoughts fit, besides a final one.
        average_confidence: The mean over the live thoughts, counting an unstated one as 0.7.
        stale: Thoughts that cite a replaced version, each with that version and its successor.
        untested: The ids of the live hypotheses that have no verdict either way.
        tested: Whether any hypothesis has such a verdict, from later than its proposal.
        open_branches: The names of the open branches.
        open_count: How many branches are open.
        branch_count: How many branches there have been.
    """

    finished: bool
    thoughts_left: int
    average_confidence: float
    stale: list[tuple[Thought, Thought, Thought]]
    untested: list[str]
    tested: bool
    open_branches: list[str]
    open_count: int
    branch_count: int


class Session(Verbs):
    """A record of reasoning that refuses any thought which would break its rules.

    Threads can share one: each verb and each query is atomic.

    Args:
        task: What it is about, as text or a `Brief`. The audit's gates bind only with one.
        limits: How many thoughts, branches and revisions it takes.
        metadata: Your own JSON values.
        conversation: The chat that it belongs to.
        on_thought: A plain or async function that hears each thought added through this object.
        clock: Gives the time, in seconds since 1970.
        ids: Gives the session's id.

    Raises:
        InputError: An argument has the wrong type, or is out of range.
    """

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
            id=ids(),
            created=clock(),
            limits=DEFAULT_LIMITS if limits is None else limits,
            brief=as_brief(task),
            conversation=conversation,
            metadata=metadata,
        )
        self._begin(header, clock)
        self.on_thought = checked_listener("on_thought", on_thought)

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

        Args:
            header: Its header.
            thoughts: Its thoughts, in order.
            clock: Gives the time of later thoughts.
            journal: Where later thoughts are written, for a stored session.
            keep: Stores its forks and successors, and returns the stored copy.

        Raises:
            ReasoningError: A thought breaks a rule or a limit.
        """
        if not isinstance(header, Header):
            raise invalid("header", "a Header", header)
        session = cls.__new__(cls)
        session._begin(header, clock)
        session._journal, session._keep = journal, keep
        for thought in thoughts:
            session._admit(thought)
        return session

    # Writing

    @override
    def add(self, draft: Draft) -> Thought:
        """Add the thought that a draft asks for. Every verb and every tool comes through here.

        Raises:
            ReasoningError: As for `think`.
        """
        now = self._clock() if draft.time is None else draft.time
        with self._lock:
            if self._journal is None:
                thought = rules.complete(self._state, draft, now)
                self._admit(thought)
            else:
                thought = self._journal.append(self.count, partial(self._try_out, draft, now))
                self.catch_up([thought])
        if self.on_thought is not None:
            tell(self.on_thought, thought)
        return thought

    def _admit(self, thought: Thought) -> None:
        """The one way by which a thought gets in, be it new, loaded or another writer's."""
        rules.check(self._state, thought)
        self._state.apply(thought)

    def _try_out(self, draft: Draft, now: float, missed: Iterable[Thought]) -> Thought:
        """The thought to store, after those that other writers have stored meanwhile."""
        self.catch_up(missed)
        thought = rules.complete(self._state, draft, now)
        rules.check(self._state, thought)
        return thought

    def catch_up(self, thoughts: Iterable[Thought]) -> None:
        """Take in thoughts that are already stored, passing over those that it has. For stores.

        Raises:
            ReasoningError: A thought breaks a rule or a limit.
        """
        with self._lock:
            for thought in thoughts:
                if thought.number > self.count:
                    self._admit(thought)

    def refresh(self) -> Self:
        """Read what other writers have added to a stored session, and return this one.

        Raises:
            StoreError: The store can't be read, or no longer has the session.
        """
        with self._lock:
            if self._journal:
                self.catch_up(self._journal.read(self.count))
        return self

    # The header

    @property
    def header(self) -> Header:
        """Everything that was fixed before the first thought."""
        return self._state.header

    @property
    def id(self) -> str:
        """The session's id."""
        return self._state.header.id

    @property
    def handle(self) -> str:
        """The short name by which a model knows the session."""
        return handle_of(self._state.header.id)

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

    # Thoughts

    @property
    def count(self) -> int:
        """How many thoughts it holds."""
        return len(self._state.thoughts)

    @property
    def step_count(self) -> int:
        """How many thoughts it holds, reviews aside."""
        with self._lock:
            return len(self._state.thoughts) - self._state.review_count

    @property
    def thoughts_left(self) -> int:
        """How many more thoughts fit. At 0 a final one still does, which makes this -1."""
        return self._state.capacity - len(self._state.thoughts)

    @property
    def estimate(self) -> int:
        """The expected number of thoughts, never below the count."""
        return max(self._state.total, self.count)

    @property
    def next_label(self) -> int:
        """One more than the last label that was given or, with none, the next number."""
        return (self._state.label or len(self._state.thoughts)) + 1

    @property
    def finished(self) -> bool:
        """Whether the last thought, reviews aside, is final."""
        last = self._state.last
        return last is not None and last.final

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

    def thought(self, number: int) -> Thought:
        """The thought with this number.

        Raises:
            RuleError: There is none. The same goes for every query that takes a number.
        """
        return self._state.thoughts[rules.existing(self._state, "number", number) - 1]

    def find(self, label: int, branch: str = MAIN) -> Thought | None:
        """The latest thought known by `label`: on `branch`, else on main, else anywhere."""
        with self._lock:
            return self._optional(self._state.find(label, branch))

    def review_of(self, number: int) -> Thought | None:
        """The latest review that judged this thought."""
        with self._lock:
            return self._optional(self._state.reviews.get(self.thought(number).number))

    def versions(self, number: int) -> tuple[Thought, ...]:
        """Every version of a thought, oldest first."""
        with self._lock:
            chain = self._state.versions.get(self.thought(number).number, (number,))
            return tuple(map(self.thought, chain))

    def standing_version(self, number: int) -> Thought:
        """The version of a thought that a revision of it would replace."""
        with self._lock:
            return self.thought(self._state.standing_version(self.thought(number).number))

    def path(self, number: int) -> tuple[Thought, ...]:
        """The thoughts that lead to this one: along its branch, from where that left its parent."""
        branch, bound = self.thought(number).branch, number
        found = []
        for thought in reversed(self._state.thoughts[:number]):
            if thought.number == bound:
                branch = thought.branch
            elif thought.number > bound or thought.branch != branch or thought.kind is Kind.REVIEW:
                continue
            found.append(thought)
            bound = thought.origin or bound
        return tuple(reversed(found))

    def _optional(self, number: int | None) -> Thought | None:
        return self._state.thoughts[number - 1] if number else None

    # Branches and hypotheses

    @property
    def branches(self) -> Mapping[str, Branch]:
        """The branches besides main, by name."""
        with self._lock:
            return MappingProxyType(self._state.branches.copy())

    @property
    def branch_names(self) -> list[str]:
        """The names of the branches besides main, oldest first."""
        return [*self._state.branches]

    def branch_named(self, name: str) -> Branch | None:
        """The branch with this name, if there is one."""
        return self._state.branches.get(name)

    @property
    def hypotheses(self) -> Mapping[str, Hypothesis]:
        """The hypotheses, by id."""
        with self._lock:
            return MappingProxyType({id: case.freeze() for id, case in self._state.cases.items()})

    @property
    def hypothesis_ids(self) -> list[str]:
        """The ids of the hypotheses, oldest first."""
        return [*self._state.cases]

    def hypothesis(self, id: str | None = None) -> Hypothesis | None:
        """The hypothesis with this id or, with no id, the latest one. None if there is none."""
        with self._lock:
            cases = self._state.cases
            case = next(reversed(cases.values()), None) if id is None else cases.get(id)
            return case.freeze() if case else None

    def id_for(self, proposal: Proposal, text: str, revises: int | None = None) -> str:
        """The id that a proposal would get: that of the hypothesis it restates, or the next.

        Args:
            proposal: The note.
            text: The text of its thought.
            revises: The number of the version that its thought replaces.
        """
        with self._lock:
            return self._state.id_for(proposal, text, revises)

    # What stands

    def live(self) -> tuple[Thought, ...]:
        """The reasoning that stands: no reviews, and nothing revised or discarded."""
        with self._lock:
            return self._state.live()

    def retired_by(self, number: int) -> Thought | None:
        """The revision or consolidation that ended this thought, or None while it is live."""
        with self._lock:
            return self._optional(self._state.retired.get(self.thought(number).number))

    def revised_by(self, number: int) -> Thought | None:
        """The revision that replaced this thought, unless a discard has undone that."""
        with self._lock:
            return self._optional(self._state.revised.get(self.thought(number).number))

    def discarded_by(self, number: int) -> Thought | None:
        """The consolidation that discarded this thought's branch."""
        with self._lock:
            return self._optional(self._state.discarded.get(self.thought(number).number))

    def stale(self) -> tuple[Thought, ...]:
        """Live thoughts that cite a version which has since been replaced."""
        with self._lock:
            return tuple(map(self.thought, sorted(self._state.stale)))

    def in_doubt(self) -> tuple[Thought, ...]:
        """Live thoughts that rest on something revised, refuted or discarded, however indirectly.

        A thought that cites both a doubtful one and what ended its premise has weighed the
        change. It is not in doubt, and nor is whatever rests on it.
        """
        with self._lock:
            numbers = doubt.Doubts(self._state).thoughts()
            return tuple(self.thought(n) for n in numbers if n not in self._state.retired)

    def doubts(self, *numbers: int) -> list[doubt.Doubt]:
        """Why these thoughts, taken together, are in doubt. It is empty if they are not."""
        with self._lock:
            return doubt.Doubts(self._state).about(self.thought(n).number for n in numbers)

    def ending_of(self, number: int) -> doubt.Doubt | None:
        """The doubt that citing this thought would raise, if any."""
        with self._lock:
            return doubt.ending_of(self._state, self.thought(number).number)

    def cited_by(self, number: int) -> tuple[int, ...]:
        """The numbers that a thought cites, with those that a conclusion names in its text."""
        with self._lock:
            return tuple(doubt.cited_by(self._state, self.thought(number)))

    def undercut(self) -> tuple[list[Thought], list[str]]:
        """What the last thought undid: thoughts now in doubt, and hypotheses untested again.

        It is among them if it cites something ended, and not what ended that. Each list has at
        most 12, and hypotheses are given by id.
        """
        with self._lock:
            state = self._state
            if state.undercut is None or state.last is not state.thoughts[-1]:
                return [], []
            by, ended, ids = state.undercut
            if by != self.count:
                ended, ids = [], []
            in_doubt = sorted(islice(doubt.newly_in_doubt(state, ended), MOST_NAMED))
            reopened = [id for id in dict.fromkeys(ids) if id in state.untested]
            return [*map(self.thought, in_doubt)], reopened[:MOST_NAMED]

    def notes(self, kind: type[N]) -> list[N]:
        """The live thoughts' notes of one class, oldest first, repeats included."""
        return [note for thought in self.live() for note in thought.notes if isinstance(note, kind)]

    def standing(self, kind: type[N]) -> list[tuple[int, N]]:
        """The notes of one class that count now, each with its thought's number.

        A later note on the same item replaces an earlier one. Evidence, verdicts and quotes
        outlive a discarded branch. A note that was carried over has the number 0.
        """
        with self._lock:
            return self._state.notes.of(kind)

    def gaps(self) -> tuple[str, ...]:
        """What is still unknown, including gaps carried over from an earlier session."""
        return tuple(gap.text for _, gap in self.standing(Gap) if not gap.closed)

    def standing_on(self, note: N) -> tuple[int, N] | None:
        """The note that counts now on the same item as this one, with its thought's number."""
        with self._lock:
            return self._state.notes.on(note)

    def failed_checks(self) -> list[tuple[int, Check]]:
        """Up to 12 of the failed checks that stand, each with its thought's number."""
        with self._lock:
            return [*islice(self._state.notes.failed_checks(), MOST_NAMED)]

    def unanswered(self, most: int | None = None) -> list[Thought]:
        """The live questions that no live thought cites, or only the latest `most` of them."""
        with self._lock:
            return [*map(self.thought, sorted(islice(reversed(self._state.unanswered), most)))]

    def last_quoting(self) -> list[Thought]:
        """The latest 12 thoughts whose quotes stand, newest first."""
        with self._lock:
            return [*islice(reversed(self._state.quoting.values()), MOST_NAMED)]

    def progress(self) -> Progress:
        """The running facts that a reply needs. Its cost does not grow with the session."""
        with self._lock:
            state = self._state
            return Progress(
                finished=self.finished,
                thoughts_left=state.capacity - len(state.thoughts),
                average_confidence=self.average_confidence,
                stale=[
                    (self.thought(citer), self.thought(old), self.standing_version(old))
                    for citer, old in islice(state.stale.items(), MOST_NAMED)
                ],
                untested=[*islice(state.untested, MOST_NAMED)],
                tested=bool(state.tested),
                open_branches=[*islice(state.open, MOST_NAMED)],
                open_count=len(state.open),
                branch_count=len(state.branches),
            )

    @property
    def average_confidence(self) -> float:
        """The mean over the live thoughts to two places, counting an unstated one as 0.7."""
        with self._lock:
            state = self._state
            if not state.stated:
                return UNSTATED_CONFIDENCE
            live = len(state.thoughts) - len(state.retired) - state.review_count
            unstated = (live - state.stated) * UNSTATED_CONFIDENCE
            return round(abs(state.stated_sum + unstated) / live, 2)

    def confidence(self, aggregator: Aggregator = recent) -> float | None:
        """One score from the live thoughts' stated confidences, or None if there are none."""
        scores = [t.confidence for t in self.live() if t.confidence is not None]
        return aggregator(scores) if scores else None

    # Other sessions

    def carry_on(self, failure: str | None = None, *, ids: Ids = random_id) -> "Session":
        """Start a linked session, in the same store, with the same brief and no thoughts.

        It carries over the open hypotheses, the gaps, the failed checks, the risks and the tasks.

        Args:
            failure: What went wrong, when planning again.
            ids: Gives the new session's id.

        Raises:
            StoreError: The session is stored, and its successor can't be.
        """
        brief = self.brief
        if failure is not None:
            brief = attrs.evolve(brief or Brief(self.title or failure), failure_context=failure)
        header = attrs.evolve(
            self.header, id=ids(), created=self._clock(), brief=brief, parent=self.as_parent()
        )
        return self._descendant(header, ())

    def fork(self, at: int | None = None, *, ids: Ids = random_id) -> "Session":
        """Start a linked session, in the same store, that shares this one's first thoughts.

        Args:
            at: How many thoughts it shares. By default, all of them.
            ids: Gives the new session's id.

        Raises:
            RuleError: The session has fewer thoughts than that.
            StoreError: The session is stored, and its fork can't be.
        """
        thoughts = self.thoughts
        if at is not None:
            thoughts = () if type(at) is int and at == 0 else thoughts[: self.thought(at).number]
        # The shared thoughts may speak of what this session itself had carried over.
        inherited = self.header.parent or Parent(self.id)
        parent = attrs.evolve(inherited, id=self.id, forked_at=len(thoughts))
        header = attrs.evolve(self.header, id=ids(), created=self._clock(), parent=parent)
        return self._descendant(header, thoughts)

    def snapshot(self, count: int | None = None) -> "Session":
        """An unstored copy of the session as it is now, or as it was at `count` thoughts."""
        return Session.restore(self.header, self._state.thoughts[:count], clock=self._clock)

    def as_parent(self) -> Parent:
        """What a session that carries on from this one takes over."""
        with self._lock:
            state = self._state
            failed = [check for _, check in self.standing(Check) if not check.passed]
            risks = [risk for _, risk in self.standing(Risk)]
            return Parent(
                id=self.id,
                hypotheses={
                    id: c.statement for id, c in state.cases.items() if id in state.untested
                },
                gaps=self.gaps(),
                notes=[*failed, *risks, *(task for _, task in self.standing(Task))],
            )

    def _descendant(self, header: Header, thoughts: Iterable[Thought]) -> "Session":
        session = Session.restore(header, thoughts, clock=self._clock)
        if self._keep:
            session = self._keep(session)
        session.on_thought = self.on_thought
        return session

    @override
    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Session):
            return NotImplemented
        return self.header == other.header and self._state.thoughts == other._state.thoughts

    @override
    def __hash__(self) -> int:
        return hash(self.id)

    @override
    def __reduce__(self) -> tuple[Any, ...]:
        return _copy, (self.header, self.thoughts, bool(self._keep or self._journal))

    def __deepcopy__(self, memo: object) -> "Session":
        return _copy(self.header, self.thoughts, bool(self._keep or self._journal), self._clock)

    @override
    def __repr__(self) -> str:
        status = "finished" if self.finished else "open"
        return f"<Session {self.id[:8]} {status}, {self.count} thoughts: {clip(self.title)!r}>"

    def _repr_html_(self) -> str:
        from thoughtline.views import to_notebook

        return to_notebook(self)


def handle_of(session_id: str) -> str:
    """It is a hash because users' ids may share a prefix."""
    return f"{zlib.crc32(session_id.encode()):08x}"


class _ReadOnly:
    """The journal of a copy of a stored session, where a write would be silently unsaved."""

    def __init__(self, id: str) -> None:
        self._id = id

    def refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise StoreError(
            "read_only",
            "This is a copy of a stored session, so it is read-only.",
            f"To write, reopen it with store.open({self._id!r}).",
        )

    read = append = refuse


def _copy(
    header: Header, thoughts: Iterable[Thought], stored: bool, clock: Clock = time.time
) -> Session:
    if not stored:
        return Session.restore(header, thoughts, clock=clock)
    journal = _ReadOnly(header.id)
    return Session.restore(header, thoughts, journal=journal, keep=journal.refuse)
