"""The plumbing that contract suites share, and the suite for serializers."""

from collections.abc import Iterator
from contextlib import contextmanager

from thoughtline.core.errors import ReasoningError
from thoughtline.core.limits import Limits
from thoughtline.core.session import Session
from thoughtline.serializers import Serializer, to_data
from thoughtline.testing.fakes import sample_sessions


# Not an ABC: pytest passes over an abstract class in silence, so a misspelled hook would pass.
class Contract:
    """Subclass under a name that your test runner collects, or call `check_all`."""

    def check_all(self) -> None:
        """Run every test in the suite, and raise at the first that fails."""
        for name in dir(self):
            if name.startswith("test_"):
                getattr(self, name)()


def expect(found: object, expected: object) -> None:
    # Not `assert`, which `python -O` removes.
    if found != expected:
        if isinstance(found, Session) and isinstance(expected, Session):
            expect(to_data(found)["session"], to_data(expected)["session"])
            for pair in zip(
                to_data(found)["thoughts"], to_data(expected)["thoughts"], strict=False
            ):
                expect(*pair)
        raise AssertionError(f"Expected {expected!r}, found {found!r}.")


@contextmanager
def refused(code: str | None = None) -> Iterator[None]:
    try:
        yield
    except ReasoningError as error:
        expect(error.code, code or error.code)
    except Exception as error:
        raise AssertionError(f"Expected a ReasoningError, found {error!r}.") from error
    else:
        raise AssertionError(f"Expected a ReasoningError ({code or 'any code'}), found none.")


class SerializerContract(Contract):
    """What every `Serializer` must do."""

    def make_serializer(self) -> Serializer:
        """The serializer to test."""
        raise NotImplementedError("Define make_serializer in your subclass.")

    def test_every_field_and_any_text_comes_back(self) -> None:
        serializer = self.make_serializer()
        for session in sample_sessions():
            data = serializer.dumps(session)
            expect(type(data), bytes)
            expect(serializer.loads(data), session)

    def test_a_long_session_comes_back_whole(self) -> None:
        serializer, session = self.make_serializer(), Session(limits=Limits(thoughts=300))
        for number in range(300):
            session.think(f"Step {number}.")
        expect(serializer.loads(serializer.dumps(session)), session)

    def test_a_loaded_session_keeps_its_limits(self) -> None:
        serializer, session = self.make_serializer(), Session(limits=Limits(thoughts=2))
        session.think("One.")
        loaded = serializer.loads(serializer.dumps(session))
        expect(loaded.think("Two.").number, 2)
        with refused("max_thoughts"):
            loaded.think("Three.")

    def test_cut_data_is_refused_with_a_reasoning_error(self) -> None:
        serializer = self.make_serializer()
        data = serializer.dumps(sample_sessions()[0])
        line_ends = [index + 1 for index, byte in enumerate(data[:-2]) if byte == ord("\n")]
        for end in (*range(0, len(data) - 2, 97), *line_ends):
            with refused():
                serializer.loads(data[:end])
