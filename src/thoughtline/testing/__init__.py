"""For testing code that uses thoughtline. Nothing here needs pytest."""

from thoughtline.testing.assertions import (
    assert_audit_finds,
    assert_audit_passes,
    assert_finished,
    assert_hypothesis,
    assert_support,
    assert_thoughts,
)
from thoughtline.testing.contracts import SerializerContract
from thoughtline.testing.fakes import FixedClock, ScriptedExpert, SequentialIds, sample_sessions
from thoughtline.testing.store_contract import StoreContract

__all__ = [
    "FixedClock",
    "ScriptedExpert",
    "SequentialIds",
    "SerializerContract",
    "StoreContract",
    "assert_audit_finds",
    "assert_audit_passes",
    "assert_finished",
    "assert_hypothesis",
    "assert_support",
    "assert_thoughts",
    "sample_sessions",
]
