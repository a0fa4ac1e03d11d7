"""Read a session and judge it: guidance, the audit, confidence, the handoff and other attempts."""

from thoughtline.planning.advice import guidance, outstanding
from thoughtline.planning.answers import Support
from thoughtline.planning.attempts import Comparison, Group, compare
from thoughtline.planning.audits import Audit, AuditCheck, AuditFinding, audit
from thoughtline.planning.checks import Level
from thoughtline.planning.handoffs import Handoff, Verification, handoff
from thoughtline.planning.modes import Modes, read_modes
from thoughtline.planning.scores import (
    ConfidenceReport,
    Drop,
    branch_score,
    confidence_report,
    hypothesis_score,
    rank_hypotheses,
)

__all__ = [
    "Audit",
    "AuditCheck",
    "AuditFinding",
    "Comparison",
    "ConfidenceReport",
    "Drop",
    "Group",
    "Handoff",
    "Level",
    "Modes",
    "Support",
    "Verification",
    "audit",
    "branch_score",
    "compare",
    "confidence_report",
    "guidance",
    "handoff",
    "hypothesis_score",
    "outstanding",
    "rank_hypotheses",
    "read_modes",
]
