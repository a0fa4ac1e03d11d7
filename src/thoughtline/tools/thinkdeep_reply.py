"""What `thinkdeep` tells the model: mid-way, at the end, and about the review."""

from typing import Any

from thoughtline.core.notes import Background, File, Finding, Focus, Image, Opinion, Review, Symbol
from thoughtline.core.session import Session
from thoughtline.core.values import Thought
from thoughtline.expert.attachments import image_name, relevant_files
from thoughtline.expert.request import level_of
from thoughtline.planning.wording import issues_of, texts_of
from thoughtline.tools.base import Reply
from thoughtline.tools.fitting import LONGEST_REPLY, fit, fit_text, size
from thoughtline.tools.linking import working_theory

_LEAST_SUMMARY = 5_000  # Characters that a long review leaves for the summary.
_BY_STEP = ("key_findings", "hypothesis_history", "confidence_history")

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
    "cut_short": "string",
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
    level = level_of(thought.confidence)
    theory = working_theory(session)
    data: dict[str, Any] = {
        "status": "pause_for_thinkdeep",
        "step_number": thought.label,
        "total_steps": thought.total,
        "next_step_required": not thought.final,
        "thinking_status": {
            "current_confidence": level,
            "hypothesis_id": theory and theory.id,
            "steps_recorded": session.step_count,
        },
        "required_actions": [] if thought.final else [_ACTIONS[level]],
        "next_steps": f"Do that, then send step {session.next_label} with this continuation_id.",
    }
    if thought.final:
        data["status"] = "deep_thinking_complete_ready_for_implementation"
        data["next_steps"] = _UNREVIEWED
        data["thinking_complete"] = True
        data["complete_thinking"] = _summary(session, thought)
    return data


def add_review(reply: Reply, review: Thought) -> None:
    (note,) = review.notes_of(Review)
    data = reply.data
    data["status"] = "calling_expert_analysis"
    data["next_steps"] = _AFTER_REVIEW[note.verdict]
    data["expert_analysis"] = review.text
    if note.verdict:
        data["expert_verdict"] = note.verdict.value
    if note.reviewer:
        data["expert_model"] = note.reviewer
    if note.omitted:
        data["not_shown_to_expert"] = fit([*note.omitted], _LEAST_SUMMARY)
    _keep_within_bounds(reply)


def add_no_review(reply: Reply, reason: str, *, retry: bool = False) -> None:
    reply.data["no_review"] = f"No review took place. {reason}"
    if retry:
        reply.data["next_steps"] = _TRY_AGAIN + _UNREVIEWED
    _keep_within_bounds(reply)


def _keep_within_bounds(reply: Reply) -> None:
    """The review is what the model has not seen, so it comes first and is the last to be cut."""
    data = reply.data
    summary = data.pop("complete_thinking", {})
    if size(data) + size({"complete_thinking": summary}) > LONGEST_REPLY:
        data["cut_short"] = (
            "This reply was cut to fit. Read your steps with recall. The user can read it all "
            f"with: thoughtline show {reply.session_id}"
        )
        if review := data.get("expert_analysis"):
            free = LONGEST_REPLY - size(data) + size(review) - min(size(summary), _LEAST_SUMMARY)
            data["expert_analysis"] = fit_text(review, free - size("complete_thinking"))
        free = LONGEST_REPLY - size(data) - size("complete_thinking")
        summary = _turned_round(fit(_turned_round(summary), free))
    data["complete_thinking"] = summary


def _turned_round(summary: dict[str, Any]) -> dict[str, Any]:
    """A list is cut from its end, and of these it is the latest items that must stay."""
    return {key: value[::-1] if key in _BY_STEP else value for key, value in summary.items()}


def _summary(session: Session, final: Thought) -> dict[str, Any]:
    theory = working_theory(session)
    return {
        "steps_completed": session.step_count,
        "final_confidence": level_of(final.confidence),
        "final_hypothesis": theory and theory.statement,
        "key_findings": texts_of(session, Finding),
        "issues_identified": [
            {"description": issue.text, "severity": issue.rating} for _, issue in issues_of(session)
        ],
        # A file was looked at even if the step that says so has been withdrawn.
        "files_analyzed": [
            *dict.fromkeys(file.path for each in session.thoughts for file in each.notes_of(File))
        ],
        "relevant_files": relevant_files(session),
        "relevant_context": texts_of(session, Symbol),
        "images": [image_name(image.source) for _, image in session.standing(Image)],
        "problem_context": texts_of(session, Background),
        "focus_areas": texts_of(session, Focus),
        "hypothesis_history": [
            {"step": session.thought(each.thought).ref, "hypothesis": each.statement}
            for each in session.hypotheses.values()
            if each.thought
        ],
        "confidence_history": [
            {"step": thought.ref, "confidence": level_of(thought.confidence)}
            for thought in session.thoughts
            if thought.confidence is not None
        ],
    }
