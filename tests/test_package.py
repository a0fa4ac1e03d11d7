import subprocess
import sys
from importlib.metadata import requires

import attrs
import pytest

from thoughtline import InputError, Session, testing
from thoughtline.notes import Quote, QuoteStatus
from thoughtline.planning import AuditCheck
from thoughtline.serializers import JsonSerializer
from thoughtline.stores import MemoryStore


def run(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


def test_exactly_three_packages_are_required():
    required = [line.split(">")[0] for line in requires("thoughtline") if "extra ==" not in line]
    assert required == ["attrs", "cattrs", "typing-extensions"]


def test_the_core_and_the_tools_import_nothing_slow():
    slow = {"asyncio", "cattrs", "logging", "sqlite3", "pytest", "yaml", "psycopg"}
    program = (
        f"import sys; from thoughtline.tools import DeepReasoning; print({slow} & set(sys.modules))"
    )
    assert run(program).stdout == "set()\n"


@pytest.mark.parametrize(
    ("module", "use", "extra"),
    [
        ("yaml", "serializers import YamlSerializer as use; use()", "yaml"),
        ("psycopg", "stores import PostgresStore as use; use('')", "postgres"),
    ],
)
def test_a_missing_extra_is_named(module, use, extra):
    error = run(f"import sys; sys.modules[{module!r}] = None; from thoughtline.{use}").stderr
    assert f"ImportError: This needs the {extra!r} extra" in error


class TestTheTestKit:
    def test_it_needs_no_pytest(self):
        program = """if True:
            import sys; sys.modules["pytest"] = None
            from thoughtline.stores import MemoryStore
            from thoughtline.testing import StoreContract
            type("Suite", (StoreContract,), {"make_store": MemoryStore})().check_all()
        """
        assert (run(program).stderr, run(program).returncode) == ("", 0)

    def test_snapshots_are_stable(self):
        first, second = (JsonSerializer().dumps(testing.sample_sessions()[0]) for _ in "12")
        assert first == second

    @pytest.mark.parametrize(
        ("name", "right", "wrong"),
        [
            ("assert_finished", [], []),
            ("assert_audit_passes", [], []),
            ("assert_audit_finds", ["untested_hypothesis"], ["stale_thought"]),
            ("assert_support", ["none"], ["observed"]),
            ("assert_hypothesis", ["hyp_001", "proposed"], ["hyp_001", "verified"]),
            ("assert_thoughts", [["A marked claim.", "The answer."]], [["Other."]]),
        ],
    )
    def test_a_failure_prints_the_session(self, name, right, wrong):
        session = Session()
        session.propose("A marked claim.")
        with pytest.raises(AssertionError, match=r"(?s)\n\n.*A marked claim"):
            getattr(testing, name)(session, *wrong)
        session.conclude("The answer.")
        getattr(testing, name)(session, *right)

    def test_assertions_take_the_programs_own_checks(self):
        session = Session()
        session.conclude("The answer.")
        check = AuditCheck("no_ticket", "error", lambda session: [([1], "Name the ticket.")])
        with pytest.raises(AssertionError, match=r"(?s)Session: .*audit failed.*Name the ticket"):
            testing.assert_audit_passes(session, add=iter([check]))
        testing.assert_audit_finds(session, "no_ticket", add=[check])
        testing.assert_audit_passes(session, add=[check], drop=["no_ticket"])

    def test_a_support_that_does_not_exist_is_a_mistake_in_the_test(self):
        with pytest.raises(InputError, match="one of observed, claimed"):
            testing.assert_support(Session(), "verified")

    def test_the_samples_give_every_field_of_a_quote_a_value(self):
        thoughts = [each for session in testing.sample_sessions() for each in session.thoughts]
        quotes = [attrs.asdict(quote) for each in thoughts for quote in each.notes_of(Quote)]
        used = {name for quote in quotes for name, value in quote.items() if value}
        assert used == set(attrs.fields_dict(Quote))
        assert {quote["status"] for quote in quotes} == set(QuoteStatus)

    def test_the_suites_catch_a_lossy_serializer_and_a_leaky_store(self):
        class Lossy(JsonSerializer):
            def dumps(self, session):
                return super().dumps(session.snapshot(100))

        class Leaky(MemoryStore):
            def transact(self, conversation, *rest):
                return super().transact("c", *rest)

        for suite, faulty in (
            (testing.SerializerContract, {"make_serializer": Lossy}),
            (testing.StoreContract, {"make_store": Leaky}),
        ):
            with pytest.raises(AssertionError, match="Expected"):
                type("Suite", (suite,), faulty)().check_all()

    def test_a_suite_without_its_hook_fails(self):
        for suite in (testing.SerializerContract, testing.StoreContract):
            with pytest.raises(NotImplementedError, match="Define make_"):
                suite().check_all()

    def test_a_scripted_expert_plays_its_script(self):
        expert = testing.ScriptedExpert(TimeoutError(), "Agreed.")
        with pytest.raises(TimeoutError):
            expert("first")
        assert expert("second") == "Agreed."
        with pytest.raises(AssertionError, match="request 3"):
            expert("third")
        assert expert.requests == ["first", "second", "third"]
