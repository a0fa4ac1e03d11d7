import pytest
from programs import node_package
from views.sessions import HOSTILE, everywhere, new, small, sprawling

from thoughtline import Limits
from thoughtline.escaping import for_terminal
from thoughtline.testing import sample_sessions
from thoughtline.views import to_mermaid

DRAW = """async source => {
    document.body.innerHTML = (await mermaid.render("drawn", source)).svg;
    return [...document.querySelectorAll("g.node")].map(g => g.textContent.replace(/\\s/g, ""));
}"""


@pytest.fixture
def mermaid(page):
    """A page with Mermaid itself, whose parser needs a DOM."""
    page.add_script_tag(path=node_package("mermaid") / "dist" / "mermaid.min.js")
    return page


def parses(mermaid, source):
    return mermaid.evaluate("source => mermaid.parse(source, {suppressErrors: true})", source)


def test_the_graph_has_branches_revisions_consolidations_and_reviews():
    lines = {line.strip() for line in to_mermaid(sample_sessions()[0]).splitlines()}
    assert lines >= {
        "t1 --> t3",
        "t3 --> t7",
        "t1 -. revised by .-> t8",
        "t7 == kept ==> t10",
        "t4 -. discarded .-x t10",
        "t11 -. reviewed by .-> t12",
        't4["Thought 4 · on network · discarded by 10<br/>Or the network is."]:::retired',
    }
    assert "t3 --> t4" not in lines


def test_mermaid_draws_hostile_text_as_written(mermaid):
    assert not parses(mermaid, 'flowchart TD\n  t1["a "quoted" word"]]')
    session = new()
    for text in HOSTILE:
        assert parses(mermaid, to_mermaid(everywhere(text)))
        session.think(text)
    assert mermaid.evaluate(DRAW, to_mermaid(session))[:-1] == [
        f"Thought{t.number}{for_terminal(''.join(t.text.split()))}" for t in session.thoughts
    ]


def test_mermaid_accepts_sessions_of_every_size(mermaid):
    for session in (*sample_sessions(), small(), sprawling(200), sprawling(3000), terse(900)):
        source = to_mermaid(session)
        assert parses(mermaid, source), session
        assert len(source) <= 50_000  # Mermaid parses more, but will not draw it.


def terse(count):
    session = new(limits=Limits(count))
    for _ in range(count):
        session.think("x")
    return session


def test_only_a_session_too_large_to_draw_is_cut():
    assert "left out" not in to_mermaid(sprawling(200))
    source = to_mermaid(terse(900))
    assert 'earlier["400 earlier thoughts left out"]' in source
    assert ('t401["' in source, 't400["' in source) == (True, False)
