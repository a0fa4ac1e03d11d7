"""The limits that a session chooses, and the fixed ones on size and nesting."""

import attrs

from thoughtline.core.errors import invalid

MAX_TEXT = 100_000
MAX_REVIEW = 2_000_000
MAX_NAME = 1_000
MAX_COUNTER = 1_000_000_000
MAX_ITEMS = 10_000
MAX_IMAGE = 28_000_000  # 20 MiB as base64
MAX_NOTES_TEXT = 100_000_000
MAX_METADATA = 1_000_000
MAX_DEPTH = 32
MAX_CALL = 128_000_000
MAX_FILE = 2_000_000_000


@attrs.frozen
class Limits:
    """How much one session takes.

    Attributes:
        thoughts: Thoughts in all. A full session still takes one more, if that is final.
        branches: Branches that are open at once, besides main.
        revisions: Revisions of one thought, over all its versions.

    Raises:
        InputError: A limit is not a whole number in range.
    """

    thoughts: int = 50
    branches: int = 10
    revisions: int = 10

    def __attrs_post_init__(self) -> None:
        for name, least in (("thoughts", 1), ("branches", 0), ("revisions", 0)):
            value = getattr(self, name)
            if type(value) is not int or not least <= value <= MAX_COUNTER:
                expected = f"a whole number from {least} to {MAX_COUNTER:,}"
                raise invalid(f"Limits.{name}", expected, value)
