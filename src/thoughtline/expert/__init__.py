"""Have another model review a session."""

from typing import TYPE_CHECKING

from thoughtline.expert.request import Expert, Picture, ReviewError, ReviewRequest, ThinkingMode
from thoughtline.extras import lazy_names

if TYPE_CHECKING:
    from thoughtline.expert.model import ModelExpert
    from thoughtline.expert.reviewing import areview, review
else:
    __getattr__ = lazy_names(__name__, ModelExpert="model", areview="reviewing", review="reviewing")

__all__ = [
    "Expert",
    "ModelExpert",
    "Picture",
    "ReviewError",
    "ReviewRequest",
    "ThinkingMode",
    "areview",
    "review",
]
