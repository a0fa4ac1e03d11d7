"""Have another model review a session."""

from typing import TYPE_CHECKING

from thoughtline.expert.request import (
    Expert,
    Level,
    Picture,
    ReviewError,
    ReviewRequest,
    ThinkingMode,
)
from thoughtline.extras import lazy_names

if TYPE_CHECKING:
    from thoughtline.expert.consultation import areview, review
    from thoughtline.expert.model import ModelExpert
else:
    __getattr__ = lazy_names(
        __name__, ModelExpert="model", areview="consultation", review="consultation"
    )

__all__ = [
    "Expert",
    "Level",
    "ModelExpert",
    "Picture",
    "ReviewError",
    "ReviewRequest",
    "ThinkingMode",
    "areview",
    "review",
]
