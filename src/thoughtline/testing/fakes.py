"""Stand-ins for the time, for ids, for a reviewing model and for real sessions."""

from collections import deque
from itertools import count
from typing import TYPE_CHECKING

from thoughtline import notes as n
from thoughtline.core.header import Brief
from thoughtline.core.limits import Limits
from thoughtline.core.rules import Draft
from thoughtline.core.session import Session
from thoughtline.core.values import Kind

if TYPE_CHECKING:
    from thoughtline.expert import ReviewRequest

# Text that stores and formats tend to damage.
AWKWARD = (
    "nul \x00 here",
    "half a pair \ud83d",
    "one\u2028two\x85three\r\nfour\rfive\n",
    "no",
    "1e3",
    "null",
    "2027-01-04",
    "  'quoted' \"twice\" \\ %s ? \t",
    "\ufeff缓存 🙂",
)
_FLAWED_QUOTES = (
    n.Quote("41 passed", "outdated", "bash", "call_8", "1 failed, 41 passed", True, "pytest", True),
    n.Quote("42 passed", "missing", nearest="1 failed, 41 passed"),
    n.Quote("All good", "missing", typed=True),
    n.Quote("It took 1 s"),
)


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


def sample_sessions() -> list[Session]:
    """A full session, its successor, a fork full of awkward text, and an empty session.

    They are the same on every call.
    """
    clock, ids = FixedClock(), SequentialIds("sample")
    brief = Brief(
        "Speed up sign-in",
        "It takes 4 s.",
        ["No new service"],
        ["Under 1 s"],
        "A cache did not help.",
        "deep",
    )
    full = Session(brief, limits=Limits(40, 4, 3), metadata={"team": "web"}, clock=clock, ids=ids)
    full.think(
        "Most of the time is in one handler.",
        confidence=0.0,
        mode="inductive",
        label=7,
        notes=[
            n.Background("Since the last release."),
            n.Focus("latency"),
            n.Finding("3.6 s there."),
            n.File("auth.py", relevant=True),
            n.Symbol("sign_in"),
            n.Image("flame.png"),
            n.Issue("No time-out.", "high"),
            n.NeedsMore(),
            n.Unresolved(),
            n.Repair("A key was left out."),
        ],
        metadata={"ticket": 41, "tags": ["a", {"b": None}], "ratio": 0.5, "urgent": False},
    )
    clock.advance(1.25)
    full.propose("Hashing is too slow.", confidence=0.6)
    full.branch("lookup", "Or the group look-up is.", origin=1)
    full.branch("network", "Or the network is.", origin=1)
    full.add_evidence(
        "Hashing takes 80 ms.", source="profile", contradicts="hyp_001", reliability=0.9
    )
    full.verify("hyp_001", "That is too little.", verdict="refutes", cites=[5])
    full.propose(
        "Try the look-up.", statement="Groups load one by one.", replaces="hyp_001", branch="lookup"
    )
    full.revise(1, "Most of the time is in one query loop.", confidence=1)
    unknowns = (n.Gap("Largest user"), n.Check("failure_modes", False, "No load test yet."))
    full.add(
        Draft(
            text="How many groups are there?", kind=Kind.QUESTION, notes=unknowns, agent="profiler"
        )
    )
    full.consolidate("It is the look-up.", keep=["lookup"], discard={"network": "Pings are fast."})
    answer = full.conclude(
        "Load the groups in one query.",
        cites=[7, 8],
        notes=[
            n.Decision("A loop.", "Fewer queries.", "One join.", "Write it."),
            n.Check("constraints", True, "Same database.", "No new service"),
            n.Assumption("Groups fit in memory."),
            n.Risk("A wide join.", "Select ids only."),
            n.Task("join", "Write the join."),
            n.Task("time", "Time it.", ["join"]),
            n.NextAction("Write the join."),
            n.Quote(
                "412 queries", "found", "bash", "call_7", "412 queries in 3.6 s", False, "prof"
            ),
        ],
    )
    full.add_review(
        answer.number,
        "Time it first.",
        verdict="needs_more",
        reviewer="a model",
        omitted=["flame.png"],
    )
    awkward = Session(AWKWARD[0], conversation=AWKWARD[0] + AWKWARD[1], clock=clock, ids=ids)
    for text in AWKWARD:
        awkward.branch(text, text, notes=[n.Finding(text)], metadata={text: [text]})
    fork = awkward.fork(ids=ids)
    fork.conclude("No quote holds up.", unresolved=True, notes=_FLAWED_QUOTES)
    return [
        full,
        full.carry_on("The join was slow.", ids=ids),
        fork,
        Session(clock=clock, ids=ids),
    ]
