"""What a call asks for, in the model's own terms, and how secrets are taken out of that."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Any, TypeVar, cast

import attrs

from thoughtline.core.metadata import freeze
from thoughtline.core.notes import Evidence, Note, Outcome, Proposal
from thoughtline.core.values import Kind, Mode

T = TypeVar("T")
Redact = Callable[[str], str]

NEXT = 0  # As a number: the model left it out.

NO_NUMBER = "the next number was used"
NO_TOTAL = "the estimate is unchanged"
NO_FLAG = "it was taken as true"
QUOTES = "Evidence: exact text from other tools' results."

_REMOVED = "[removed]"
# These name things that we issued, or hold no prose. Quotes are redacted once they are looked up.
_KEPT_AS_THEY_ARE = {
    *("hypothesis", "replaces", "handle", "token", "continues"),
    *("kind", "mode", "verdict", "depth", "quotes"),
}


@attrs.define(weakref_slot=False)
class Step:
    """One thought to record. Numbers here are the model's labels, and may be wrong.

    Attributes:
        text: What was thought.
        number: The model's counter, which routes the call. With None, calls go to one session
            until a final one, and the next starts another.
        total: Its estimate of how many steps there will be.
        final: Whether it finishes the session.
        revises: The label of the thought that it replaces.
        is_revision: False marks `revises` as a placeholder.
        origin: The label of the thought that a new branch leaves from.
        branch: The name of its branch.
        needs_more: The estimate is too low.
        kind: What it is for. By default, that follows from what it does.
        mode: The style of reasoning.
        confidence: From 0 to 1.
        proposal: A new hypothesis, or its statement.
        hypothesis: The id of the hypothesis that `verdict` and `evidence` are about.
        verdict: One of supports, refutes and inconclusive.
        keep: Branches to close as chosen.
        discard: Branches to drop.
        cites: The labels of the thoughts that it rests on.
        evidence: Notes for or against the hypothesis.
        notes: Any other notes.
        metadata: Your own JSON values.
        quotes: Texts to look up in the tool results that the call was given.
        unresolved: It finishes the session without settling the task.
        theory: The one working hypothesis. New text replaces the one before.
        handle: For `ByHandle`, the session that it belongs to.
        continues: For `ByHandle`, the session to carry on from.
        terms: For `ByHandle`, the fields of a `Brief` that were sent.
        token: For `ByToken`, the token of the session that it belongs to.
    """

    text: str
    number: int | None = None
    total: int | None = None
    final: bool = False
    revises: int | None = None
    is_revision: bool | None = None
    origin: int | None = None
    branch: str | None = None
    needs_more: bool = False
    kind: Kind | str | None = None
    mode: Mode | str | None = None
    confidence: float | None = None
    proposal: Proposal | str | None = None
    hypothesis: str | None = None
    verdict: Outcome | str | None = None
    keep: Sequence[str] = ()
    discard: Sequence[str] = ()
    cites: Sequence[int] = ()
    evidence: Sequence[Evidence] = ()
    notes: Sequence[Note] = ()
    metadata: Mapping[str, Any] | None = None
    quotes: Sequence[str] = ()
    unresolved: bool = False
    theory: str | None = None
    handle: str | None = None
    continues: str | None = None
    terms: Mapping[str, Any] | None = None
    token: str | None = None


def redacted(value: T, redact: Redact) -> T:
    """A copy of a step, a note, a brief or a JSON value, with `redact` applied to each text."""
    return cast(T, _redacted(value, redact))


def _redacted(value: Any, redact: Redact) -> Any:
    if isinstance(value, str):
        return value if isinstance(value, Enum) or not value.strip() else _text(value, redact)
    if isinstance(value, list | tuple):
        return [_redacted(item, redact) for item in value]
    if isinstance(value, Mapping):
        return {_redacted(key, redact): _redacted(item, redact) for key, item in value.items()}
    if not attrs.has(type(value)):
        return value
    changes = {}
    for name in attrs.fields_dict(type(value)).keys() - _KEPT_AS_THEY_ARE:
        field = getattr(value, name)
        if name == "terms" and field:
            changes[name] = {
                key: term if key in _KEPT_AS_THEY_ARE else _redacted(term, redact)
                for key, term in field.items()
            }
        elif field:
            changes[name] = _redacted(freeze(field) if name == "metadata" else field, redact)
    return attrs.evolve(value, **changes)


def _text(text: str, redact: Redact) -> str:
    safe = redact(text)
    if not isinstance(safe, str):
        raise TypeError(f"redact must return text, not {type(safe).__name__}.")
    return safe if safe.strip() else _REMOVED
