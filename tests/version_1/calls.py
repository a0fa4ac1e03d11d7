"""The calls that release 0.1.0 took to make `calls.db` and `calls.sql`, by tool."""

NUMBERED = {"thoughtNumber": 1, "totalThoughts": 3, "nextThoughtNeeded": True}
CALLS = {
    "SequentialThinking": [
        {"thought": "The queue grows é.", **NUMBERED},
        {
            "thought": "Try more workers.",
            **NUMBERED,
            "thoughtNumber": 2,
            "branchFromThought": 1,
            "branchId": "workers",
            "isRevision": False,
            "needsMoreThoughts": True,
        },
    ],
    "DeepReasoning": [
        {"thought": "It may be DNS.", **NUMBERED, "hypothesis_statement": "DNS", "confidence": 0.4},
        {
            "thought": "It resolves.",
            **NUMBERED,
            "thoughtNumber": 2,
            "thought_type": "verification",
            "reasoning_mode": "critical",
            "hypothesis_id": "hyp_001",
            "verdict": "refutes",
        },
    ],
    "Reason": [
        {
            "thought": "Plan the move.",
            "task": "Move the database.",
            "constraints": ["No downtime"],
            "depth": "quick",
            "hypothesis": "A replica will do.",
        },
        {
            "thought": "A replica needs a restart.",
            "cites": [1],
            "notes": [{"type": "risk", "text": "Lag.", "mitigation": "Watch it."}],
            "checks": [{"aspect": "constraints", "passed": False, "reason": "It restarts."}],
            "tasks": [{"id": "a", "text": "Copy."}, {"id": "b", "text": "Switch.", "after": ["a"]}],
        },
    ],
    "ThinkDeep": [
        {
            "step": "Read the log.",
            "step_number": 1,
            "total_steps": 3,
            "next_step_required": True,
            "findings": "Two restarts.",
            "confidence": "low",
            "hypothesis": "It runs out of memory.",
        },
        {
            "step": "Read the limits.",
            "step_number": 2,
            "total_steps": 3,
            "next_step_required": True,
            "findings": "None is set.",
            "continuation_id": "1" * 32,
            "relevant_files": ["app.py"],
            "issues_found": [{"description": "No limit.", "severity": "high"}],
        },
    ],
}
