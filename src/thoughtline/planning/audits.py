"""Run the checks over a session, with the user's own."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import attrs
from attrs.converters import optional
from typing_extensions import override

from thoughtline.core import validation as v
from thoughtline.core.errors import invalid
from thoughtline.core.header import Ability
from thoughtline.core.metadata import Metadata
from thoughtline.core.session import Session
from thoughtline.planning.answers import Basis, Support
from thoughtline.planning.checks import CHECKS, BuiltInCheck, Flaw, Level

NOT_APPLICABLE = "not applicable"

_WORST_FIRST = list(Level)


def _level(value: Level | str) -> Level:
    return v.member("level", value, Level)


def _ability(value: Ability | str) -> Ability:
    return v.member("needs", value, Ability)


@attrs.frozen
class AuditCheck:
    """A check of your own.

    Attributes:
        code: Its name. With a built-in check's code, it takes the place of that one.
        level: One of error, gate, warning and info.
        find: Takes a copy of the session, and yields (thought numbers, a line of advice) for
            each thing wrong. No lock is held while it runs.
        needs: The ability without which the writer could not have met it.

    Raises:
        InputError: A field has the wrong type.
    """

    code: str = attrs.field(validator=v.must(v.short_text))
    level: Level = attrs.field(converter=_level)
    find: Callable[[Session], Iterable[tuple[Iterable[int], str]]] = attrs.field(
        repr=False, validator=v.must(v.function)
    )
    needs: Ability | None = attrs.field(default=None, converter=optional(_ability))


@attrs.frozen
class AuditFinding:
    """One thing wrong.

    Attributes:
        code: The check that found it.
        severity: One of error, warning and info.
        thoughts: The numbers of the thoughts concerned.
        advice: What to do about it, in the writer's own labels.
    """

    code: str
    severity: Level
    thoughts: tuple[int, ...]
    advice: str

    @override
    def __str__(self) -> str:
        return f"{self.severity} {self.code}: {self.advice}"


@attrs.frozen(repr=False)
class Audit:
    """The verdict on a session. It is true if it passed.

    Attributes:
        findings: What is wrong, worst first.
        results: Each check's result by its code: "clear", "found" or "not applicable".
        support: How the answer is known: observed, claimed, unresolved or none.
    """

    findings: tuple[AuditFinding, ...]
    results: Mapping[str, str]
    support: Support = Support.NONE

    @property
    def errors(self) -> tuple[AuditFinding, ...]:
        """The findings that fail the audit."""
        return tuple(finding for finding in self.findings if finding.severity is Level.ERROR)

    @property
    def passed(self) -> bool:
        """Whether there is an answer, and no finding is an error. See `support` for how sure."""
        return not self.errors and self.support is not Support.UNRESOLVED

    @property
    def headline(self) -> str:
        """The verdict and the support, in a line."""
        verdict = "passed" if self.passed else "failed"
        return f"The audit {verdict}. Support: {self.support} ({self.support.meaning})."

    def __bool__(self) -> bool:
        return self.passed

    @override
    def __str__(self) -> str:
        return "\n".join([self.headline, *map(str, self.findings)])

    @override
    def __repr__(self) -> str:
        verdict = "passed" if self.passed else "failed"
        return f"<Audit {verdict}, support {self.support}, {len(self.findings)} findings>"


def audit(session: Session, *, add: Iterable[AuditCheck] = (), drop: Iterable[str] = ()) -> Audit:
    """Judge a session's structure, and what its answer rests on.

    Args:
        session: The session, from any tool or from your own code.
        add: Checks of your own.
        drop: The codes of checks to leave out.

    Raises:
        InputError: `add` holds something other than checks, or `drop` an unknown code.
    """
    return judge(Basis(v.instance(Session)("session", session)), add, drop)


def checked_checks(name: str, checks: Iterable[AuditCheck]) -> tuple[AuditCheck, ...]:
    found = v.items(name, checks)
    for check in found:
        if not isinstance(check, AuditCheck):
            raise invalid("A check to add", "an AuditCheck", check)
    return found


def judge(basis: Basis, add: Iterable[AuditCheck], drop: Iterable[str]) -> Audit:
    checks: dict[str, BuiltInCheck | AuditCheck] = {check.code: check for check in CHECKS}
    checks.update((check.code, check) for check in checked_checks("add", add))
    for code in dict.fromkeys(v.items("drop", drop)):
        if checks.pop(code, None) is None:
            raise invalid("A code to drop", f"one of {', '.join(checks)}", code)
    session = basis.session
    findings: list[AuditFinding] = []
    results = {}
    for code, check in checks.items():
        if session.header.allows(check.needs):
            count = len(findings)
            findings += _run(check, basis)
            results[code] = "found" if len(findings) > count else "clear"
        else:
            results[code] = NOT_APPLICABLE
    findings.sort(key=lambda finding: _WORST_FIRST.index(finding.severity))
    failing = bool(findings) and findings[0].severity is Level.ERROR
    ran_out = failing and session.thoughts_left < 0
    return Audit(
        findings=tuple(findings),
        results=Metadata(results),
        support=Support.UNRESOLVED if ran_out else basis.support,
    )


def _run(check: BuiltInCheck | AuditCheck, basis: Basis) -> Iterator[AuditFinding]:
    level = check.level
    if level is Level.GATE:
        level = Level.ERROR if basis.session.brief else Level.WARNING
    if isinstance(check, BuiltInCheck):
        flaws = check.find(basis)
    else:
        flaws = (Flaw(numbers, advice) for numbers, advice in check.find(basis.session))
    for flaw in flaws:
        numbers = tuple(number for number in flaw.thoughts if number)
        yield AuditFinding(check.code, Level.WARNING if flaw.minor else level, numbers, flaw.advice)
