"""Which kind of deep reasoning a prompt asks for."""

import re

import attrs

from thoughtline.core.errors import invalid

# Code is matched first and left alone: a prompt that quotes a flag does not set it.
_TRIGGER = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`"
    r"|(?<![^\s(])(?:(?P<tool>--deepthink)|(?P<native>ultrathink))"
    r"(?=[.,:;!?)]*(?:\s|\Z))(?P<tail>[:,]?[ \t]*)",
    re.IGNORECASE | re.DOTALL,
)
_SUGGESTION = re.compile(
    r"\b(?:sequential[ -]thinking|deepthink|deep analysis|complex problem|architecture decision"
    r"|technology selection|trade[- ]?off|breaking change)s?\b",
    re.IGNORECASE,
)


@attrs.frozen
class Modes:
    """`deepthink` asks for the tool, and `ultrathink` for the model's own effort.

    `prompt` has both removed. `suggestions` are phrases that hint at the tool and set nothing.
    """

    prompt: str
    deepthink: bool
    ultrathink: bool
    suggestions: tuple[str, ...]

    @property
    def adaptive(self) -> bool:
        """Neither was asked for, so the model chooses its own depth."""
        return not (self.deepthink or self.ultrathink)


def read_modes(prompt: str) -> Modes:
    """Find `--deepthink` and `ultrathink` in a prompt, as whole words outside code."""
    if not isinstance(prompt, str):
        raise invalid("prompt", "text", prompt)
    asked = set()

    def strip(match: re.Match[str]) -> str:
        if match["tail"] is None:
            return match[0]
        asked.add("tool" if match["tool"] else "native")
        return ""

    rest = _TRIGGER.sub(strip, prompt)
    phrases = tuple(dict.fromkeys(phrase.lower() for phrase in _SUGGESTION.findall(rest)))
    return Modes(rest.strip() if asked else prompt, "tool" in asked, "native" in asked, phrases)
