import re

import pytest
from views.sessions import HOSTILE, everywhere, new, quoting, small, sprawling

from thoughtline import Limits
from thoughtline.escaping import for_terminal
from thoughtline.testing import sample_sessions
from thoughtline.views import to_html
from thoughtline.views.html import MOST_COLUMNS, Columns, element
from thoughtline.views.outline import Outline

SHAPE = "[...document.querySelectorAll('*')].map(e => e.tagName + e.getAttributeNames())"


def test_strings_are_text_in_content_and_attributes():
    built = element("p", 'a"b', "<i>&", [element("b", "", "\x1b"), None], data_x='"><')
    assert built.source == (
        '<p class="a&quot;b" data-x="&quot;&gt;&lt;">&lt;i&gt;&amp;<b>\\x1b</b></p>'
    )


def without_policy(text):
    """The page's own policy would hide a fault in the escaping."""
    html, removed = re.subn("<meta http-equiv[^>]*>", "", to_html(everywhere(text)))
    assert removed == 1
    return html


def test_hostile_text_runs_nothing_requests_nothing_and_shows_as_written(page, tmp_path):
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    for count, text in enumerate(HOSTILE):
        file = tmp_path / f"{count}.html"
        file.write_text(without_policy(text), "utf-8")
        page.goto(file.as_uri())
        assert (requests, messages) == ([file.as_uri()], [])
        requests.clear()
        assert page.title() != "ran"
        for place in ("#answer .text", "#t1 .text", "#t3 .chip", "#r7 .text", "#issues .text"):
            assert page.text_content(place) == for_terminal(text)
        assert page.text_content("#t1 .quote.bad dd:last-child") == for_terminal(text)
        shape = page.evaluate(SHAPE)
        page.set_content(without_policy(re.sub(r"\S", "a", text)))
        assert shape == page.evaluate(SHAPE)


def test_the_policy_stops_a_script_that_got_in(page):
    page.set_content(to_html(small()).replace("<main>", f"<main>{HOSTILE[0]}"))
    assert page.title() == "Why do exports time out?"


def test_the_answer_and_the_audit_come_first():
    headings = re.findall("<h2>(.*?)</h2>", to_html(everywhere("text")))
    assert " ".join(headings) == "Answer Audit Brief Thoughts Hypotheses Confidence Issues Review"


@pytest.mark.parametrize("session", [*sample_sessions(), sprawling(200)], ids=repr)
def test_every_link_has_a_target_on_the_page(session):
    html = to_html(session)
    assert set(re.findall(' href="#?(.*?)"', html)) <= set(re.findall(' id="(.*?)"', html))


def test_a_revised_thought_is_dimmed_and_leads_to_its_revision(page):
    page.set_content(to_html(small()))
    style = "e => [getComputedStyle(e).color, getComputedStyle(e).borderTopStyle]"
    revised, live = (page.eval_on_selector(f"#t{n} article", style) for n in (1, 2))
    assert revised[0] != live[0]
    assert (revised[1], live[1]) == ("dashed", "solid")
    page.click("#t1 .fate a")
    assert page.get_attribute(":target", "id") == "t3"


def test_a_quote_is_highlighted_in_its_line_but_never_inside_a_number():
    assert "1 failed, <mark>41 passed</mark> in" in to_html(quoting("41 passed"))
    html = to_html(quoting("2 passed", output="12 passed, then 2 passed"))
    assert ("<mark>" in html, "<code>2 passed</code>" in html) == (False, True)


def test_the_audit_is_green_only_for_an_observed_answer(page):
    def colour(session):
        page.set_content(to_html(session))
        style = "e => [getComputedStyle(e).color, getComputedStyle(e, '::before').content]"
        rgb, mark = page.eval_on_selector("#audit .result", style)
        red, green, _ = map(int, re.findall(r"\d+", rgb))
        return green > red, mark

    assert colour(quoting("41 passed")) == (True, '"✓ "')
    assert colour(small()) == (False, "none")
    assert colour(quoting("41 passed", "42 passed")) == (False, '"✗ "')


def test_dark_on_a_dark_screen_and_never_on_paper(page):
    page.set_content(to_html(small()))

    def is_dark(**media):
        page.emulate_media(**media)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(re.findall(r"\d+", colour)[0]) < 128

    assert not is_dark(color_scheme="light")
    assert is_dark(color_scheme="dark")
    assert not is_dark(color_scheme="dark", media="print")


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 640})
    for session in (everywhere("w" * 900), fanned(40), sprawling(200)):
        page.set_content(to_html(session))
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert page.locator("#t1 article").bounding_box()["width"] > 190


def test_the_chart_plots_each_stated_confidence():
    html = to_html(small())
    assert re.findall('<circle( class="retired")? cx="(.*?)%" cy="(.*?)%"', html) == [
        (' class="retired"', "10.00", "40.0"),
        ("", "30.00", "50.0"),
        ("", "50.00", "20.0"),
        ("", "70.00", "10.0"),
    ]
    assert 'points="30.00,50.0 50.00,20.0 70.00,10.0"' in html
    assert "<svg" not in to_html(new())


def test_a_notebook_keeps_its_styles_and_links_stay_in_the_frame(page, tmp_path):
    notebook = tmp_path / "notebook.html"
    probe = "(({font, margin}) => font + margin)(getComputedStyle(document.querySelector('p')))"
    page.set_content("<!doctype html><p>cell</p>")
    before = page.evaluate(probe)
    shown = everywhere(HOSTILE[3])._repr_html_()
    notebook.write_text(f"<!doctype html><meta charset=utf-8><p>cell</p>{shown}", "utf-8")
    page.goto(notebook.as_uri())
    assert page.evaluate(probe) == before
    frame = page.frame_locator("iframe")
    assert frame.locator("#answer .text").text_content() == HOSTILE[3]
    frame.locator("#answer a").first.click()
    assert frame.locator(":target").get_attribute("id") == "t6"


def fanned(count):
    """`count` branches from one thought, all open at once."""
    session = new(limits=Limits(count * 2 + 1, count))
    session.think("Root.")
    for name in map(str, range(count)):
        session.branch(name, "An idea.", origin=1)
    for name in map(str, range(count)):
        session.think("More on it.", branch=name)
    return session


def test_columns_fork_from_the_origin_and_merge_where_kept():
    session = new()
    session.think("1")
    session.branch("a", "2")
    session.branch("b", "3")
    session.consolidate("4", keep=["a"], discard={"b": "no"})
    session.think("5")
    session.branch("c", "6")
    columns = Columns(Outline(session))
    assert columns.of_branch == {"main": 0, "a": 1, "b": 2, "c": 1}
    assert [[(s.shape, s.column, s.to) for s in row] for row in columns.strokes[1:]] == [
        [("below", 0, 0), ("fork", 1, 0)],
        [("through", 0, 0), ("through", 1, 1), ("fork", 2, 1)],
        [("through", 0, 0), ("through", 1, 1), ("above", 2, 2)],
        [("through", 0, 0), ("merge", 1, 0)],
        [("above", 0, 0), ("fork", 1, 0)],
        [("above", 1, 1)],
    ]


@pytest.mark.parametrize("session", [fanned(40), sprawling(300)], ids=repr)
def test_no_two_lines_share_a_column(session):
    columns = Columns(Outline(session))
    assert max(columns.of_branch.values()) <= MOST_COLUMNS
    for row in columns.strokes:
        assert len({stroke.column for stroke in row}) == len(row)
