"""A session for people to read: as text, Markdown, Mermaid or HTML."""

from thoughtline.views.text import to_text

__all__ = ["to_text"]
