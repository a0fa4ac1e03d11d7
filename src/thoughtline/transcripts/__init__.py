"""Any agent's messages or log in, its tool calls and their results out."""

from thoughtline.transcripts.log import observations
from thoughtline.transcripts.records import Call, Reader, Result

__all__ = ["Call", "Reader", "Result", "observations"]
