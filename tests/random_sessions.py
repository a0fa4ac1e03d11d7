"""Seeded random sessions, dense in revisions, discards and contrary verdicts."""

import random
from contextlib import suppress

from thoughtline import Brief, ReasoningError, Session
from thoughtline.notes import Check, NextAction, Quote, Risk, Task, Verdict

OUTCOMES = ["supports", "supports", "supports", "refutes", "refutes", "inconclusive"]


def grow(seed):
    """Yield one session after each of its thoughts. The last one is its conclusion."""
    rng = random.Random(seed)
    session = Session(Brief("Task", constraints=["Cheap"] * (seed % 5 == 0)))
    for _ in range(rng.randint(2, 16)):
        with suppress(ReasoningError):
            _add_a_step(rng, session)
            yield session
    if names := _open_branches(session):
        _consolidate(rng, session, names)
        yield session
    session.conclude("Answer.", cites=_cites(rng, session, rng.choice([0, 1, 1, 2, 3])))
    yield session


def _open_branches(session):
    return [name for name, branch in session.branches.items() if branch.status == "open"]


def _cites(rng, session, most):
    return rng.sample(range(1, session.count + 1), min(most, session.count))


def _consolidate(rng, session, names, **keywords):
    keep = [name for name in names if rng.random() < 0.4]
    discard = {name: "No." for name in names if name not in keep}
    session.consolidate("So.", keep=keep, discard=discard, **keywords)


def _notes(rng, number):
    made = [
        Quote(f"line {number}", "found", "bash"),
        Quote(f"other {number}", rng.choice(["missing", "unchecked"])),
        Check("constraints", rng.random() < 0.8, f"Check {number}.", "Cheap"),
        Task(rng.choice("xy"), f"Task {number}."),
        Risk(f"Risk {number}."),
        NextAction(f"Action {number}."),
    ]
    return [note for note in made if rng.random() < 0.08]


def _add_a_step(rng, session):
    number, names = session.count + 1, _open_branches(session)
    text = f"Thought text {number}."
    links = {"cites": _cites(rng, session, rng.choice([0, 1, 1, 2])), "notes": _notes(rng, number)}
    placed = {**links, "branch": rng.choice(["main", *names, *names])}
    id = rng.choice(session.hypothesis_ids or [None])
    earlier = rng.randint(1, number - 1) if number > 1 else None
    match rng.choice(
        [
            "think",
            "propose",
            "propose",
            "see",
            "test",
            "test",
            "test",
            "revise",
            "revise",
            "fork",
            "close",
        ]
    ):
        case "propose":
            replaces = id if rng.random() < 0.15 else None
            session.propose(text, statement=rng.choice("ABCDE"), replaces=replaces, **placed)
        case "see":
            session.add_evidence(text, **{rng.choice(["supports", "contradicts"]): id}, **placed)
        case "test":
            session.verify(id, text, verdict=rng.choice(OUTCOMES), **placed)
        case "revise":
            if id and rng.random() < 0.2:
                links["notes"].append(Verdict(id, rng.choice(OUTCOMES)))
            session.revise(earlier, text, **placed)
        case "fork":
            session.branch(f"b{number}", text, origin=earlier, **links)
        case "close":
            _consolidate(rng, session, rng.sample(names, min(1, len(names))), **links)
        case _:
            session.think(text, **placed)
