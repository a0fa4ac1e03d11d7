"""Run the checks over a session."""

from collections.abc import Iterable, Mapping

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import invalid
from thoughtline.core.metadata import Metadata
from thoughtline.core.session import Session
from thoughtline.planning.checks import CHECKS
from thoughtline.planning.findings import AuditCheck, AuditFinding, Level

NOT_APPLICABLE = "not applicable"


@attrs.frozen(repr=False)
class Audit:
    """The findings, worst first, and each check's result: clear, found or not applicable."""

    findings: tuple[AuditFinding, ...]
    results: Mapping[str, str]

    @property
    def errors(self) -> tuple[AuditFinding, ...]:
        """The findings that fail the audit."""
        return tuple(finding for finding in self.findings if finding.severity is Level.ERROR)

    @property
    def passed(self) -> bool:
        """Whether no finding is an error."""
        return not self.errors

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        verdict = "The audit passed." if self.passed else "The audit failed."
        return "\n".join([verdict, *map(str, self.findings)])

    def __repr__(self) -> str:
        return f"<Audit {'passed' if self.passed else 'failed'}, {len(self.findings)} findings>"


def audit(session: Session, *, add: Iterable[AuditCheck] = (), drop: Iterable[str] = ()) -> Audit:
    """Judge a session's structure. An added check replaces a built-in one with the same code."""
    checks = {}
    for check in (*CHECKS, *v.items("add", add)):
        if not isinstance(check, AuditCheck):
            raise invalid("A check to add", "an AuditCheck", check)
        checks[check.code] = check
    for code in dict.fromkeys(v.items("drop", drop)):
        if checks.pop(code, None) is None:
            raise invalid("A code to drop", f"one of {', '.join(checks)}", code)
    findings: list[AuditFinding] = []
    results = {}
    with session._lock:
        for code, check in checks.items():
            if not check.applies_to(session):
                results[code] = NOT_APPLICABLE
                continue
            severity = check.level
            if severity is Level.GATE:
                severity = Level.ERROR if session.brief else Level.WARNING
            found = [
                AuditFinding(code, severity, tuple(n), line) for n, line in check.find(session)
            ]
            results[code] = "found" if found else "clear"
            findings += found
    worst_first = list(Level)
    findings.sort(key=lambda finding: worst_first.index(finding.severity))
    return Audit(tuple(findings), Metadata(results))
