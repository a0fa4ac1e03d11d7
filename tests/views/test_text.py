import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from views.sessions import HOSTILE, everywhere, new, sprawling

from thoughtline import InputError, Limits
from thoughtline.escaping import for_terminal, to_json
from thoughtline.views import to_text

ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\ud800-\udfff]")


def test_a_branch_sits_under_its_origin():
    session = new("Task")
    session.think("One.\n● 9 fake\n· revised by 9", label=4)
    session.think("Two.")
    session.branch("a", "Three.", origin=1)
    session.branch("b", "Four.", origin=3)
    session.consolidate("Five.", discard={"b": "No."})
    assert (
        to_text(session).split("\n\n")[1]
        == """\
● 1 (label 4) One.
│    ● 9 fake
│    · revised by 9
├─╮ branch a · still open
│ ● 3  Three.
│ │  · branches from 1 (label 4)
│ ├─╮ branch b · discarded by 5
│ │ ○ 4  Four.
│ │ │  · discarded by 5 · branches from 3
● 2  Two.
● 5  Five.
│  · consolidation
│  · Discards: b: No."""
    )


def test_thousands_of_nested_branches_stay_narrow():
    session = new(limits=Limits(3000, 3000))
    for number in range(3000):
        session.branch(f"b{number}", "Deeper.")
    tree = to_text(session).split("\n\n")[1].splitlines()
    assert sum(line.endswith(" Deeper.") for line in tree) == 3000
    assert max(map(len, tree)) < 60


def test_lines_wrap_at_the_width_and_lose_no_word():
    session = sprawling(40)
    wrapped = to_text(session, width=60)
    assert max(map(len, wrapped.splitlines())) <= 60
    assert re.findall(r"\w+", wrapped) == re.findall(r"\w+", to_text(session))
    with pytest.raises(InputError, match="width"):
        to_text(session, width=0)


@pytest.mark.parametrize("text", HOSTILE)
def test_the_only_escapes_are_our_colours(text):
    plain, coloured = to_text(everywhere(text)), to_text(everywhere(text), color=True)
    assert not ACTIVE.search(plain)
    assert coloured != plain == re.sub("\x1b\\[[0-9]+m", "", coloured)


@given(st.text(st.characters(max_codepoint=0x2100) | st.just("\ud83d")))
def test_no_text_can_act_on_a_terminal(text):
    assert not ACTIVE.search(for_terminal(text))
    assert not ACTIVE.search(to_json(text).replace("\x7f", ""))
    assert json.loads(to_json(text)) == text


def test_control_characters_are_spelled_out():
    assert for_terminal("a\x1b[2J\r\nb\rc\u202e\t缓") == "a\\x1b[2J\nb\\rc\\u202e\t缓"
