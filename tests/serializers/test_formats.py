import json
import os
import stat

import jsonschema
import pytest
import schema
import yaml
from helpers import refusal

from thoughtline import FormatError, Session
from thoughtline.core.notes import NOTE_TYPES
from thoughtline.notes import Quote, Task
from thoughtline.planning import audit, handoff
from thoughtline.serializers import (
    JsonLinesSerializer,
    JsonSerializer,
    YamlSerializer,
    from_data,
    load,
    save,
    to_data,
)
from thoughtline.testing import SerializerContract, sample_sessions

FULL, SUCCESSOR, AWKWARD, _ = sample_sessions()
SUFFIXES = [".json", ".JSONL", ".yaml"]


class TestJson(SerializerContract):
    make_serializer = JsonSerializer


class TestJsonLines(SerializerContract):
    make_serializer = JsonLinesSerializer

    def test_any_reader_finds_one_thought_a_line(self):
        head, *lines = JsonLinesSerializer().dumps(AWKWARD).decode().splitlines()
        assert json.loads(head)["count"] == len(lines) == AWKWARD.count

    def test_a_bad_line_is_named(self):
        lines = JsonLinesSerializer().dumps(FULL).split(b"\n")
        lines[3] = b"\n{oops"
        with refusal("damaged", "Line 5, column 2"):
            JsonLinesSerializer().loads(b"\n".join(lines))


class TestYaml(SerializerContract):
    make_serializer = YamlSerializer

    @pytest.mark.parametrize(
        ("text", "says"),
        [
            ("a: &x [1]\nb: *x", "Line 2 can't be read: aliases"),
            ("[" * 500, "nests too deep"),
            ("a: b\n c: d", "Line 2"),
            ("a: !!python/name:os.getcwd", "not YAML"),
            ("a: 2027-13-45", "not YAML"),
        ],
        ids=range(5),
    )
    def test_hazards(self, text, says):
        with refusal("damaged", says):
            YamlSerializer().loads(text)


def test_the_samples_use_every_note():
    assert {type(note) for thought in FULL.thoughts for note in thought.notes} == set(NOTE_TYPES)


def test_plain_data_is_plain_and_fits_the_published_schema():
    published = json.loads(schema.PUBLISHED.read_text("utf-8"))
    assert published == schema.derive(), "Run tests/schema.py to publish the change."
    for session in sample_sessions():
        data = to_data(session)
        assert repr(data) == repr(json.loads(json.dumps(data)))
        jsonschema.validate(data, published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(
            {**data, "thoughts": [{"number": 1, "text": "T.", "confidence": 2}]}, published
        )


def test_a_thought_an_audit_and_a_handoff_are_plain_data_too():
    session = Session("Task")
    session.propose("A claim.", notes=[Task("a", "A.")])
    session.verify("hyp_001", "Holds.", verdict="supports", notes=[Quote("ok", "found", "bash")])
    session.conclude("Answer.", cites=[2])
    thought, report, plan = map(to_data, (session.last, audit(session), handoff(session)))
    assert thought == to_data(session)["thoughts"][-1] == plan["conclusion"]
    assert (report["passed"], report["support"], plan["support"]) == (True, "observed", "observed")
    assert report["results"]["unfinished"] == "clear"
    assert report["findings"][-1] == {
        "code": "no_next_action",
        "severity": "warning",
        "thoughts": [3],
        "advice": "Say what to do next.",
    }
    assert (plan["audit"], plan["parallel_groups"]) == (report, [["a"]])
    assert (plan["hypothesis"]["statement"], plan["quotes"][0]["tool"]) == ("A claim.", "bash")
    for data in (thought, report, plan, *(to_data(handoff(s)) for s in sample_sessions())):
        assert repr(data) == repr(json.loads(json.dumps(data)))
    with refusal("invalid_value", "a Session, a Thought"):
        to_data(session.header)


def edited(path, value):
    data = place = to_data(FULL)
    for key in path[:-1]:
        place = place[key]
    if value is ...:
        del place[path[-1]]
    else:
        place[path[-1]] = value
    return data


@pytest.mark.parametrize(
    ("path", "value", "code", "says"),
    [
        (["version"], 3, "newer_version", "version 3; this release has 2. Upgrade"),
        (["version"], "1", "damaged", "'version'"),
        (["format"], ..., "not_a_session", "not a saved session"),
        (["count"], ..., "damaged", "['count']"),
        (["thoughts"], {}, "damaged", "must be a list"),
        (["thoughts", -1], ..., "damaged", "declares 12 thoughts and holds 11"),
        (["session", "id"], ..., "damaged", "The header can't be read: The header has no 'id'"),
        (["session", "limits", "thoughts"], 3, "damaged", "Thought 4 can't be read: Max thoughts"),
        (["session", "limits", "branches"], "4", "damaged", "Limits.branches"),
        (["session", "brief", "constraints"], "one", "damaged", "constraints must be a list"),
        (["thoughts", 1], [], "damaged", "Thought 2 can't be read: A thought must be an object"),
        (["thoughts", 1, "number"], 2.0, "damaged", "Thought 2 can't be read: number"),
        (["thoughts", 1, "text"], None, "damaged", "must be text, not None"),
        (["thoughts", 1, "final"], "false", "damaged", "final must be true or false"),
        (["thoughts", 1, "confidence"], float("nan"), "damaged", "confidence"),
        (["thoughts", 1, "kind"], "idea", "damaged", "one of regular"),
        (["thoughts", 1, "mood"], "calm", "damaged", "unknown keys ['mood']"),
        (["thoughts", 1, "notes", 0, "type"], "poem", "damaged", "A note's type"),
        (
            ["thoughts", 7, "revises"],
            9,
            "damaged",
            "Thought 8 can't be read: There is no thought 9",
        ),
    ],
)
def test_bad_data_is_refused_with_its_place_and_cause(path, value, code, says):
    with refusal(code, says):
        from_data(edited(path, value))


def paths(data, path=()):
    children = (
        data.items()
        if isinstance(data, dict)
        else enumerate(data)
        if isinstance(data, list)
        else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


@pytest.mark.parametrize(
    "value", [..., None, True, -1, 10**400, 0.5, "", "x", [], [[]], {}, {"a": []}], ids=range(12)
)
def test_any_single_edit_loads_cleanly_or_is_refused(value):
    refused = 0
    for path in paths(to_data(FULL)):
        try:
            session = from_data(edited(path, value))
        except FormatError:
            refused += 1
        else:
            assert hash(session.thoughts) == hash(from_data(to_data(session)).thoughts)
    assert refused > 50


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"[" * 100_000, "nests too deep"),
        (b"1" * 5000, "huge number"),
        ("{}".encode("utf-16"), "Save it whole, as UTF-8"),
        (b"", "Line 1"),
    ],
    ids=range(4),
)
def test_unreadable_bytes(data, says):
    with refusal("damaged", says):
        JsonSerializer().loads(data)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "resave",
    [
        lambda d: d,
        lambda d: b"\xef\xbb\xbf" + d,
        lambda d: d.replace(b"\n", b"\r\n"),
        lambda d: d.replace(b"\n", b"\r"),
        lambda d: b"\n" + d + b" \n\n",
        bytes.rstrip,
    ],
)
def test_files_read_the_same_however_they_were_saved(tmp_path, suffix, resave):
    path = tmp_path / f"session{suffix}"
    for session in (FULL, AWKWARD):
        save(session, path)
        path.write_bytes(resave(path.read_bytes()))
        assert load(path) == session


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_deepest_metadata_comes_back(tmp_path, suffix):
    session = Session()
    session.think("Deep.", metadata={"a": json.loads("[" * 31 + "]" * 31)})
    save(session, tmp_path / f"deep{suffix}")
    assert load(tmp_path / f"deep{suffix}") == session


def test_indentation_and_key_order_do_not_matter():
    data = to_data(FULL)
    assert JsonSerializer().loads(json.dumps(data, indent=4, sort_keys=True)) == FULL
    assert YamlSerializer().loads(yaml.safe_dump(data, indent=4)) == FULL


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "session.json"
    save(FULL, path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(Session(), path)
    assert (load(path), list(tmp_path.iterdir())) == (FULL, [path])


def test_a_new_file_is_private_and_an_old_one_keeps_its_mode_and_links(tmp_path):
    path, link = tmp_path / "session.json", tmp_path / "link.json"
    save(FULL, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o644)
    link.symlink_to(path)
    save(SUCCESSOR, link)
    assert (stat.S_IMODE(path.stat().st_mode), load(path)) == (0o644, SUCCESSOR)


def test_file_errors_name_the_file(tmp_path):
    with refusal("unknown_format", "notes.txt"):
        save(FULL, tmp_path / "notes.txt")
    with pytest.raises(FileNotFoundError, match=r"a\.json"):
        save(FULL, tmp_path / "missing" / "a.json")
    path = tmp_path / "cut.json"
    path.write_text("{")
    with refusal("damaged", "cut.json: Line 1"):
        load(path)
    os.truncate(path, 2_000_000_001)
    with refusal("too_large", "cut.json"):
        load(path)
