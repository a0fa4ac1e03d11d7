import pytest

from thoughtline.planning import read_modes


@pytest.mark.parametrize(
    ("prompt", "rest", "deepthink", "ultrathink"),
    [
        ("Pick a queue --deepthink", "Pick a queue", True, False),
        ("UltraThink: pick a queue", "pick a queue", False, True),
        ("ultrathink --deepthink pick\n  a queue", "pick\n  a queue", True, True),
        ("Pick --deepthink a queue", "Pick a queue", True, False),
    ],
)
def test_flags_are_found_and_removed(prompt, rest, deepthink, ultrathink):
    modes = read_modes(prompt)
    assert (modes.prompt, modes.deepthink, modes.ultrathink, modes.adaptive) == (
        rest,
        deepthink,
        ultrathink,
        False,
    )


@pytest.mark.parametrize(
    "prompt",
    [
        " Plain. ",
        "Document `x --deepthink y`",
        "```\nultrathink\n```",
        "Open ultrathink.py",
        "--deepthink-x",
        "a/ultrathink",
    ],
)
def test_look_alikes_and_code_are_left_alone(prompt):
    modes = read_modes(prompt)
    assert (modes.prompt, modes.adaptive) == (prompt, True)


def test_trigger_phrases_only_suggest():
    modes = read_modes("An Architecture Decision with a trade-off")
    assert (modes.suggestions, modes.adaptive) == (("architecture decision", "trade-off"), True)
