"""Read a session and judge it: guidance, the audit, confidence and the handoff."""

from thoughtline.planning.auditing import Audit, audit
from thoughtline.planning.findings import AuditCheck, AuditFinding
from thoughtline.planning.handing_off import Handoff, handoff
from thoughtline.planning.loose_ends import guidance
from thoughtline.planning.modes import Modes, read_modes
from thoughtline.planning.scores import (
    ConfidenceReport,
    branch_score,
    confidence_report,
    hypothesis_score,
    rank_hypotheses,
)

__all__ = [
    "Audit",
    "AuditCheck",
    "AuditFinding",
    "ConfidenceReport",
    "Handoff",
    "Modes",
    "audit",
    "branch_score",
    "confidence_report",
    "guidance",
    "handoff",
    "hypothesis_score",
    "rank_hypotheses",
    "read_modes",
]
