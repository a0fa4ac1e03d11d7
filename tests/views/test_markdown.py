import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from views.sessions import HOSTILE, everywhere, small

from thoughtline.escaping import for_markdown, for_terminal
from thoughtline.planning import handoff
from thoughtline.views import to_markdown

render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
PIECES = [*"\\`*_[]()<>&|~$#!-+=:.1a \t\n\r\x1b\xa0", "```", "---", "&lt;", "http://", "    "]


def shown(html):
    return unescape(html.replace("<br>", "\n"))


def shape(html):
    return re.findall("<(?!br>)[^>]*>", html)


@given(st.lists(st.sampled_from(PIECES)).map("".join).filter(str.strip))
def test_any_text_is_one_paragraph_or_list_item_as_written(text):
    expected = for_terminal(text).strip()
    paragraph, item = render(for_markdown(text)), render(f"- {for_markdown(text)}")
    assert shape(paragraph) == ["<p>", "</p>"]
    assert shown(paragraph[3:-5]) == expected
    assert shape(item) == ["<ul>", "<li>", "</li>", "</ul>"]


def test_an_address_is_not_left_for_github_to_link():
    assert for_markdown("https://a.test/_b www.a.test") == r"https\://a.test/\_b www\.a.test"


@pytest.mark.parametrize("text", HOSTILE)
@pytest.mark.parametrize("write", [to_markdown, lambda session: handoff(session).markdown()])
def test_hostile_text_changes_no_structure(write, text):
    html = render(write(everywhere(text)))
    harmless = re.sub(r"\S", "a", text)
    assert shape(html) == shape(render(write(everywhere(harmless))))
    assert for_terminal(text) in shown(html)
    assert html.replace("\n", "").isprintable()


def test_the_report():
    assert to_markdown(small()).startswith(
        """\
# Why do exports time out?

finished · 5 thoughts · confidence 0.81 · 2023-11-14 22:13 UTC · view0000001

## Answer

Stream the export.

## Audit

**The audit passed. Support: claimed (it rests only on the writer's word).**

## Thoughts

- **1, revised by 3:** Only large exports fail.
  - confidence 0.60
"""
    )
