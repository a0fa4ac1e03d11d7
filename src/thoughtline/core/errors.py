"""Every refusal: a stable code, what went wrong, and the way out."""

import reprlib


class ReasoningError(Exception):
    """Something was refused, and nothing changed.

    Attributes:
        code: A stable name for the cause, such as "unknown_thought".
        problem: What went wrong, as a sentence.
        remedy: The way out, as a sentence. It may be empty.
    """

    def __init__(self, code: str, problem: str, remedy: str = "") -> None:
        super().__init__(code, problem, remedy)
        self.code = code
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}".rstrip()


class InputError(ReasoningError, ValueError):
    """A value has the wrong type, or is out of range."""


class RuleError(ReasoningError):
    """A thought does not fit the session as it stands."""


class LimitError(ReasoningError):
    """A limit on thoughts, branches, revisions or size was reached."""


class FormatError(ReasoningError, ValueError):
    """Saved data is cut short, breaks a rule, or comes from a newer release."""


class StoreError(ReasoningError):
    """A store could not do what was asked."""


def invalid(name: str, expected: str, value: object) -> InputError:
    return InputError("invalid_value", f"{name} must be {expected}, not {preview(value)}.")


def too_large(name: str, limit: int, unit: str = "characters") -> LimitError:
    return LimitError(
        "too_large", f"{name} is over the limit of {limit:,} {unit}.", "Shorten it or split it up."
    )


def preview(value: object) -> str:
    """A short repr of any value, however large or deep."""
    try:
        return reprlib.repr(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return "a huge number"
