"""Sessions as YAML."""

import re
from typing import Any

from thoughtline.core.limits import MAX_DEPTH
from thoughtline.core.session import Session
from thoughtline.extras import needs_extra
from thoughtline.serializers.formats import decode
from thoughtline.serializers.plain import damaged, from_data, to_data

# libyaml is many times faster than PyYAML's own code, but refuses lone surrogates.
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DEEPEST = MAX_DEPTH + 4  # Metadata sits a few levels down.


class YamlSerializer:
    """One YAML document. Needs the `yaml` extra."""

    def __init__(self) -> None:
        with needs_extra("yaml"):
            import yaml
        self._yaml: Any = yaml
        self._fast_dumper = _dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper))
        self._exact_dumper = _dumper(yaml.SafeDumper)

    def dumps(self, session: Session) -> bytes:
        """The whole session, as UTF-8."""
        data = to_data(session)
        options = {"sort_keys": False, "allow_unicode": True, "width": 100}
        try:
            text: str = self._yaml.dump(data, Dumper=self._fast_dumper, **options)
        except UnicodeEncodeError:
            text = self._yaml.dump(data, Dumper=self._exact_dumper, **options)
        return text.encode()

    def loads(self, data: bytes | str) -> Session:
        """The session again, or a `FormatError` that names the place and the cause."""
        yaml, text = self._yaml, decode(data)
        loader = yaml.SafeLoader
        if not _ESCAPED_SURROGATE.search(text):
            loader = getattr(yaml, "CSafeLoader", loader)
        try:
            fault = self._find_hazard(text, loader)
            document = None if fault else yaml.load(text, loader)
        except Exception as error:  # A bad tagged scalar raises whatever its parser does.
            mark = getattr(error, "problem_mark", None)
            place = f"Line {mark.line + 1}" if mark else "The YAML"
            cause = getattr(error, "problem", None) or type(error).__name__
            raise damaged(place, f"it is cut short, or is not YAML ({cause}).") from error
        if fault:
            raise damaged(*fault)
        return from_data(document)

    def _find_hazard(self, text: str, loader: Any) -> tuple[str, str] | None:
        """Aliases can expand without bound, and deep nesting overflows libyaml's stack."""
        yaml, depth = self._yaml, 0
        for event in yaml.parse(text, loader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
                if depth > _DEEPEST:
                    return f"Line {event.start_mark.line + 1}", "it nests too deep."
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            elif isinstance(event, yaml.AliasEvent):
                return f"Line {event.start_mark.line + 1}", "aliases are not allowed."
        return None


def _dumper(base: Any) -> Any:
    dumper: Any = type("Dumper", (base,), {"ignore_aliases": lambda self, data: True})
    dumper.add_representer(str, _represent_text)
    dumper.add_multi_representer(str, _represent_text)
    return dumper


def _represent_text(dumper: Any, text: str) -> Any:
    # Quoted unless it starts like a word: a YAML 1.2 reader would take 1e3 for a number.
    style = None if text[:1].isalpha() and text.isprintable() else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", str.__str__(text), style)
