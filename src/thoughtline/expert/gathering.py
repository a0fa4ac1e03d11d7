"""What an investigation's notes add up to, without duplicates."""

from collections.abc import Iterable

from thoughtline.core.notes import File, Image, Issue, Severity, TextNote
from thoughtline.core.session import Session
from thoughtline.core.values import N

_WORST_FIRST = [*Severity, None]


def ever(session: Session, kind: type[N]) -> list[N]:
    """Notes that record an input and make no claim, so that a revision does not retract them."""
    return [
        note for thought in session.thoughts for note in thought.notes if isinstance(note, kind)
    ]


def texts(notes: Iterable[TextNote]) -> list[str]:
    return list(dict.fromkeys(note.text.strip() for note in notes))


def checked_files(session: Session) -> list[str]:
    return list(dict.fromkeys(file.path for file in ever(session, File)))


def relevant_files(session: Session) -> list[str]:
    return list(dict.fromkeys(file.path for file in session.notes(File) if file.relevant))


def image_sources(session: Session) -> list[str]:
    return list(dict.fromkeys(image.source for image in ever(session, Image)))


def issues(session: Session) -> list[Issue]:
    """Worst first. An issue that is reported again takes its latest stated severity."""
    found: dict[str, Issue] = {}
    for issue in session.notes(Issue):
        if issue.severity or issue.text.strip() not in found:
            found[issue.text.strip()] = issue
    return sorted(found.values(), key=lambda issue: _WORST_FIRST.index(issue.severity))
