"""The last value that each limit takes, and what a session passes on to its copies."""

import copy
from functools import reduce

import pytest
from helpers import refusal

from thoughtline import Limits, ReasoningError, Session
from thoughtline.notes import Closure, Decision, Evidence, Gap, Image, Review, Task
from thoughtline.stores import MemoryStore
from thoughtline.testing import FixedClock

BIG = "x" * 100_000


def nested(wrap, levels):
    return {"a": reduce(lambda value, _: wrap(value), range(levels - 1), 0)}


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda n: {"metadata": nested(lambda value: [value], n)}, 32),
        (lambda n: {"metadata": nested(lambda value: {"a": value}, n)}, 32),
        (lambda n: {"metadata": {"a": "x" * (n - 4)}}, 1_000_000),
        (lambda n: {"metadata": {"a": 2**n - 1}}, 256),
        (lambda n: {"cites": (1 for _ in range(n))}, 10_000),
        (lambda n: {"total": n}, 10**9),
        (lambda n: {"notes": [Decision(BIG, BIG)] * n}, 500),
        (
            lambda n: {"notes": [Image("x" * 25_000_000)] * 3 + [Image("x" * (n - 75_000_000))]},
            10**8,
        ),
        (lambda n: {"notes": [Task(str(i), "T", ["x" * 1000] * 9_999) for i in range(n)]}, 10),
    ],
    ids=range(9),
)
def test_a_limit_takes_its_own_value_and_no_more(make, limit):
    session = Session()
    session.think("One.")
    session.think("At the limit.", **make(limit))
    with pytest.raises(ReasoningError, match=r"limit|must be"):
        session.think("Past it.", **make(limit + 1))
    assert session.count == 2


def test_one_thought_can_close_a_branch_and_take_its_slot():
    session = Session(limits=Limits(branches=1))
    session.branch("a", "One.")
    session.branch("b", "Instead.", notes=[Closure("a", False)])
    assert [branch.status for branch in session.branches.values()] == ["discarded", "open"]


def test_evidence_and_reviews_keep_every_field():
    session = Session(metadata={"team": "web"})
    session.propose("A claim.")
    linked = session.add_evidence("Seen.", source="log", supports="hyp_001", reliability=0.5)
    loose = session.add_evidence("Seen.", source="log", reliability=0.5)
    assert linked.notes + loose.notes == (
        Evidence("log", "hyp_001", True, 0.5),
        Evidence("log", reliability=0.5),
    )
    with refusal("wrong_number"):
        session.add_review(1, "Fine.", number=9)
    review = session.add_review(1, "Fine.", reviewer="m", omitted=["a.py"], metadata={"cost": 2})
    assert review.notes == (Review(None, "m", ["a.py"]),)
    assert (session.metadata, review.metadata) == ({"team": "web"}, {"cost": 2})


def test_closing_a_gap_that_was_never_listed_does_nothing():
    session = Session()
    session.think("Text.", notes=[Gap("Load"), Gap("Other", closed=True)])
    assert session.gaps() == ("Load",)


def test_copies_and_successors_keep_the_clock():
    clock, heard = FixedClock(1), []
    session = Session(clock=clock, on_thought=heard.append)
    session.think("One.")
    session.think("Two.")
    clock.advance(1)
    others = (session.snapshot(1), copy.deepcopy(session), session.carry_on())
    made = [other.think("More.") for other in others]
    assert [(thought.number, thought.time) for thought in made] == [(2, 2), (3, 2), (1, 2)]
    assert (others[2].header.created, heard[2:]) == (2, made[2:])


def test_a_copy_of_a_stored_session_has_no_unsaved_successor():
    with refusal("read_only"):
        copy.copy(MemoryStore().create()).carry_on()


def test_a_write_that_the_store_makes_twice_is_recorded_once_and_whole():
    other = Session()
    theirs = other.think("Theirs.")

    class Racing:
        def append(self, after, compose):
            compose([theirs])
            return compose([theirs])

    session = Session.restore(other.header, journal=Racing())
    mine = session.think("Mine.", cites=iter([1]))
    assert (session.thoughts, mine.cites) == ((theirs, mine), (1,))
