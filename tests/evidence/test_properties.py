from collections import Counter

from evidence.generated import check_against_the_rule, check_junk
from hypothesis import given
from hypothesis import strategies as st

from thoughtline.evidence import Observation, Results, look_up

runs = st.lists(
    st.builds(
        Observation,
        tool=st.sampled_from(["bash", "reason"]),
        arguments=st.sampled_from(["test", "lint", "echo green"]),
        output=st.sampled_from(["green", "red", "evergreen"]),
        failed=st.booleans(),
    ),
    max_size=6,
)


def test_only_the_words_of_a_result_matter():
    statuses = Counter(map(check_against_the_rule, range(600)))
    assert min(statuses["found"], statuses["missing"]) > 100


def test_junk_gets_a_storable_quote_or_a_clear_refusal():
    assert set(map(check_junk, range(1500))) == {"found", "outdated", "missing", "refused"}


@given(st.text(st.characters(exclude_characters="\x1b\\")).filter(lambda t: t.strip().isalnum()))
def test_a_whole_result_is_a_true_quote(text):
    assert look_up(text, [Observation("t", None, text)]).status == "found"


@given(runs)
def test_the_status_follows_from_the_latest_run_of_each_call(seen):
    real = [run for run in seen if run.tool == "bash" and "green" not in run.arguments]
    latest = {run.arguments: run.output for run in real}
    expected = "missing"
    if any(run.output == "green" for run in real):
        expected = "found" if "green" in latest.values() else "outdated"
    assert look_up("green", seen).status == expected


@given(runs, runs)
def test_looking_again_needs_only_the_later_results_and_settles_at_once(earlier, later):
    quote = look_up("green", earlier)
    again = Results(earlier + later).look_again(quote)
    assert Results(later).look_again(quote) == again
    assert Results(later).look_again(again) == again
