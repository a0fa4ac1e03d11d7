"""Which of a conversation's sessions a step belongs to: by number, by handle or by token."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
from typing_extensions import override

from thoughtline.core.errors import RuleError
from thoughtline.core.header import Brief, Parent
from thoughtline.core.metadata import NO_METADATA, Metadata
from thoughtline.core.session import Session
from thoughtline.core.values import MAIN, clip, same
from thoughtline.stores import Link, Turn
from thoughtline.tools.fitting import add_notice
from thoughtline.tools.linking import anchors
from thoughtline.tools.step import NEXT, Step

IDLE_SECONDS = 120

_LONGEST_IMPLIED_TASK = 200
_LONGEST_HANDLE_SHOWN = 24
_FAR_BACK = 1_000  # Sessions.
_THE_PROGRAMS = ("task", "context", "depth")
_MOVED_ON = "That session is from before the current task, so this step went to the current one."
_UNKNOWN_TOKEN = (
    "That continuation_id is not known here, so it was ignored: use the one in a reply."
)


@attrs.define(weakref_slot=False)
class Route:
    """Where a step goes.

    Attributes:
        session: The session that takes it, or None for a new one.
        named: The session that the call named, whose last call it may be a repeat of.
        brief: A new session's brief.
        parent: What a new session carries over.
        metadata: A new session's metadata.
        bound: Whether a new session is bound by the program's brief, as the one before it was.
        repair: What was wrong with the call. A strict tool refuses it.
        remark: Something that the model should know, which is no fault of its own.
        id_prefix: Put before the call's id, to tell apart calls that are otherwise the same.
        starts_over: Whether the call is new, even if it is the same as the last one.
    """

    session: Session | None
    named: Session | None = None
    brief: Brief | None = None
    parent: Parent | None = None
    metadata: Metadata = NO_METADATA
    bound: bool = False
    repair: str | None = None
    remark: str | None = None
    id_prefix: str = ""
    starts_over: bool = False


class ByNumber:
    """Finds a step's session by `Step.number`, as the model counts. It is a tool's default."""

    #: Whether a final step that is sent again is a repeat even under a new call id.
    resends_final: ClassVar[bool] = False

    def route(self, turn: Turn, step: Step, now: float) -> Route:
        """Where the step goes. It may be asked more than once."""
        latest, label = turn.latest(), step.number
        if label is None or label == 1:
            carries_on = latest and label is None and not latest.finished
            if latest and (carries_on or _builds_on(latest, step, now)):
                return Route(latest)
            return Route(turn.prepared())
        if latest is None:
            if turn.damaged and label != NEXT:
                raise turn.damaged[0]
            return Route(turn.prepared())
        if label == NEXT or (
            _is_next(latest, step) and _has_total(latest, step) and not _may_have_a_twin(turn)
        ):
            return Route(latest)
        return _among_several(turn, latest, step)

    def complete(self, turn: Turn, session: Session, step: Step, data: dict[str, Any]) -> None:
        """Add to a reply whatever the model needs to come back to the session."""


def _builds_on(session: Session, step: Step, now: float) -> bool:
    """Whether a step that would start a session revises or branches from this one instead."""
    if not (step.revises or step.origin) or session.last is None:
        return False
    if step.number == 1 and set(anchors(step)) == {1} and not (step.revises and step.is_revision):
        # Some models fill these in on every call, the first of a new task included.
        by_habit = session.thought(1).branch != MAIN
        if by_habit or session.finished or now - session.last.time >= IDLE_SECONDS:
            return False
    return any(map(session.find, anchors(step)))


def _is_next(session: Session, step: Step) -> bool:
    return session.next_label == step.number and not session.finished


def _has_total(session: Session, step: Step) -> bool:
    return (last := session.last) is not None and last.total == step.total


def _may_have_a_twin(turn: Turn) -> bool:
    """Whether another unfinished session is as long as the latest, which needs no loading."""
    others = turn.others
    return bool(others) and any(link.count == turn.links[0].count for link in others)


def _among_several(turn: Turn, latest: Session, step: Step) -> Route:
    """Parallel agents interleave their chains, and each counts on from its own last number."""
    active, left_behind = _unfinished(turn)
    wanted = anchors(step)

    def fits(session: Session) -> bool:
        goes_back = wanted and _has_total(session, step) and (step.number or 0) < session.next_label
        return _is_next(session, step) or bool(goes_back)

    def rank(session: Session) -> tuple[bool, ...]:
        return all(map(session.find, wanted)), _has_total(session, step), _is_next(session, step)

    if fitting := [*filter(fits, active)]:
        chosen = max(fitting, key=rank)
        rivals = [other for other in fitting if other is not chosen and rank(other)[0]]
        is_clear = chosen is latest and all(rank(other) < rank(chosen) for other in rivals)
        if not rivals or is_clear:
            return Route(chosen)
        begins = repr(clip(" ".join(clip(chosen.title, 200).split()), 60))
        remark = f"{len(rivals) + 1} chains fit this step. It went to the one that begins {begins}."
        return Route(chosen, remark=remark)
    # The number skips or repeats, so the estimate is all that there is to go by.
    waiting = [*filter(fits, left_behind)]
    if any(wanted and all(map(session.find, wanted)) for session in active):
        waiting = []  # Going back explains the number, and the newer chain can take the step.
    for session in (*active, *waiting):
        if _has_total(session, step):
            return Route(session)
    goes_on = not latest.finished or latest.next_label == step.number
    return Route(latest if goes_on or not waiting else waiting[0])


def _unfinished(turn: Turn) -> tuple[list[Session], list[Session]]:
    """The unfinished sessions, latest first: those still active, and those left behind.

    One is left behind once a whole later chain has begun and finished, or if it had been idle
    for two minutes when a newer one began.
    """
    active: list[Session] = []
    left_behind: list[Session] = []
    newer: list[tuple[Link, Session | None]] = []
    for link in turn.links:
        session = None if link.finished else turn.session(link)
        if session and (session.count or not newer):
            is_left = any(
                other.first_turn > link.last_turn
                and (
                    other.finished
                    or (begun and begun.header.created >= link.updated + IDLE_SECONDS)
                )
                for other, begun in newer
            )
            (left_behind if is_left else active).append(session)
        newer.append((link, session))
    return active, left_behind


class ByHandle(ByNumber):
    """Finds a step's session by `Step.handle`, and gives each session a brief from `Step.terms`.

    A session that the program has started takes every step until it ends, or until the program
    starts another. Replies get the key `session`.
    """

    @override
    def route(self, turn: Turn, step: Step, now: float) -> Route:
        task = step.terms.get("task") if step.terms else None
        latest = turn.latest()  # Most handles name this one, which is then found without a look-up.
        named = self._named(turn, step, task)
        old = None
        if step.continues:
            old = by_handle(turn, step.continues, "Send a handle from an earlier reply.", True)
            # A model may repeat `continues` on every step of the session that it started.
            if named and _carries_on(named, old):
                old = None
        started = turn.started()
        if started and started.finished:
            started = None
        is_open = named and not named.finished and old is None
        if named and is_open and not (started and _is_from_before(turn, named, started)):
            return _join(named, step, named)
        if started:
            route = self._under_the_programs_brief(turn, started, step, old)
            if named and old is None and route.session is started:
                route.remark = _MOVED_ON
            return route
        # An empty session is left by a first call that the gate refused.
        waiting = latest if latest and not latest.count else None
        if old:
            if waiting and _carries_on(waiting, old):
                return _join(waiting, step)
            return _successor(old, _amend(old.brief or Brief(old.title or step.text), step.terms))
        if named and waiting and not (task or anchors(step)):
            return attrs.evolve(_join(waiting, step), remark=_MOVED_ON)
        if named:
            return _join(named, step, named)
        if task is None and latest:
            goes_on = waiting or not (latest.finished or step.number == 1)
            if goes_on or _builds_on(latest, step, now):
                return _join(latest, step)
        implied = Brief(task or clip(step.text.strip(), _LONGEST_IMPLIED_TASK))
        if task and latest and not latest.finished and same(latest.title) == same(task):
            if waiting or _refers_to(latest, step):
                return _join(latest, step)
            # This may be a second attempt beside the first, but it is held to the same terms.
            implied = latest.brief or implied
        return Route(None, brief=_amend(implied, step.terms))

    @override
    def complete(self, turn: Turn, session: Session, step: Step, data: dict[str, Any]) -> None:
        data.setdefault("session", session.handle)

    def _named(self, turn: Turn, step: Step, task: str | None) -> Session | None:
        if step.handle is None:
            return None
        if task is None and not step.continues:
            return by_handle(turn, step.handle, "Send the one from your last reply, or a new task.")
        named = turn.find(step.handle.lower())
        # Models reword the task as they repeat it, so a handle wins until its session finishes.
        if named and task and named.finished and same(named.title) != same(task):
            return None
        return named

    def _under_the_programs_brief(
        self, turn: Turn, started: Session, step: Step, old: Session | None
    ) -> Route:
        if turn.is_another_agents(started):
            return Route(None, brief=started.brief, metadata=started.metadata, bound=True)
        if old and old.id == started.id and started.brief:
            terms = {k: term for k, term in (step.terms or {}).items() if k not in _THE_PROGRAMS}
            return attrs.evolve(_successor(old, _amend(started.brief, terms)), bound=True)
        route = _join(started, step, started)
        if old and not _carries_on(started, old):
            route.repair = "The current task is not finished, so continues was left out."
        return route


def _refers_to(session: Session, step: Step) -> bool:
    """Whether a step names something that only an earlier step of this session can have made."""
    tests_one = step.hypothesis and not step.proposal and session.hypothesis(step.hypothesis)
    return bool(tests_one) or any(map(session.find, step.cites))


def _is_from_before(turn: Turn, named: Session, started: Session) -> bool:
    """Whether this agent had left off in `named` by the time that the program started a task."""
    if named.id == started.id or not named.count or turn.is_another_agents(started):
        return False
    starts = turn.starts(_FAR_BACK)
    if started.count and any(link.id == named.id for link in starts):
        return False  # Two of the program's own tasks are under way at once.
    own = (link for link in turn.more_links(_FAR_BACK) if link.id == named.id)
    return any(link.last_turn < starts[0].first_turn for link in own)


def by_handle(turn: Turn, handle: str, remedy: str, any_tool: bool = False) -> Session:
    """Guessing would put one agent's step in another's session, so a wrong handle is refused."""
    session = turn.find(handle.lower(), any_tool=any_tool)
    if session is None:
        named = repr(handle) if len(handle) <= _LONGEST_HANDLE_SHOWN else "with that handle"
        raise RuleError("unknown_session", f"There is no session {named} here.", remedy)
    return session


def _carries_on(session: Session, old: Session) -> bool:
    return session.header.parent is not None and session.header.parent.id == old.id


def _successor(old: Session, brief: Brief) -> Route:
    return Route(None, brief=brief, parent=old.as_parent(), metadata=old.metadata)


def _join(session: Session, step: Step, named: Session | None = None) -> Route:
    route, brief = Route(session, named), session.brief
    if step.terms and (brief is None or attrs.evolve(brief, **step.terms) != brief):
        route.repair = (
            f"The brief was already set, so it stands without your {', '.join(step.terms)}. "
            "To add to it, put this session's handle in continues."
        )
    return route


def _amend(brief: Brief, terms: Mapping[str, Any] | None) -> Brief:
    """The brief with a call's terms. Requirements can be added to, but never dropped."""
    if not terms:
        return brief
    changes = dict(terms)
    for name in ("constraints", "success_criteria"):
        changes[name] = dict.fromkeys([*getattr(brief, name), *terms.get(name, ())]).keys()
    return attrs.evolve(brief, **changes)


class ByToken(ByNumber):
    """Finds a step's session by the secret in `Step.token`, in any conversation, or by number.

    Without a token, a step never joins a finished session. Replies get the key `continuation_id`.
    """

    resends_final: ClassVar[bool] = True  # That is how a model asks for its review again.

    @override
    def route(self, turn: Turn, step: Step, now: float) -> Route:
        if named := step.token and turn.resume(step.token):
            # The token is not part of a call's content, so the prefix tells sessions apart.
            route = Route(named, named, id_prefix=f"{named.id} ")
            if named.finished and step.number == 1 and not step.revises:
                route.remark = (
                    "That continuation_id reopened a finished investigation, so this step 1 has "
                    "its findings too. If this is a new task, send step 1 again without the id."
                )
            return route
        route = super().route(turn, step, now)
        repairs = [_UNKNOWN_TOKEN] if step.token else []
        if route.session and route.session.finished:
            route.session = turn.prepared()
            repairs.append(
                "The last investigation is finished, so this step starts a new one. "
                "To add to a finished one, send its continuation_id."
            )
        route.repair = " ".join(repairs) or None
        # The model may be taking the advice above, to send its step 1 again without the token.
        latest = turn.latest() if step.number == 1 and not (step.token or route.session) else None
        route.starts_over = bool(latest and latest.step_count > 1)
        return route

    @override
    def complete(self, turn: Turn, session: Session, step: Step, data: dict[str, Any]) -> None:
        data["continuation_id"] = token = turn.token(session)
        if step.token == token:
            turn.bring_here(session)
        elif step.token and not turn.resume(step.token):
            add_notice(data, _UNKNOWN_TOKEN)
