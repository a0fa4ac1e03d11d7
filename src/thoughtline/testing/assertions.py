"""Assertions on a session. A failure shows the whole session."""

from collections.abc import Iterable

from thoughtline.core import validation as v
from thoughtline.core.session import Session
from thoughtline.planning import AuditCheck, Support, audit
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


def assert_audit_passes(
    session: Session, *, add: Iterable[AuditCheck] = (), drop: Iterable[str] = ()
) -> None:
    """The audit passes. `add` and `drop` choose its checks, as for `audit`."""
    add, drop = v.items("add", add), v.items("drop", drop)
    report = audit(session, add=add, drop=drop)
    _require(report.passed, session, str(report), add, drop)


def assert_audit_finds(
    session: Session, code: str, *, add: Iterable[AuditCheck] = (), drop: Iterable[str] = ()
) -> None:
    """The audit has a finding with this code. `add` and `drop` are as for `audit`."""
    add, drop = v.items("add", add), v.items("drop", drop)
    codes = [finding.code for finding in audit(session, add=add, drop=drop).findings]
    _require(code in codes, session, f"The audit found {codes}, and not {code!r}.", add, drop)


def assert_support(
    session: Session,
    support: Support | str,
    *,
    add: Iterable[AuditCheck] = (),
    drop: Iterable[str] = (),
) -> None:
    """The answer has exactly this support, whether or not the audit passes.

    Args:
        session: The session.
        support: One of observed, claimed, unresolved and none.
        add: Checks of your own, as for `audit`.
        drop: The codes of checks to leave out.

    Raises:
        InputError: `support` is none of those four.
    """
    expected = v.member("support", support, Support)
    add, drop = v.items("add", add), v.items("drop", drop)
    found = audit(session, add=add, drop=drop).support
    message = f"The support is {found} ({found.meaning}), not {expected}."
    _require(found is expected, session, message, add, drop)


def _require(
    holds: object,
    session: Session,
    message: str,
    add: Iterable[AuditCheck] = (),
    drop: Iterable[str] = (),
) -> None:
    if not holds:
        raise AssertionError(f"{message}\n\n{to_text(session, add=add, drop=drop)}")
