"""A session for people to read: as text, Markdown, Mermaid or HTML."""

from thoughtline.views.html import to_html, to_notebook
from thoughtline.views.markdown import to_markdown
from thoughtline.views.mermaid import to_mermaid
from thoughtline.views.text import to_text

__all__ = ["to_html", "to_markdown", "to_mermaid", "to_notebook", "to_text"]
