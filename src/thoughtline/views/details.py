"""A thought's notes, and a session's brief, as captioned lines."""

from collections.abc import Iterator

from thoughtline.core import notes as n
from thoughtline.core.header import Header
from thoughtline.core.metadata import Metadata
from thoughtline.core.values import Thought, clip
from thoughtline.escaping import to_json

Detail = tuple[str, str]  # Our caption, and the writer's text.

SIDES = {True: "Evidence for", False: "Evidence against", None: "Evidence"}
_LONGEST_IMAGE_PATH = 200


def of_header(header: Header) -> list[Detail]:
    """The terms that the session started with, besides the task."""
    found: list[tuple[str, str | None]] = []
    if brief := header.brief:
        found.append(("Context", brief.context))
        found += [("Constraint", text) for text in brief.constraints]
        found += [("Success criterion", text) for text in brief.success_criteria]
        found += [("What failed before", brief.failure_context), ("Depth", brief.depth)]
    if parent := header.parent:
        found.append(("Carries on from", parent.id))
        found += [("Gap carried over", text) for text in parent.gaps]
    return [(caption, text) for caption, text in found if text] + _of_metadata(header.metadata)


def of_thought(thought: Thought) -> list[Detail]:
    found = [detail for note in thought.notes for detail in _of_note(note, thought)]
    return found + _of_metadata(thought.metadata)


def _of_metadata(metadata: Metadata) -> list[Detail]:
    return [("Metadata", to_json(metadata.to_dict()))] if metadata else []


def _of_note(note: n.Note, thought: Thought) -> Iterator[Detail]:
    match note:
        case n.Proposal(statement, replaces):
            yield "Proposes", _join(thought.hypothesis, statement) + _aside("replaces", replaces)
        case n.Evidence(source, hypothesis, supports, reliability):
            doubt = _aside("reliability", f"{reliability:g}" if reliability < 1 else None)
            yield SIDES[supports], _join(hypothesis, source or "no source given") + doubt
        case n.Verdict(hypothesis, outcome):
            yield "Verdict", f"{outcome} {'on ' * (outcome == 'inconclusive')}{hypothesis}"
        case n.Closure(branch, kept, reason):
            yield "Keeps" if kept else "Discards", _join(branch, reason)
        case n.Review(verdict, reviewer, omitted):
            yield "Opinion", _words(verdict or "none stated") + _aside("from", reviewer)
            yield from (("Not shown to the reviewer", text) for text in omitted)
        case n.Unresolved():
            yield "Unresolved", "the task could not be settled"
        case n.NeedsMore():
            yield "Estimate", f"too low, now {thought.total}"
        case n.Gap(text, closed):
            yield "Gap closed" if closed else "Gap", text
        case n.Risk(text, mitigation):
            yield "Risk", text + _aside("mitigation:", mitigation)
        case n.Issue(text, severity):
            yield "Issue", text + _aside("severity", severity)
        case n.TextNote(text):
            yield _words(n.NOTE_TYPES[type(note)]).capitalize(), text
        case n.Quote(text, status):
            yield f"Quote {status}", text
        case n.File(path, relevant):
            yield "Relevant file" if relevant else "File", path
        case n.Image(source):
            embedded = f"{clip(source, 32)} ({len(source):,} characters)"
            yield "Image", source if len(source) <= _LONGEST_IMAGE_PATH else embedded
        case n.Decision():
            for part in ("context", "objective", "decision", "next_step"):
                if text := getattr(note, part):
                    yield _words(part).capitalize(), text
        case n.Check(aspect, passed, reason, item):
            subject = _words(aspect) + (f", {item}" if item else "")
            yield "Check passed" if passed else "Check failed", _join(subject, reason)
        case n.Task(id, text, after):
            yield "Task", _join(id, text) + _aside("after", ", ".join(after))


def _join(subject: str | None, text: str | None) -> str:
    return ": ".join(filter(None, (subject, text)))


def _aside(lead: str, text: str | None) -> str:
    return f" ({lead} {text})" if text else ""


def _words(name: str) -> str:
    return name.replace("_", " ")
