"""Which results count, what a rerun changes, and what a Quote keeps."""

import json
from types import MappingProxyType

import attrs
import pytest

from thoughtline import InputError, LimitError, Session
from thoughtline.evidence import Observation, Results, look_up
from thoughtline.notes import Quote
from thoughtline.serializers import JsonSerializer, YamlSerializer


def run(output, command="pytest", failed=False, id=None):
    return Observation("bash", {"command": command}, output, failed, id)


def test_a_found_quote_names_its_call():
    quote = look_up("41 passed", [run("1 failed, 41 passed", failed=True, id="call_7")])
    assert quote == Quote(
        "41 passed", "found", "bash", "call_7", "1 failed, 41 passed", True, arguments="pytest"
    )


def test_a_call_has_succeeded_unless_it_says_otherwise():
    assert not look_up("fine", [Observation("t", {}, "fine")]).failed


@pytest.mark.parametrize(
    ("arguments", "short"),
    [
        ({"path": "Zürich", "all": True}, '{"all": true, "path": "Zürich"}'),
        (MappingProxyType({"a": b"x"}), '{"a": "b\'x\'"}'),
        ("1.50", "1.50"),
        ({}, None),
    ],
)
def test_the_short_form_of_a_call(arguments, short):
    assert look_up("fine", [Observation("t", arguments, "fine")]).arguments == short


def test_a_long_call_is_cut():
    assert len(look_up("fine", [run("fine", "x" * 201)]).arguments) == 200


def test_no_results_differ_from_an_empty_list():
    assert look_up("42 passed", None) == Quote("42 passed", "unchecked")
    assert look_up("42 passed", []) == Quote("42 passed", "missing")


def test_a_quote_may_not_span_results():
    assert look_up("one ... two", [run("one", "a"), run("two", "b")]).status == "missing"


def test_the_latest_match_is_taken():
    assert look_up("fine", [run("fine", "a", id="1"), run("fine", "b", id="2")]).call_id == "2"


class TestTheModelsOwnWords:
    @pytest.mark.parametrize(
        "arguments",
        [
            {"command": "echo 42 passed"},
            {"command": r"printf 'ran\n42   passed'"},
            {"command": "echo", "description": "42 passed"},
            {"files": [{"text": "ran\n42\npassed"}]},
            MappingProxyType({"text": "ran\n42 passed"}),
            {1: "ran\n42 passed", (2, 3): None},
            json.dumps({"command": "echo 42 passed"}),
            ["echo", "42 passed"],
            "echo 42 passed",
            {"command": "echo '4\x1b[1m2 passed'"},
        ],
    )
    def test_text_from_the_call_is_not_evidence(self, arguments):
        quote = look_up("42 passed", [Observation("bash", arguments, "42 passed")])
        assert quote == Quote("42 passed", "missing", typed=True)

    def test_arguments_that_come_back_as_json_are_not_evidence(self):
        for arguments in ({"to": "é", "from": "b"}, '{"to":"é","from":"b"}'):
            seen = [Observation("book", arguments, '{"to": "é", "from": "b"}')]
            assert look_up('"to": "é", "from": "b"', seen).typed

    def test_typed_text_gets_no_nearest_line(self):
        seen = [run("41 passed"), run("42 passed", "echo 42 passed")]
        assert look_up("42 passed", seen).nearest is None

    def test_part_of_a_word_in_the_call_does_no_harm(self):
        assert look_up("ok", [run("ok", "cat cookbook")]).status == "found"

    def test_a_real_result_still_counts(self):
        seen = [run("42 passed", id="real"), run("42 passed", "echo 42 passed")]
        assert look_up("42 passed", seen).call_id == "real"

    @pytest.mark.parametrize(
        "tool",
        [
            *("reason", "deep_reasoning", "sequentialthinking", "thinkdeep", "recall"),
            *("mcp__thoughtline__reason", "notes.recall", "server/reason", "server:recall"),
            *("thoughtline_reason", "thoughtline-recall", "mcp_notes_reason", "zen_thinkdeep"),
            *("mcp__sequential-thinking__sequentialthinking", "sequential_thinking"),
            *("DeepReasoning", "team_deep_reasoning", "ponder", "mcp__team__ponder"),
        ],
    )
    def test_our_replies_are_not_evidence(self, tool):
        results = Results([Observation(tool, {}, "42 passed")], own_tools=["ponder"])
        assert results.look_up("42 passed") == Quote("42 passed", "missing")

    @pytest.mark.parametrize(
        "tool",
        ["get_failure_reason", "mcp__shop__product_recall", "treason", "reasons", "reason__search"],
    )
    def test_a_tool_with_a_like_name_is_evidence(self, tool):
        seen = [Observation("reason", {}, ""), Observation(tool, {}, "42 passed")]
        assert look_up("42 passed", seen).tool == tool


class TestTheNearestLine:
    SEEN = (
        run("collected 42 items\n2 failed, 40 passed in 0.52s\nbye"),
        run(json.dumps({"out": 'up\nhealth: "red"\ndown'}), "curl"),
        run("All 214 checks passed", "echo All 214 checks passed"),
    )

    @pytest.mark.parametrize(
        ("quote", "nearest"),
        [
            ("42 passed", "2 failed, 40 passed in 0.52s"),
            ("2 failed, 40 passed in 0.5", "2 failed, 40 passed in 0.52s"),
            ("collected 42 items\n3 failed, 40 passed", "2 failed, 40 passed in 0.52s"),
            ('Health: "Red"', 'health: "red"'),
            ("All 215 checks", None),
            ("the disk quota was collected by nobody whatsoever", None),
        ],
    )
    def test_it_is_a_real_line_that_is_like_the_quote(self, quote, nearest):
        assert look_up(quote, self.SEEN) == Quote(quote, "missing", nearest=nearest)

    def test_the_likest_line_wins_and_then_the_latest(self):
        seen = [run(f"{count} tests passed") for count in range(10, 30)] + [run("tests pass")]
        assert look_up("x tests passed", seen).nearest == "29 tests passed"
        assert look_up("tests passed 1", seen[:1]).nearest == "10 tests passed"

    def test_it_is_cut_short(self):
        nearest = look_up("42 passed", [run("x " * 9000 + "41 passed" + " y" * 9000)]).nearest
        assert len(nearest) == 500
        assert "41 passed" in nearest


class TestReruns:
    GREEN = run("42 passed", id="1")
    RED = run("2 failed, 40 passed", failed=True, id="2")
    QUOTE = look_up("42 passed", [GREEN])

    def test_a_quote_from_an_earlier_run_is_outdated(self):
        quote = look_up("42 passed", [self.GREEN, self.RED, run("", "ls")])
        assert quote == attrs.evolve(self.QUOTE, status="outdated", rerun_failed=True)

    def test_a_fixed_failure_is_outdated_and_no_worse(self):
        quote = look_up("2 failed", [attrs.evolve(self.RED, id="0"), self.RED, self.GREEN])
        assert (quote.status, quote.call_id, quote.rerun_failed) == ("outdated", "2", False)

    def test_another_call_that_has_it_wins(self):
        seen = [run("42 passed", "tox", id="0"), self.GREEN, self.RED]
        assert look_up("42 passed", seen).call_id == "0"

    @pytest.mark.parametrize(
        ("first", "second", "same"),
        [
            ({"a": 1, "b": 2}, {"b": 2, "a": 1}, True),
            ({"a": "é"}, ' {"a":"\\u00e9"}', True),
            ({"command": "t", "description": "Run"}, {"command": "t ", "timeout": 9}, True),
            ({"cmd": ["t"], "timeout_ms": 1}, {"cmd": ["t"]}, True),
            (None, {}, True),
            ({"a": 1}, {"a": 2}, False),
            ("1.0", "1.00", False),
            ({"description": "a", "b": 1}, {"description": "b", "b": 1}, False),
            ({"command": "t", "cwd": "a"}, {"command": "t", "cwd": "b"}, False),
            ({"command": "x" * 900 + "a"}, {"command": "x" * 900 + "b"}, False),
        ],
    )
    def test_what_the_same_call_is(self, first, second, same):
        green, red = Observation("t", first, "green"), Observation("t", second, "red")
        status = "outdated" if same else "found"
        assert look_up("green", [green, red]).status == status
        assert Results([red]).look_again(look_up("green", [green])).status == status
        assert look_up("green", [green, attrs.evolve(red, tool="other")]).status == "found"

    @pytest.mark.parametrize(
        "seen",
        [
            [GREEN, RED],
            [RED],
            [GREEN, run("43 passed"), RED],
            [GREEN, attrs.evolve(RED, id="1")],
            [attrs.evolve(RED, id="1")],
        ],
    )
    def test_looking_again_sees_a_failed_rerun(self, seen):
        outdated = attrs.evolve(self.QUOTE, status="outdated", rerun_failed=True)
        assert Results(seen).look_again(self.QUOTE) == outdated

    @pytest.mark.parametrize("id", ["1", "2", None])
    def test_looking_again_sees_a_rerun_that_passed(self, id):
        quote = Results([self.GREEN, run("43 passed", id=id)]).look_again(self.QUOTE)
        assert quote == attrs.evolve(self.QUOTE, status="outdated")

    @pytest.mark.parametrize(
        "seen", [None, [], [GREEN], [RED, GREEN], [run("", "ls")], [run("[cleared]", id="1")]]
    )
    def test_a_result_that_left_the_context_does_not_undo_a_match(self, seen):
        assert Results(seen).look_again(self.QUOTE) is self.QUOTE

    def test_a_cleared_failure_is_not_its_own_rerun(self):
        quote = look_up("2 failed", [self.RED])
        assert Results([attrs.evolve(self.RED, output="")]).look_again(quote) is quote

    def test_a_rerun_that_has_the_text_but_failed(self):
        results = Results([run("1 failed, 42 passed", failed=True)])
        quote = results.look_again(self.QUOTE)
        assert (quote.status, quote.failed, quote.rerun_failed) == ("found", True, True)
        assert quote.context == "1 failed, 42 passed"
        assert results.look_again(quote) == quote

    def test_a_failure_that_repeats_is_as_good_as_before(self):
        again = attrs.evolve(self.RED, id="3")
        for later in ([], [run("boom", failed=True)]):
            quote = Results([again]).look_again(look_up("2 failed", [self.RED, *later]))
            assert (quote.status, quote.call_id, quote.rerun_failed) == ("found", "3", False)

    def test_an_outdated_quote_can_come_back(self):
        seen = [self.GREEN, self.RED]
        quote = Results([*seen, run("42 passed", id="3")]).look_again(look_up("42 passed", seen))
        assert quote == attrs.evolve(self.QUOTE, call_id="3")

    def test_names_that_were_cut_still_name_their_call(self):
        green = Observation("t" * 2000, {}, "green", id="i" * 2000)
        red = attrs.evolve(green, output="red", id="2")
        quote = look_up("green", [green])
        assert Results([red]).look_again(quote).status == "outdated"
        assert Results([attrs.evolve(green, output="")]).look_again(quote) is quote
        redacted = attrs.evolve(quote, arguments="[hidden]")
        assert Results([green, red]).look_again(redacted).status == "outdated"

    def test_redacted_arguments_do_not_hide_a_rerun(self):
        quote = attrs.evolve(self.QUOTE, arguments="[hidden]")
        assert Results([self.GREEN, self.RED]).look_again(quote).rerun_failed
        assert Results([run("other", "ls", id="1"), run("", "ls")]).look_again(quote) is quote
        assert Results([run("42 passed", "ls"), run("", "ls")]).look_again(quote) is quote

    @pytest.mark.parametrize("status", ["missing", "unchecked"])
    def test_a_later_result_does_not_rescue_a_guess(self, status):
        quote = attrs.evolve(self.QUOTE, status=status, call_id=None)
        assert Results([self.GREEN]).look_again(quote) is quote


class TestReading:
    def test_results_are_read_late_and_once(self):
        reads = []

        def observed():
            reads.append(1)
            yield run("one two")

        results = Results(observed())
        results.look_again(Quote("one", "missing"))
        assert reads == []
        assert [results.look_up(word).status for word in ("one", "two")] == ["found", "found"]
        assert reads == [1]

    def test_a_broken_source_keeps_failing(self):
        def observed():
            yield run("one")
            raise OSError("gone")

        results = Results(observed())
        for _ in range(2):
            with pytest.raises(OSError, match="gone"):
                results.look_up("one")

    @pytest.mark.parametrize(
        ("bad", "named"),
        [
            (lambda: Observation(None, {}, ""), "tool"),
            (lambda: Observation("t", {}, b"bytes"), "output"),
            (lambda: Observation("t", {}, "", failed=1), "failed"),
            (lambda: Observation("t", {}, "", id=7), "id"),
            (lambda: look_up(" ", []), "text"),
            (lambda: look_up(None, []), "text"),
            (lambda: look_up("a", ""), "observed"),
            (lambda: look_up("a", run("a")), "observed"),
            (lambda: look_up("a", [{"output": "a"}]), "Observation"),
            (lambda: Results([], own_tools="ponder"), "own_tools"),
            (lambda: Results([]).look_again("a"), "quote"),
        ],
    )
    def test_bad_input_is_named(self, bad, named):
        with pytest.raises(InputError, match=named):
            bad()

    def test_a_huge_quote_is_refused(self):
        with pytest.raises(LimitError):
            look_up("a" * 100_001, [])


def test_any_output_makes_a_small_storable_quote():
    loop = []
    loop.append(loop)
    junk = "\ud800\x00" * 100_000
    session = Session()
    for arguments in (junk, {"a": junk}, loop, {"n": 10**5000}, object(), " "):
        seen = [Observation(junk, arguments, f"{junk} 42 passed {junk}", id=junk)]
        quotes = [look_up("42 passed", seen), look_up("43 passed", seen)]
        assert [quote.status for quote in quotes] == ["found", "missing"]
        kept = "".join(value for q in quotes for value in attrs.astuple(q) if type(value) is str)
        assert len(kept) < 3300
        assert b"\x00" not in kept.encode()
        session.think("A thought.", notes=quotes)
    for serializer in (JsonSerializer(), YamlSerializer()):
        assert serializer.loads(serializer.dumps(session)).thoughts == session.thoughts
