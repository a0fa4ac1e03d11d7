"""The `recall` tool: a model reads its own reasoning back, in its own labels, within a budget."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, ClassVar

import attrs
from typing_extensions import override

from thoughtline.core.errors import invalid, preview
from thoughtline.core.header import Ability
from thoughtline.core.notes import Check, Finding, Image, Quote, Repair
from thoughtline.core.session import Session, handle_of
from thoughtline.core.values import MAIN, BranchStatus, HypothesisStatus, Thought, clip
from thoughtline.planning import Handoff, handoff, outstanding
from thoughtline.planning.wording import (
    Tag,
    hypothesis_status,
    links_of,
    quote_with_source,
    risk_line,
    spell,
    task_line,
)
from thoughtline.stores import Store, Turn
from thoughtline.stores.turn import WINDOW
from thoughtline.tools.base import BaseTool, Caller, Reply, ReplyListener
from thoughtline.tools.fitting import LONGEST_REPLY, SHORTEST_CUT, abridge, fit, fit_text, size
from thoughtline.tools.parameters import Name, Reference, param
from thoughtline.tools.routing import IDLE_SECONDS, by_handle

_LEAST_BUDGET = 500
_MOST_IN_FULL = 20
_LONGER_CUT = 800
_ONE_LINE_EACH = ("task", "answer", "next_action")
_TOPICS = ("kind", "branch", "revises", "agent")
_AGES = ((86_400, "days"), (3_600, "hours"), (60, "minutes"))


@attrs.define
class RecallCall:
    session: Name | None = param(
        "A session's handle. Default: the one last written to.", default=None
    )
    thoughts: tuple[Reference, ...] = param("Step numbers to read in full.", default=())


class Recall(BaseTool[RecallCall]):
    """Reads the sessions that other tools recorded, within one conversation.

    Args:
        store: The store that those tools write to.
        budget: The most characters in a digest's JSON.
        on_reply: A plain or async function that hears every reply.

    Raises:
        InputError: The budget is under 500, or an argument has the wrong type.
    """

    name = "recall"
    description = (
        "Read back the steps you recorded in this conversation. Use it when earlier steps are no "
        "longer in view, or to find the number of a step before you revise it or branch from it. "
        "Do not use it for steps that you can still see. With no arguments you get a digest: the "
        "task, the answer so far, what is outstanding, dead ends, quotes and the steps that stand."
    )
    parameters = RecallCall
    idempotent: ClassVar[bool] = True
    output: ClassVar[Mapping[str, str]] = {
        **dict.fromkeys(("session", "last_written", "support", *_ONE_LINE_EACH), "string"),
        **dict.fromkeys(("brief", "failed_checks", "outstanding", "dead_ends", "tasks"), "array"),
        **dict.fromkeys(("risks", "gaps", "hypotheses", "open_branches", "quotes"), "array"),
        **dict.fromkeys(("thoughts", "other_sessions"), "array"),
        "finished": "boolean",
        "last_number": "integer",
        "left_out": "object",
    }

    def __init__(
        self, store: Store, *, budget: int = 6000, on_reply: ReplyListener | None = None
    ) -> None:
        if type(budget) is not int or budget < _LEAST_BUDGET:
            raise invalid("budget", f"at least {_LEAST_BUDGET} characters", budget)
        super().__init__(store, on_reply)
        self._budget = budget

    @override
    def _answer(
        self, call: RecallCall, values: dict[str, Any], repairs: list[str], caller: Caller
    ) -> Reply:
        def read(turn: Turn, repairs: list[str]) -> Reply:
            remedy = "Leave session out to see the latest one, and the others' handles."
            session = by_handle(turn, call.session, remedy) if call.session else _latest(turn)
            notices = repairs.copy()
            if turn.damaged:
                notices.append("The latest session is damaged, and can't be read.")
            if session is None:
                notice = (
                    notices[-1] if turn.damaged else "Nothing is recorded in this conversation."
                )
                return Reply({"thoughts": [], "notice": notice})
            data: dict[str, Any] = {"session": session.handle}
            if age := _age(session, self.store.clock()):
                data["last_written"] = age
            if call.thoughts:
                data["thoughts"] = _read_in_full(session, call.thoughts, notices)
                if notices:
                    data["notice"] = " ".join(abridge(notices))
                return Reply(data, session.id)
            if notices:
                data["notice"] = fit_text(" ".join(abridge(notices)), self._budget // 8)
            listed = self.store.list(conversation=caller.conversation, limit=WINDOW)
            others = [
                clip(f"{handle_of(s.id)}: {s.title}", 70) for s in listed if s.id != session.id
            ]
            _digest(session, others, data, self._budget)
            return Reply(data, session.id)

        return self.store.transact(caller.conversation, None, read, repairs, caller.agent)


def _latest(turn: Turn) -> Session | None:
    return turn.latest() or next(filter(None, map(turn.session, turn.links)), None)


def _age(session: Session, now: float) -> str | None:
    """A connection can outlive a chat, so the latest session may be from an earlier one."""
    idle = now - (session.thought(session.count).time if session.count else session.header.created)
    if idle < IDLE_SECONDS:
        return None
    return next(f"{int(idle // span)} {unit} ago" for span, unit in _AGES if idle >= 2 * span)


# Whole thoughts


def _read_in_full(session: Session, labels: tuple[int, ...], notices: list[str]) -> list[Any]:
    wanted = list(dict.fromkeys(labels))
    if len(wanted) > _MOST_IN_FULL:
        notices.append(f"Only the first {_MOST_IN_FULL} were read: ask again for the rest.")
    found = {label: session.find(label) for label in wanted[:_MOST_IN_FULL]}
    if missing := [label for label, thought in found.items() if thought is None]:
        notices.append(f"There are no thoughts numbered {preview(missing)}.")
    whole = [_in_full(session, thought) for thought in found.values() if thought]
    shown: list[Any] = fit(whole, LONGEST_REPLY - 3_000)
    if shown != whole:
        notices.append("They were cut to fit: ask for fewer at a time.")
    return shown


def _in_full(session: Session, thought: Thought) -> dict[str, Any]:
    from thoughtline.serializers.plain import unstructure  # cattrs is slow to import.

    def ref(number: int | None) -> int | None:
        return session.thought(number).ref if number else None

    reviser, discarder = session.revised_by(thought.number), session.discarded_by(thought.number)
    notes = zip(thought.notes, unstructure(thought).get("notes", ()), strict=True)
    fields = {
        "number": thought.ref,
        "text": thought.text,
        "kind": str(thought.kind),
        "agent": thought.agent,
        "branch": None if thought.branch == MAIN else thought.branch,
        "branch_from": ref(thought.origin),
        "revises": ref(thought.revises),
        "cites": [*map(ref, thought.cites)] or None,
        "hypothesis_id": thought.hypothesis,
        "confidence": thought.confidence,
        "notes": [plain for note, plain in notes if not isinstance(note, Repair | Image)] or None,
        "revised_by": reviser and reviser.ref,
        "discarded_by": discarder and discarder.ref,
    }
    return {key: value for key, value in fields.items() if value is not None}


# The digest


@attrs.define
class _Line:
    key: str
    place: int  # Its order within its section.
    whole: str
    shown: str


class _Digest:
    """Takes lines, most important first, for as long as the reply's JSON stays within budget."""

    def __init__(self, data: dict[str, Any], totals: dict[str, int], budget: int) -> None:
        self._data, self._budget = data, budget
        self._left_out = {key: total for key, total in totals.items() if total}
        self._lines: list[_Line] = []
        self._keys: set[str] = set()
        self._taken: set[tuple[str, int]] = set()
        self.free = budget - size(data) - size({"left_out": self._left_out})

    def take(self, key: str, lines: Iterable[tuple[int, str]], most: int) -> None:
        """Add the start of each line that is not in yet, until `most` characters are used."""
        # A quote's text comes after its call, and is of use only if it is exact.
        width = min(_LONGER_CUT if key == "quotes" else SHORTEST_CUT, self._budget // 8)
        for place, line in lines:
            if (key, place) in self._taken:
                continue
            heading = 0 if key in self._keys else size(key) + 2
            shown = fit_text(line, width)
            cost = heading + size(shown)
            if cost > min(most, self.free):
                return
            self._lines.append(_Line(key, place, line, shown))
            self._keys.add(key)
            self._taken.add((key, place))
            most, self.free = most - cost, self.free - cost
            self._left_out[key] -= 1
            if not self._left_out[key]:
                del self._left_out[key]
                self.free += size(key) + 2

    def lengthen(self, width: int, most: int) -> None:
        """Show up to `width` characters of each line that was cut, using `most` in all."""
        cut = [line for line in self._lines if line.shown != line.whole]
        for done, line in enumerate(sorted(cut, key=lambda line: len(line.whole))):
            before = size(line.shown)
            longer = fit_text(line.whole, min(width, before + most // (len(cut) - done)))
            if (cost := size(longer) - before) > 0:
                line.shown, most, self.free = longer, most - cost, self.free - cost

    def finish(self, order: Iterable[str]) -> None:
        for key in order:
            lines = sorted((line for line in self._lines if line.key == key), key=lambda x: x.place)
            if shown := [line.shown for line in lines]:
                self._data[key] = shown[0] if key in _ONE_LINE_EACH else shown
        if self._left_out:
            self._data["left_out"] = self._left_out


def _digest(session: Session, others: list[str], data: dict[str, Any], budget: int) -> None:
    plan = handoff(session)
    data["finished"] = session.finished
    data["last_number"] = session.last.ref if session.last else 0
    if session.finished:
        data["support"] = plan.support.value
    sections = _sections(session, plan)
    later = {**_open_matters(session), "quotes": _quotes(session), "other_sessions": others}
    live = [*session.live(), *filter(None, [session.review])]
    totals = {key: len(lines) for key, lines in (sections | later).items()}
    digest = _Digest(data, totals | {"thoughts": len(live)}, budget)
    mentions = Counter(cited for thought in live for cited in session.cited_by(thought.number))
    citations: Counter[int] = Counter()
    for number, times in mentions.items():  # What replaced a premise matters as much as it did.
        citations[session.standing_version(number).number] += times
    cited = sorted(
        (thought for thought in live[:-1] if citations[thought.number]),
        key=lambda thought: (-citations[thought.number], -thought.number),
    )
    rest = [thought for thought in reversed(live[:-1]) if not citations[thought.number]]
    doubtful = {thought.number for thought in session.in_doubt()}
    digest.take("task", _latest_first(sections["task"]), budget)
    digest.take("thoughts", _lines(session, live[-1:], doubtful), budget)  # Where it left off.
    # One line of each kind comes first, so that a long section can't crowd out all that follow.
    for most, count in ((budget, 1), (budget // 8, None), (budget, None)):
        for key, lines in sections.items():
            digest.take(key, islice(_latest_first(lines), count), most)
        digest.take("thoughts", islice(_lines(session, cited, doubtful), count), most)
        for key in ("quotes", "hypotheses", "open_branches"):
            digest.take(key, islice(_latest_first(later[key]), count), most)
        if most < budget:
            digest.lengthen(_LONGER_CUT, digest.free // 4)
    digest.lengthen(_LONGER_CUT, digest.free // 2)
    digest.take("other_sessions", ((-n, line) for n, line in enumerate(others)), digest.free // 4)
    digest.take("thoughts", _lines(session, rest, doubtful), budget)
    digest.lengthen(budget, digest.free)
    digest.finish(
        [*sections, "hypotheses", "open_branches", "quotes", "thoughts", "other_sessions"]
    )


def _latest_first(lines: list[str]) -> Iterator[tuple[int, str]]:
    return reversed([*enumerate(lines)])


def _sections(session: Session, plan: Handoff) -> dict[str, list[str]]:
    """What the work depends on, most important first."""
    brief, hypotheses = session.brief, session.hypotheses.values()
    terms = []
    if brief:
        terms += [f"context: {brief.context}"] if brief.context else []
        terms += [f"failed before: {brief.failure_context}"] if brief.failure_context else []
        terms += [f"success criterion: {text}" for text in brief.success_criteria]
        terms += [f"constraint: {text}" for text in brief.constraints]
    answer = [plan.conclusion.text] if plan.conclusion else []
    if not answer and plan.hypothesis and plan.hypothesis.status is HypothesisStatus.VERIFIED:
        answer = [f"so far: {plan.hypothesis.statement}"]
    to_do = [error.advice for error in plan.audit.errors]
    if not session.finished:
        to_do = outstanding(session) if brief and session.header.allows(Ability.VERIFY) else []
    branches = session.branches.values()
    return {
        "task": [brief.task] if brief else [],
        "brief": terms,
        "answer": answer,
        "failed_checks": [
            f"{check.item or check.aspect}: {check.reason}"
            for _, check in session.standing(Check)
            if not check.passed
        ],
        "outstanding": to_do,
        "dead_ends": [
            *(
                f"{h.id} refuted: {clip(h.statement, 70)} "
                f"Why: {session.thought(h.verdicts[-1]).text}"
                for h in hypotheses
                if h.status is HypothesisStatus.REFUTED
            ),
            *(
                f"branch {clip(branch.name)} discarded: {branch.reason}"
                for branch in branches
                if branch.status is BranchStatus.DISCARDED
            ),
        ],
        "next_action": [plan.next_action] if plan.next_action else [],
        "tasks": [task_line(task) for task in plan.tasks],
        "risks": [risk_line(risk) for risk in plan.risks],
        "gaps": [*plan.gaps],
    }


def _open_matters(session: Session) -> dict[str, list[str]]:
    branches = session.branches.values()
    return {
        "hypotheses": [
            f"{h.id} ({hypothesis_status(session, h)}): {h.statement}"
            for h in session.hypotheses.values()
            if h.status is not HypothesisStatus.REFUTED
            and not (h.thought and session.discarded_by(h.thought))
        ],
        "open_branches": [branch.name for branch in branches if branch.status is BranchStatus.OPEN],
    }


def _quotes(session: Session) -> list[str]:
    stated = session.standing(Quote)
    latest = {(quote.text, quote.tool, quote.arguments): quote for _, quote in stated}
    return [*dict.fromkeys(map(quote_with_source, latest.values()))]


def _lines(
    session: Session, thoughts: Sequence[Thought], doubtful: set[int]
) -> Iterator[tuple[int, str]]:
    for thought in thoughts:
        if thought is session.review:
            yield thought.number, f"review: {thought.text}"
            continue
        tags = [tag for tag in links_of(thought) if tag.topic in _TOPICS]
        if thought.number in doubtful:
            tags.append(Tag("in doubt"))
        words = ", ".join(spell(tags, lambda number: session.thought(number).ref))
        text = " Found: ".join([thought.text, *(note.text for note in thought.notes_of(Finding))])
        yield thought.number, f"{thought.ref}{f' ({words})' if words else ''}: {text}"
