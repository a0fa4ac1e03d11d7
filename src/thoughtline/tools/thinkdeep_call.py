"""The parameters of the `thinkdeep` tool, and the step that they describe."""

import attrs

from thoughtline.core.notes import (
    Background,
    File,
    Finding,
    Focus,
    Image,
    Issue,
    Note,
    Severity,
    Symbol,
)
from thoughtline.core.values import Kind
from thoughtline.expert.levels import SCORES, Level
from thoughtline.expert.request import ThinkingMode
from thoughtline.tools.parameters import Counter, Fraction, Reference, param
from thoughtline.tools.step import NEXT, NO_FLAG, NO_NUMBER, NO_TOTAL, Step

# These steer a call and are not recorded, so a resend may change them.
UNRECORDED = ("continuation_id", "model", "temperature", "thinking_mode", "use_assistant_model")


@attrs.define
class IssueArgument:
    description: str
    severity: Severity | None = None


@attrs.define(weakref_slot=False)
class ThinkDeepCall:
    step: str = param("What you examined or decided in this step.")
    step_number: Counter = param(
        "This step's number. 1 starts an investigation.", default=NEXT, if_missing=NO_NUMBER
    )
    total_steps: Counter | None = param(
        "Steps you expect in all. Change it freely.", default=None, if_missing=NO_TOTAL
    )
    next_step_required: bool = param(
        "False on the step that concludes.", default=True, if_missing=NO_FLAG
    )
    findings: str | None = param(
        "What this step showed.", default=None, if_missing="this step has none"
    )
    confidence: Level | None = None
    hypothesis: str | None = param("Your working theory. New text replaces it.", default=None)
    continuation_id: str | None = param("From your last reply. Never invent one.", default=None)
    backtrack_from_step: Reference | None = param(
        "An earlier step that this one replaces, findings and all.", default=None
    )
    problem_context: str | None = param("Background, once, on step 1.", default=None)
    focus_areas: tuple[str, ...] = param("What to concentrate on.", default=())
    files_checked: tuple[str, ...] = param("Paths you looked at.", default=())
    relevant_files: tuple[str, ...] = param("Paths that matter.", default=())
    relevant_context: tuple[str, ...] = param("Functions or settings that matter.", default=())
    issues_found: tuple[IssueArgument, ...] = ()
    images: tuple[str, ...] = param("Paths or base64.", default=())
    use_assistant_model: bool = param("Final step: false skips the review.", default=True)
    model: str | None = param("Final step: the reviewer. Omit for the default.", default=None)
    temperature: Fraction | None = param("Final step: the reviewer's, 0 to 1.", default=None)
    thinking_mode: ThinkingMode | None = param("Final step: the reviewer's effort.", default=None)

    def as_step(self) -> Step:
        """The step, less its theory, which depends on the investigation that it joins."""
        final, revises = not self.next_step_required, self.backtrack_from_step
        step = Step(self.step, self.step_number, self.total_steps, final, revises)
        step.notes = self._notes()
        if self.confidence:
            step.confidence = SCORES[self.confidence]
        if final and not revises:
            step.kind = Kind.CONCLUSION
        return step

    def _notes(self) -> list[Note]:
        notes: list[Note] = [Finding(self.findings)] if self.findings else []
        if self.problem_context:
            notes.append(Background(self.problem_context))
        if self.focus_areas:
            notes += map(Focus, dict.fromkeys(self.focus_areas))
        if self.files_checked or self.relevant_files:
            files = dict.fromkeys(self.files_checked, False)
            files.update(dict.fromkeys(self.relevant_files, True))
            notes += [File(path, relevant) for path, relevant in files.items()]
        if self.relevant_context:
            notes += map(Symbol, dict.fromkeys(self.relevant_context))
        if self.issues_found:
            notes += [Issue(issue.description, issue.severity) for issue in self.issues_found]
        if self.images:
            notes += map(Image, dict.fromkeys(self.images))
        return notes
