"""Assertions on a session. A failure shows the whole session."""

from collections.abc import Iterable

from thoughtline.core.session import Session
from thoughtline.planning import audit
from thoughtline.views import to_text

__tracebackhide__ = __unittest = True  # Test runners then point at the caller's line.


def assert_finished(session: Session) -> None:
    """The last thought, reviews aside, is final."""
    _require(session.finished, session, "The session is not finished.")


def assert_thoughts(session: Session, texts: Iterable[str]) -> None:
    """The live thoughts have exactly these texts, in this order."""
    found, expected = [thought.text for thought in session.live()], list(texts)
    _require(found == expected, session, f"The live thoughts are {found}, not {expected}.")


def assert_hypothesis(session: Session, id: str, status: str) -> None:
    """The hypothesis exists and has this status."""
    hypothesis = session.hypotheses.get(id)
    found = hypothesis.status if hypothesis else "missing"
    _require(hypothesis and found == status, session, f"{id} is {found}, not {status}.")


def assert_audit_passes(session: Session) -> None:
    """The audit finds no error."""
    report = audit(session)
    _require(report.passed, session, str(report))


def assert_audit_finds(session: Session, code: str) -> None:
    """The audit has a finding with this code."""
    codes = [finding.code for finding in audit(session).findings]
    _require(code in codes, session, f"The audit found {codes}, and not {code!r}.")


def _require(holds: object, session: Session, message: str) -> None:
    if not holds:
        raise AssertionError(f"{message}\n\n{to_text(session)}")
