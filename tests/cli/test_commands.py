import json
import re
import shlex
import shutil
import sqlite3
import time
from contextlib import closing
from importlib.metadata import version

import pytest
from cli.recordings import DOCS, EXAMPLE, lines, thought
from views.sessions import everywhere, small

from thoughtline import Session, views
from thoughtline.cli import sessions as session_commands
from thoughtline.notes import Finding
from thoughtline.planning import handoff
from thoughtline.serializers import load, save
from thoughtline.stores import SqliteStore

DAY = 86_400


def fill(path, *sessions):
    with SqliteStore(path) as store:
        for session in sessions:
            store.add(session)


def aged(id, task, days, text="A thought.", **options):
    session = Session(task, ids=lambda: id, clock=lambda: time.time() - days * DAY)
    session.think(text, **options)
    return session


@pytest.fixture
def stored(home):
    fill(
        home / ".thoughtline" / "sessions.db",
        aged("abc", "Oldest", 40, "Die Straße is closed."),
        aged("abcdefgh-1", "Middle", 10, notes=[Finding("The cache is cold.")]),
        aged("abcdefgh-2", "Newest\n\x1b[2Jtask", 1, final=True),
    )


def listed(run, *argv):
    return [session["id"] for session in json.loads(run("list", "--json", *argv).out)]


def test_replay_prints_sessions_and_keeps_nothing(run, home, monkeypatch):
    monkeypatch.setenv("THOUGHTLINE_STORE", "env.db")
    status, out, err = run("replay", EXAMPLE, "--audit")
    assert (status, err, list(home.iterdir())) == (0, "", [])
    for said in ("Quote missing", "Nearest line: 1 failed", "Quote found", "Support: observed"):
        assert said in out


def test_replay_stores_what_it_prints(run):
    printed = [run("replay", EXAMPLE, "--store", "kept.db").out for _ in range(2)]
    assert len(listed(run, "--store", "kept.db")) == 2
    assert run("show", "last", "--store", "kept.db").out == printed[1]


def test_the_exit_status_tells_a_bad_line_from_a_failed_audit(run, home):
    (home / "open").write_text(lines([thought(1)]))
    (home / "bad").write_text("oops\n" + lines([thought(1)]))
    assert run("replay", "open").status == 0
    status, out, err = run("replay", "open", "--audit")
    assert (status, err) == (3, "thoughtline: The audit failed for 1 of 1 session.\n")
    status, out, err = run("replay", "bad", "--audit")
    assert (status, "T1" in out) == (1, True)
    assert err.startswith("thoughtline: bad, line 1: ")


def test_list_is_newest_first_with_ids_that_tell_sessions_apart(run, stored):
    rows = [re.split("  +", line) for line in run("list").out.splitlines()]
    assert [(row[0], *row[2:]) for row in rows] == [
        ("ID", "THOUGHTS", "AUDIT", "TITLE"),
        ("abcdefgh-2", "1", "failed, none", "Newest \\x1b[2Jtask"),
        ("abcdefgh-1", "1", "unfinished", "Middle"),
        ("abc", "1", "unfinished", "Oldest"),
    ]


def test_list_gives_the_support_beside_the_pass_and_searches_quotes(run):
    run("replay", EXAMPLE, "--store", "s.db")
    assert "passed, observed" in run("list", "--store", "s.db").out
    [found] = json.loads(run("list", "order 8841", "--json", "--store", "s.db").out)
    assert (found["passed"], found["support"]) == (True, "observed")


def test_a_damaged_session_is_listed_as_unreadable(run):
    damaged = aged("bad", "Damaged", 1)
    damaged.think("To be lost.")
    fill("s.db", aged("good", "Whole", 2), damaged)
    with closing(sqlite3.connect("s.db")) as database, database:
        database.execute("UPDATE thoughtline_thoughts SET data = '{' WHERE data LIKE '%lost%'")
    status, out, err = run("list", "--store", "s.db")
    assert (status, re.findall("unreadable|unfinished", out)) == (0, ["unreadable", "unfinished"])
    assert err.startswith("thoughtline: Session bad was not read.")


def test_a_session_too_damaged_to_list_is_not_taken_for_absent(run):
    fill("s.db", aged("bad", "Damaged", 1, "To be lost."))
    with closing(sqlite3.connect("s.db")) as database, database:
        database.execute("UPDATE thoughtline_thoughts SET data = '{'")
    damage, summary = run("list", "--store", "s.db").err.splitlines()
    assert damage.startswith("thoughtline: Stored session 'bad' is damaged.")
    assert summary == "thoughtline: No session in the store can be read."
    fill("s.db", aged("ba", "Older", 2))
    for name in ("last", "b", "bad"):
        status, out, err = run("show", name, "--store", "s.db")
        assert (status, out) == (1, "") and "may mean a damaged session" in err
    assert run("show", "ba", "--store", "s.db").out.startswith("Session: Older")


def test_a_file_name_may_start_with_a_tilde(run, home):
    save(small(), "~s.json")
    fill("~s.db", small())
    assert run("show", "last", "--store", "~s.db") == run("show", "~s.json")
    assert run("export", "~s.json", "-o", "~draft.md") == (0, "", "")
    assert (home / "~draft.md").read_text("utf-8") == views.to_markdown(small())


def test_list_searches_tasks_thoughts_and_notes_on_every_page(run, stored, monkeypatch):
    monkeypatch.setattr(session_commands, "_PAGE", 1)
    assert listed(run, "STRASSE") == ["abc"]
    assert listed(run, "cache", "is") == listed(run, "middle") == ["abcdefgh-1"]
    assert listed(run, "thought", "-n", 1) == ["abcdefgh-2"]
    assert listed(run, "absent") == []
    assert run("list", "absent") == (0, "", "thoughtline: No session holds 'absent'.\n")


def test_show_takes_a_prefix_a_whole_id_or_last(run, stored, home):
    fill(home / ".thoughtline" / "sessions.db", aged("xyz123", "Other", 5))
    titles = [run("show", name).out.split()[1] for name in ("xy", "abc", "last")]
    assert titles == ["Other", "Oldest", "Newest"]


def test_show_takes_the_handle_that_a_model_was_given(run, stored, home):
    session = aged("xyz123", "Other", 5)
    fill(home / ".thoughtline" / "sessions.db", session)
    assert run("show", session.handle).out.split()[1] == "Other"


def test_the_option_beats_the_variable_which_beats_the_default(run, stored, monkeypatch):
    fill("variable.db", aged("variable", "V", 1))
    fill("option.db", aged("option", "O", 1))
    monkeypatch.setenv("THOUGHTLINE_STORE", "~/variable.db")
    assert listed(run) == ["variable"]
    assert listed(run, "--store", "option.db") == ["option"]


@pytest.mark.parametrize("name", ["s.json", "s.jsonl", "s.yaml"])
def test_a_saved_session_shows_the_same_after_windows_or_an_editor(run, home, name):
    session, file = everywhere("缓存\r\nline"), home / name
    save(session, file)
    text = file.read_text("utf-8")
    if name != "s.yaml":
        options = {"indent": 2} if name == "s.json" else {}
        values = map(json.loads, text.splitlines())
        text = "\n\n  ".join(json.dumps(value, sort_keys=True, **options) for value in values)
        session = load(file)
    file.write_text(f"\n{text}\n\n", "utf-8-sig", newline="\r\n")
    assert run("show", name) == (0, views.to_text(session), "")


@pytest.mark.parametrize(
    ("format", "file", "view"),
    [
        ("text", "out.txt", views.to_text),
        ("markdown", "out.md", views.to_markdown),
        ("mermaid", "out.mmd", views.to_mermaid),
        ("html", "OUT.HTML", views.to_html),
        ("handoff", "out.handoff", lambda session: handoff(session).markdown()),
    ],
)
def test_export_writes_each_view(run, home, format, file, view):
    save(small(), "s.json")
    assert run("export", "s.json", "--format", format).out == view(small())
    assert run("export", "s.json", "-o", file) == (0, "", "")
    assert (home / file).read_text("utf-8") == view(small())


@pytest.mark.parametrize("file", ["out.json", "out.jsonl", "out.yaml"])
def test_export_writes_each_format(run, file):
    fill("s.db", small())
    run("export", "last", "-o", file, "--store", "s.db")
    assert load(file) == small()


def test_prune_deletes_only_what_is_older(run, stored):
    assert run("prune", "--older-than", "6w").out == "Deleted 0 sessions.\n"
    assert run("prune", "--older-than", "30d").out == "Deleted 1 session.\n"
    assert run("prune", "--older-than", "25h").out == "Deleted 1 session.\n"
    assert listed(run) == ["abcdefgh-2"]


def test_prune_erases_one_conversation(run, home):
    sessions = [Session("Task", conversation=name) for name in ("ann", "bob", "ann")]
    fill(home / ".thoughtline" / "sessions.db", *sessions)
    for wrong in ([], ["--conversation", " "], ["--conversation", "ann", "--older-than", "1d"]):
        assert run("prune", *wrong).status == 2
    assert run("prune", "--conversation", "ann").out == "Deleted 2 sessions.\n"
    assert listed(run) == [sessions[1].id]


def test_skill_version_and_help(run):
    assert run("skill").out.startswith("---\nname:")
    assert run("--version") == (0, f"thoughtline {version('thoughtline')}\n", "")
    assert "replay" in run().out
    assert "--store" in run("mcp", "--help").out


@pytest.mark.parametrize("command", ["list", "show last", "export a", "prune --older-than 1d"])
def test_reading_never_creates_a_store(run, home, command):
    status, _, err = run(*command.split())
    assert (status, list(home.iterdir())) == (1, [])
    assert "There is no store at" in err


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("replay missing.jsonl", 1, "missing.jsonl: No such file"),
        ("replay . --store new.db", 1, ".: "),
        ("replay empty --store new.db", 1, "holds no thinking call"),
        ("replay s.json", 1, "Use 'thoughtline show'"),
        ("replay calls.jsonl --store s.json", 1, "s.json"),
        ("show calls.jsonl", 1, "use 'thoughtline replay'"),
        ("show missing.json", 1, "missing.json: No such file"),
        ("show empty", 1, "the suffix names no format"),
        ("show nope", 1, "No session's id starts with 'nope'"),
        ("show abcd", 1, "Several ids start with 'abcd': abcdefgh-2, abcdefgh-1."),
        ("export last -o out.pdf", 1, "Add --format"),
        ("export last -o no/out.md", 1, "out.md: No such file"),
        ("export last -f pdf", 2, "invalid choice"),
        ("list -n 0", 1, "--limit must be"),
        ("list --store redis://x", 1, "No store opens"),
        ("prune", 2, "--older-than"),
        ("prune --older-than 30", 2, "like 30d"),
        ("prune --older-than 6m", 2, "like 30d"),
        ("lst", 2, "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(run, stored, home, command, status, cause):
    save(small(), "s.json")
    shutil.copy(EXAMPLE, "calls.jsonl")
    (home / "empty").touch()
    before = sorted(home.iterdir())
    outcome = run(*command.split())
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1)
    assert cause in outcome.err
    assert (sorted(home.iterdir()), len(listed(run)), load("s.json")) == (before, 3, small())


def test_the_manuals_commands_run_and_print_what_it_says(run, home):
    def masked(text):
        return re.sub(r"\b[0-9a-f]{8,32}\b|[-\d]{10} \d\d:\d\d", "…", text)

    shutil.copytree(DOCS / "examples", home / "docs" / "examples")
    page = (DOCS / "command-line.md").read_text("utf-8")
    examples = re.findall(r"^\$ thoughtline (.*)\n((?:(?!\$ |```).*\n)*)", page, re.MULTILINE)
    assert len(examples) > 5
    for command, expected in examples:
        words, _, redirected = command.partition(" > ")
        status, out, _ = run(*shlex.split(words))
        pattern = "(?:.*\n)+".join(map(re.escape, masked(expected).split("...\n")))
        assert status == 0, command
        assert re.fullmatch(pattern, masked("" if redirected else out)), command


@pytest.mark.parametrize(
    "argv",
    [
        ["replay", "kept.db"],
        ["show", "kept.db"],
        ["export", "last", "--store", "kept.db", "-f", "json", "-o", "kept.db"],
    ],
)
def test_a_store_is_never_taken_for_a_file(run, argv):
    run("replay", EXAMPLE, "--store", "kept.db")
    status, _, err = run(*argv)
    assert (status, err.count("\n"), "kept.db is a database" in err) == (1, 1, True)
    assert len(listed(run, "--store", "kept.db")) == 1


def test_list_can_keep_to_one_conversation(run):
    with SqliteStore("kept.db") as store:
        ids = [store.create("Task", conversation=name).id for name in "ab"]
    assert listed(run, "--store", "kept.db", "--conversation", "a") == ids[:1]
    assert "'c'" in run("list", "--store", "kept.db", "--conversation", "c").err


@pytest.mark.parametrize("blank", ["", " \t"])
@pytest.mark.parametrize(
    "command",
    [
        "prune --older-than 1s --store",
        "prune --older-than",
        "list --store",
        "list --conversation",
        "list",
        "show",
        "show last --store",
        "export last -o",
        "export last -f",
        "replay",
        "replay calls.jsonl --store",
        "replay calls.jsonl --max-thoughts",
        "mcp --store",
        "mcp --tools",
        "mcp --tools thinkdeep --root",
        "mcp --tools thinkdeep --expert",
        "mcp --tools thinkdeep --expert-url",
    ],
)
def test_a_blank_value_never_means_the_default(run, stored, command, blank):
    shutil.copy(EXAMPLE, "calls.jsonl")
    status, out, err = run(*command.split(), blank)
    assert (status, out, err.count("\n"), len(listed(run))) == (2, "", 1, 3)


@pytest.mark.parametrize("blank", ["", " "])
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("THOUGHTLINE_STORE", "prune --older-than 1s"),
        ("THOUGHTLINE_STORE", "mcp"),
        ("THOUGHTLINE_EXPERT_KEY", "mcp --tools thinkdeep --expert openai:small"),
    ],
)
def test_a_blank_variable_never_means_the_default(run, stored, monkeypatch, name, command, blank):
    with monkeypatch.context() as patch:
        patch.setenv(name, blank)
        outcome = run(*command.split())
    assert outcome == (1, "", f"thoughtline: {name} is blank. Give it a value, or unset it.\n")
    assert len(listed(run)) == 3


def test_a_blank_variable_that_is_not_needed_is_no_obstacle(run, monkeypatch):
    monkeypatch.setenv("THOUGHTLINE_STORE", "")
    assert run("replay", EXAMPLE, "--store", "s.db").status == 0
    assert run("show", "last", "--store", "s.db").status == 0
