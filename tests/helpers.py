"""Small things that many tests need."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from thoughtline import ReasoningError


@contextmanager
def refusal(code, says="", *, unchanged=None):
    before = unchanged and (unchanged.thoughts, unchanged.branches, unchanged.hypotheses)
    with pytest.raises(ReasoningError) as caught:
        yield
    assert caught.value.code == code
    assert says in str(caught.value)
    if unchanged:
        assert (unchanged.thoughts, unchanged.branches, unchanged.hypotheses) == before


def numbers(thoughts):
    return [thought.number for thought in thoughts]


def step(number, total=9, text=None, **more):
    """A sequentialthinking call. Any key spelling works, so deep_reasoning reads it too."""
    return {
        "thought": text or f"Step {number} of {total}.",
        "thoughtNumber": number,
        "totalThoughts": total,
        "nextThoughtNeeded": True,
        **more,
    }


def send(tool, *calls, conversation="c"):
    """Send each call, and return the last reply."""
    return [tool.call(call, conversation=conversation) for call in calls][-1]


def in_threads(work, count=8):
    """Run `work(index)` in threads that switch as often as Python allows."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(work, range(count)))
    finally:
        sys.setswitchinterval(interval)
