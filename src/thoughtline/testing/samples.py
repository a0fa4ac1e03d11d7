"""Sessions that use every part of the record, with the text that tends to get damaged."""

from thoughtline import notes as n
from thoughtline.core.header import Brief
from thoughtline.core.limits import Limits
from thoughtline.core.session import Session
from thoughtline.testing.fakes import FixedClock, SequentialIds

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


def sample_sessions() -> list[Session]:
    """A full session, its successor, one of awkward text, and an empty one. Always the same."""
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
    full.think("How many groups are there?", kind="question", notes=[n.Gap("Largest user")])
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
    return [
        full,
        full.carry_on("The join was slow.", ids=ids),
        awkward,
        Session(clock=clock, ids=ids),
    ]
