"""Work is counted in function calls, which a busy machine does not change."""

import sys

import pytest

from thoughtline import Limits, Session
from thoughtline.notes import Check, Evidence, Task, Verdict
from thoughtline.planning import guidance, handoff, outstanding


def plan(session, id, *after):
    session.think("Plan.", notes=[Task(f"t{id}", "Work.", [f"t{other}" for other in after])])


# Each adds thought `i + 1` of `n`.


def tasks_in_order(s, i, n):
    plan(s, i, i - 1)


def tasks_in_reverse(s, i, n):
    plan(s, i, i + 1)


def tasks_that_fill_in_a_chain(s, i, n):
    id = 2 * i if i < n // 2 else 2 * i - n + 1
    plan(s, id, id - 1)


def a_task_in_the_middle_keeps_changing(s, i, n):
    plan(s, i, i - 1) if i < n // 2 else plan(s, n // 4, n // 4 - 1, -i)


def one_thought_revised_again_and_again(s, i, n):
    s.revise(1, "Better.", cites=[i]) if i % 2 else s.think("So.", cites=[i] if i else [])


def a_chain_revised_from_its_root(s, i, n):
    s.think("So.", cites=[i] if i else []) if i < n // 2 else s.revise(i - n // 2 + 1, "Better.")


def each_thought_cites_the_two_before(s, i, n):
    s.think("So.", cites=[i, i - 1] if i > 1 else [])


def a_check_failed_and_withdrawn(s, i, n):
    s.revise(i, "No.") if i % 2 else s.think("Hm.", notes=[Check("constraints", False, "No.")])


def one_thought_judges_every_hypothesis(s, i, n):
    if i < n - 1:
        s.propose(f"Claim {i}.", confidence=0.5)
    else:
        ids = s.hypothesis_ids
        notes = [
            note for id in ids for note in (Evidence("log", id, False), Verdict(id, "refutes"))
        ]
        s.think("None of them.", confidence=0.5, cites=range(1, n), notes=notes)


def calls_made(add, size):
    count = 0

    def tally(frame, event, argument):
        nonlocal count
        count += 1

    session = Session("Task", limits=Limits(thoughts=size + 1, revisions=size))
    profiler = sys.getprofile()
    sys.setprofile(tally)
    try:
        for index in range(size):
            add(session, index, size)
            outstanding(session), guidance(session), session.undercut()
        session.conclude("Answer.", cites=[size])
        handoff(session), session.in_doubt()
    finally:
        sys.setprofile(profiler)
    return count


@pytest.mark.parametrize(
    "add",
    [
        tasks_in_order,
        tasks_in_reverse,
        tasks_that_fill_in_a_chain,
        a_task_in_the_middle_keeps_changing,
        one_thought_revised_again_and_again,
        a_chain_revised_from_its_root,
        each_thought_cites_the_two_before,
        a_check_failed_and_withdrawn,
        one_thought_judges_every_hypothesis,
    ],
)
def test_four_times_the_thoughts_cost_four_times_as_much(add):
    assert calls_made(add, 400) < 4.5 * calls_made(add, 100)
