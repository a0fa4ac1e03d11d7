"""Sessions that the tests of views and commands share."""

import random

from thoughtline import Brief, Limits, Session
from thoughtline import notes as n
from thoughtline.evidence import Observation, look_up
from thoughtline.testing import FixedClock, SequentialIds

SENTENCE = "the cache misses when a worker restarts and each job waits on its lock"
HOSTILE = (
    "<script>document.title='ran'</script>",
    "<img src=x.png onerror=\"document.title='ran'\">",
    '"></style></title><link rel=stylesheet href=x.css>',
    "</iframe><meta http-equiv=refresh content='0;x.html'>",
    "first\n# A fake heading\n\n## Answer\n===",
    "```\nfence\n```\n    indented\n- item\n1. one\n> quote",
    "**bold** _em_ ~~gone~~ `code` [a](b) ![c](d.png) <b>e</b>",
    "a | b\n--- | ---\n[x]: y\n[^1] $x$ $$y$$",
    "&lt; &amp; &#60; #60; #quot; \\* ends in \\",
    '"] --> x["y"]; click t1 call alert()',
    "%%{init: {'theme':'dark'}}%% end subgraph",
    "go in direction TB now",
    "style t1 fill:#f00; classDef a b:#c; fa:fa-car",
    "see www.example.test or https://example.test/_a*b",
    "\x1b[2J\x1b]0;title\x07 \x9b31m \x08\r\x00 \u202egnp.exe",
    "half \ud83d a pair, 缓存 🙂 \ufb02°60¶ß",
    "- [ ] task",
    "12) twelve",
    "+ plus",
    "===",
)


def new(task=None, **options):
    return Session(task, clock=FixedClock(), ids=SequentialIds("view"), **options)


def small():
    session = new("Why do exports time out?")
    session.think("Only large exports fail.", confidence=0.6)
    session.propose("The proxy gives up before the export ends.", confidence=0.5)
    session.revise(1, "Any export slower than 30 s fails, whatever its size.", confidence=0.8)
    session.verify("hyp_001", "The proxy logs a 504 at 30 s.", verdict="supports", confidence=0.9)
    session.conclude("Stream the export.", cites=[3, 4], notes=[n.NextAction("Send rows early.")])
    return session


def quoting(*quotes, output="1 failed, 41 passed in 0.6s"):
    """A session of one thought, whose quotes were looked up in one test run."""
    seen = [Observation("bash", {"command": "pytest -q"}, output, id="call_7")]
    session = new("Do the tests pass?")
    session.conclude("They do.", notes=[look_up(text, seen) for text in quotes])
    return session


def everywhere(text):
    """A session with `text` in every place that a writer can fill."""
    session = new(Brief(text, text, [text], [text], text), metadata={text: text})
    notes = [
        *(kind(text) for kind in (n.Finding, n.Gap, n.Assumption, n.NextAction, n.File, n.Image)),
        n.Issue(text, word=text),
        n.Quote(f"Saw {text}", "found", text, text, text, arguments=text),
        n.Quote(f"Not {text}", "missing", nearest=text),
        n.Risk(text, text),
        n.Decision(text, text, text, text),
        n.Check("constraints", False, text, text),
        n.Task(text, text),
    ]
    session.think(text, notes=notes, confidence=0.5, metadata={text: [text]})
    session.propose(text, statement=text)
    session.branch(text, text)
    session.add_evidence(text, source=text, supports="hyp_001", branch=text)
    session.consolidate(text, discard={text: text})
    session.conclude(text, cites=[1])
    session.add_review(6, text, reviewer=text, omitted=[text])
    return session


def sprawling(count, most_open=10, seed=1):
    """`count` thoughts over many branches, with revisions, consolidations and hypotheses."""
    chance = random.Random(seed)
    session = new("Why is the nightly build slow?", limits=Limits(count, most_open, count))
    words = SENTENCE.split()
    open_branches = []
    for number in range(1, count):
        text = " ".join(chance.choices(words, k=chance.randint(6, 30))).capitalize() + "."
        options = {"confidence": round(0.3 + 0.4 * number / count + 0.25 * chance.random(), 2)}
        roll = chance.random() if number > 1 else 1
        if roll < 0.25 and len(open_branches) < most_open:
            open_branches.append(f"idea-{number}")
            origin = chance.randint(max(1, number - 3), number - 1)
            session.branch(open_branches[-1], text, origin=origin, **options)
        elif roll < 0.4 and len(open_branches) > 1:
            kept, dropped, *open_branches = open_branches
            session.consolidate(text, keep=[kept], discard={dropped: "It saves nothing."})
        elif roll < 0.47:
            session.revise(chance.randint(max(1, number - 5), number - 1), text, **options)
        elif roll < 0.5:
            session.propose(text, **options)
        else:
            session.think(text, branch=chance.choice(["main", *open_branches]), **options)
    session.conclude("Warm the cache before the workers start.", cites=[count - 1], confidence=0.9)
    return session


def tangled(count):
    """`count` thoughts that each cite the last, with quotes, issues and verdicts, all in doubt."""
    session = new("Why is the nightly build slow?", limits=Limits(count))
    session.think("A premise.")
    for number in range(2, count - 1):
        quote = n.Quote(f"line {number}", "found" if number % 3 else "missing", "bash")
        options = {"cites": [number - 1], "notes": [quote, n.Issue(f"Fault {number}.", "low")]}
        if number % 2:
            session.verify(session.last.hypothesis, "It holds.", verdict="supports", **options)
        else:
            session.propose(f"Claim {number}.", confidence=0.5, **options)
    session.revise(1, "The premise was wrong.")
    session.conclude("The answer.", cites=[count - 2])
    return session
