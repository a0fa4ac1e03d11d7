"""What a call asks for, in the model's own terms."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from thoughtline.core.notes import Evidence, Note, Outcome, Proposal
from thoughtline.core.values import Kind, Mode

NEXT = 0  # As a number: the model left it out.

NO_NUMBER = "the next number was used"
NO_TOTAL = "the estimate is unchanged"
NO_FLAG = "it was taken as true"


@attrs.define(weakref_slot=False)
class Step:
    """One thought to record. Numbers here are the model's labels, and may be wrong.

    Leave `number` as None if your tool has no counter. Then a call continues the latest session,
    and the call after a `final` one starts another.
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
