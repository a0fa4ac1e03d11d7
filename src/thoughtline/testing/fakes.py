"""Stand-ins for the time, for ids and for a reviewing model."""

from collections import deque
from itertools import count
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from thoughtline.expert import ReviewRequest


class FixedClock:
    """A `clock=` that stands still at `now`, in seconds since 1970, until it is advanced."""

    def __init__(self, now: float = 1_700_000_000.0) -> None:
        self.now = float(now)

    def __call__(self) -> float:
        return self.now

    def advance(self, seconds: float) -> None:
        """Move the clock on."""
        self.now += seconds


class SequentialIds:
    """An `ids=` that gives s0000001, s0000002 and so on."""

    def __init__(self, prefix: str = "s") -> None:
        self._prefix = prefix
        self._numbers = count(1)

    def __call__(self) -> str:
        return f"{self._prefix}{next(self._numbers):07}"


class ScriptedExpert:
    """An expert that gives, or raises, each answer in turn. `requests` holds what it was asked."""

    def __init__(self, *answers: str | Exception) -> None:
        self._answers = deque(answers)
        self.requests: list[ReviewRequest] = []

    def __call__(self, request: "ReviewRequest") -> str:
        self.requests.append(request)
        if not self._answers:
            raise AssertionError(f"The script has no answer for request {len(self.requests)}.")
        answer = self._answers.popleft()
        if isinstance(answer, Exception):
            raise answer
        return answer
