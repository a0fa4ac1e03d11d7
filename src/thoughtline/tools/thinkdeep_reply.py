"""What `thinkdeep` tells the model: mid-way, at the end, and about the review."""

from typing import Any

from thoughtline.core.notes import Background, Finding, Focus, Opinion, Review, Symbol
from thoughtline.core.session import Session
from thoughtline.core.values import Thought
from thoughtline.expert import gathering
from thoughtline.expert.attachments import image_name
from thoughtline.expert.levels import level_of
from thoughtline.tools.thinkdeep_theory import working_theory

OUTPUT = {
    "status": "string",
    "step_number": "integer",
    "total_steps": "integer",
    "next_step_required": "boolean",
    "continuation_id": "string",
    "thinking_status": "object",
    "required_actions": "array",
    "next_steps": "string",
    "thinking_complete": "boolean",
    "complete_thinking": "object",
    "expert_analysis": "string",
    "expert_verdict": "string",
    "expert_model": "string",
    "not_shown_to_expert": "array",
    "no_review": "string",
}

_ACTIONS = {
    None: "Gather evidence, and state your theory and your confidence in it.",
    "exploring": "Survey the code and the symptoms, and form a theory that can be tested.",
    "low": "Find the observation that would tell your theory from its rivals.",
    "medium": "Test the theory directly. If a step was wrong, use backtrack_from_step.",
    "high": "Try to disprove the theory: look for a case that it does not explain.",
    "very_high": "Rule out the strongest alternative, and check the edge cases.",
    "almost_certain": "Settle the last doubt, then conclude.",
    "certain": "Conclude: send the answer and its evidence with next_step_required false.",
}
_AFTER_REVIEW = {
    None: "Weigh the review against your evidence, then give the user both.",
    Opinion.AGREES: "The reviewer agrees. Give the user your conclusion, with any caveats raised.",
    Opinion.DISAGREES: "The reviewer disagrees. Check its objections in a further step with this "
    "continuation_id, or tell the user of them.",
    Opinion.NEEDS_MORE: "The reviewer wants more evidence. Gather it in a further step with this "
    "continuation_id, or tell the user what is missing.",
}
_UNREVIEWED = "Give the user your conclusion, and say that it was not reviewed."
_TRY_AGAIN = "To try the review again, resend this step with this continuation_id. Otherwise: "


def progress(session: Session, thought: Thought) -> dict[str, Any]:
    state = session._state
    level = level_of(thought.confidence)
    theory = working_theory(state)
    data: dict[str, Any] = {
        "status": "pause_for_thinkdeep",
        "step_number": thought.label,
        "total_steps": thought.total,
        "next_step_required": not thought.final,
        "thinking_status": {
            "current_confidence": level,
            "hypothesis_id": theory and theory.id,
            "steps_recorded": thought.number - state.review_count,
        },
        "required_actions": [] if thought.final else [_ACTIONS[level]],
        "next_steps": f"Do that, then send step {state.label + 1} with this continuation_id.",
    }
    if thought.final:
        data["status"] = "deep_thinking_complete_ready_for_implementation"
        data["next_steps"] = _UNREVIEWED
        data["thinking_complete"] = True
        data["complete_thinking"] = _summary(session, thought)
    return data


def add_review(data: dict[str, Any], review: Thought) -> None:
    (note,) = review.notes_of(Review)
    data["status"] = "calling_expert_analysis"
    data["next_steps"] = _AFTER_REVIEW[note.verdict]
    data["expert_analysis"] = review.text
    if note.verdict:
        data["expert_verdict"] = note.verdict.value
    if note.reviewer:
        data["expert_model"] = note.reviewer
    if note.omitted:
        data["not_shown_to_expert"] = [*note.omitted]


def add_no_review(data: dict[str, Any], reason: str, *, retry: bool = False) -> None:
    data["no_review"] = f"No review took place. {reason}"
    if retry:
        data["next_steps"] = _TRY_AGAIN + _UNREVIEWED


def add_notice(data: dict[str, Any], notice: str) -> None:
    if notice not in (earlier := data.get("notice", "")):
        data["notice"] = f"{earlier} {notice}".lstrip()


def _summary(session: Session, final: Thought) -> dict[str, Any]:
    state = session._state
    theory = working_theory(state)
    return {
        "steps_completed": final.number - state.review_count,
        "final_confidence": level_of(final.confidence),
        "final_hypothesis": theory and theory.statement,
        "key_findings": gathering.texts(session.notes(Finding)),
        "issues_identified": [
            {"description": issue.text, "severity": issue.severity and issue.severity.value}
            for issue in gathering.issues(session)
        ],
        "files_analyzed": gathering.checked_files(session),
        "relevant_files": gathering.relevant_files(session),
        "relevant_context": gathering.texts(session.notes(Symbol)),
        "images": [*map(image_name, gathering.image_sources(session))],
        "problem_context": gathering.texts(gathering.ever(session, Background)),
        "focus_areas": gathering.texts(gathering.ever(session, Focus)),
        "hypothesis_history": [
            {"step": state.ref(case.thought), "hypothesis": case.statement}
            for case in state.cases.values()
            if case.thought
        ],
        "confidence_history": [
            {"step": thought.ref, "confidence": level_of(thought.confidence)}
            for thought in state.thoughts
            if thought.confidence is not None
        ],
    }
