"""An agent's tool results, and the status that they give a quote."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any
from zlib import crc32

import attrs

from thoughtline.core import validation as v
from thoughtline.core.errors import invalid, preview
from thoughtline.core.limits import MAX_NAME
from thoughtline.core.notes import Quote, QuoteStatus
from thoughtline.evidence.matching import (
    NESTING,
    Query,
    Searchable,
    similar_lines,
    unescaped,
    without_colours,
)

MAX_ARGUMENTS = 200

_LONG = 50_000
_OUR_TOOLS = ("reason", "deep_reasoning", "sequentialthinking", "thinkdeep", "recall")
# How MCP clients join a server's name to a tool's. Where one underscore does it, a server's name
# of several words is known by its last word.
_CLIENT_PREFIX = r"^|__|[./:]|0mcp0|^mcp_[^_]+_|^mcp-[^-]+-|(?:thoughtline|thinking)[-_]"
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
# Agents' shell tools take these beside the command, and a model changes them from run to run.
_BESIDE_A_COMMAND = {"description", "explanation", "justification", "timeout", "timeout_ms"}
# UTF-8 has no lone surrogates, and PostgreSQL's text has no NUL.
_NOT_STORABLE = re.compile("[\x00\ud800-\udfff]")

# A tool and the short form of its arguments, as a Quote keeps them. Equal pairs are one call.
Call = tuple[str | None, str | None]


@attrs.frozen
class Observation:
    """One call of a tool, and what came back.

    Attributes:
        tool: The tool's name.
        arguments: What it was called with: usually a dict, or the same as JSON text.
        output: What it returned, as the text that the model saw. It may be empty.
        failed: Whether the call failed.
        id: The call's id, if it has one.

    Raises:
        InputError: A field has the wrong type.
    """

    tool: str = attrs.field(validator=v.must(v.any_text))
    arguments: Any
    output: str = attrs.field(validator=v.must(v.any_text))
    failed: bool = attrs.field(default=False, validator=v.must(v.flag))
    id: str | None = attrs.field(default=None, validator=v.maybe(v.any_text))


def look_up(text: str, observed: Iterable[Observation] | None) -> Quote:
    """Look for `text` in tool results, and say what came of it.

    It must stand within one result, as whole words and numbers. Runs of white space, colour
    codes, Unicode form, JSON escaping and line numbers make no difference, and `...` skips text.
    A result does not count if its call's arguments contain the quote, or if it is a reply from
    one of this library's tools.

    Args:
        text: The quote.
        observed: The results so far, oldest first. With None, the quote is `unchecked`.

    Returns:
        A note for any verb of a Session. Of the result it keeps only the lines that matched (at
        most 10, of 500 characters each) and 200 characters of the call's arguments.

    Raises:
        InputError: `text` is blank, or `observed` holds something other than Observations.
        LimitError: `text` is over 100,000 characters.
    """
    return Results(observed).look_up(text)


class Results:
    """Tool results to look several quotes up in. They are read once, when first needed.

    Args:
        observed: The results so far, oldest first, or None if the program has none to give.
        own_tools: The names of further reasoning tools, whose replies are not evidence.
        redact: Applied to every text that a Quote keeps. Matching is done before that, and
            cutting after it, so that no part of a secret is left at a cut.

    Raises:
        InputError: `observed` is not iterable, or `own_tools` is not a list of names.
    """

    def __init__(
        self,
        observed: Iterable[Observation] | None,
        own_tools: Iterable[str] = (),
        redact: Callable[[str], str] | None = None,
    ) -> None:
        if isinstance(observed, str | bytes | Mapping) or not isinstance(observed, Iterable | None):
            raise invalid("observed", "a list of Observations", observed)
        self._observed = observed
        self._own_tools = v.each("own_tools", own_tools, v.short_text)
        self._redact = redact
        self._redacted: dict[int, str] = {}
        self._failure: Exception | None = None
        self._searchable: dict[int, Searchable] = {}
        self._by_call: dict[Call, list[int]] = {}
        self._grouped = 0  # How many of the newest results are in `_by_call`.

    def look_up(self, text: str) -> Quote:
        """The same as the function `look_up`, in these results."""
        v.text("text", text)
        if self._observed is None:
            return Quote(self._safe(text))
        query = Query(text)
        outdated, typed = None, False
        for index, lines in self._matches(query):
            seen = self._results[index]
            if _was_typed(query, seen):
                typed = True
                continue
            latest = self._runs(self._call(index), since=index)[0]
            if latest == index:
                return self._found(self._safe(text), index, lines)
            # Matches come newest first, so the latest run has been tried already.
            if outdated is None:
                found = self._found(self._safe(text), index, lines)
                outdated = _outdated(found, self._results[latest])
        if outdated:
            return outdated
        nearest = None if typed else self._nearest(query)
        return Quote(self._safe(text), QuoteStatus.MISSING, nearest=nearest, typed=typed)

    def look_again(self, quote: Quote) -> Quote:
        """`quote` as it stands now, if its call has been made again since it was looked up.

        If the latest run lacks the text, the quote is `outdated`, and `rerun_failed` says
        whether that run failed. If the latest run has it, the quote is `found` there, and
        `rerun_failed` says that a call which had succeeded now fails: "41 passed" has become
        "1 failed, 41 passed". In any other case the quote comes back unchanged, so a result
        that has left the model's context does not undo a match.

        Raises:
            InputError: `quote` is not a Quote, or the results are not Observations.
        """
        if not isinstance(quote, Quote):
            raise invalid("quote", "a Quote", quote)
        if self._observed is None or quote.status not in (QuoteStatus.FOUND, QuoteStatus.OUTDATED):
            return quote
        latest = self._rerun_of(quote)
        if latest is None:
            return quote
        rerun = self._results[latest]
        lines = self._find_kept(quote.text, latest)
        if lines is None:
            return _outdated(quote, rerun)
        had_succeeded = not quote.failed or (
            quote.status is QuoteStatus.FOUND and quote.rerun_failed
        )
        found = self._found(quote.text, latest, lines)
        return attrs.evolve(found, rerun_failed=rerun.failed and had_succeeded)

    @cached_property
    def _results(self) -> list[Observation]:
        """Every result but those of reasoning tools."""
        if self._failure:  # What is left of a generator would pass for all of the results.
            raise self._failure
        try:
            results = list(self._observed or ())
            for seen in results:
                if not isinstance(seen, Observation):
                    raise invalid("Each item of observed", "an Observation", seen)
        except Exception as error:
            self._failure = error
            raise
        own = {tool for tool in {seen.tool for seen in results} if our_tool(tool, self._own_tools)}
        return [seen for seen in results if seen.tool not in own] if own else results

    @cached_property
    def _outputs(self) -> list[str]:
        return [without_colours(seen.output) for seen in self._results]

    def _matches(self, query: Query) -> Iterator[tuple[int, str]]:
        """The index of each result that has the quote, newest first, and the lines that do."""
        word = query.key_words[0] if query.key_words else ""
        outputs = self._outputs
        for index in reversed(range(len(outputs))):
            output = outputs[index]
            # A long output is searched for that word anyway, to find the passage to read.
            if (len(output) > _LONG or word in output) and (lines := self._find(query, index)):
                yield index, lines

    def _find(self, query: Query, index: int) -> str | None:
        if index not in self._searchable:
            self._searchable[index] = Searchable(self._outputs[index])
        return self._searchable[index].find(query)

    def _nearest(self, query: Query) -> str | None:
        for index, line in similar_lines(query, self._outputs):
            if not _was_typed(Query(line), self._results[index]):
                if self._redact:
                    safe = similar_lines(query, [self._safe_output(index)])
                    return _storable(safe[0][1]) if safe else None
                return _storable(line)
        return None

    def _safe(self, text: str) -> str:
        return self._redact(text) if self._redact else text

    def _safe_output(self, index: int) -> str:
        if index not in self._redacted:
            safe = plain = self._safe_with_escapes(self._outputs[index])
            # Matching also undoes escapes that are in no whole JSON string, as in Python's repr.
            for _ in range(NESTING + 1):
                if plain == (plain := unescaped(plain)):
                    break
                if plain != (plain := self._safe(plain)):
                    safe = plain
            self._redacted[index] = safe
        return self._redacted[index]

    def _find_kept(self, text: str, index: int) -> str | None:
        """The lines of a result that have a quote, where both are as they may be stored."""
        if self._redact:
            return Searchable(self._safe_output(index)).find(Query(text))
        return self._find(Query(text), index)

    def _call(self, index: int) -> Call:
        seen = self._results[index]
        arguments = _as_text(_essential(seen.arguments), sort_keys=True)
        return self._safe_name(seen.tool), _short_form(self._safe_with_escapes(arguments))

    def _safe_with_escapes(self, text: str) -> str:
        """Escaping can hide a secret from `redact`, so it is shown JSON's strings decoded too."""
        if self._redact and "\\" in text:
            text = _JSON_STRING.sub(self._safe_json_string, text)
        return self._safe(text)

    def _safe_json_string(self, match: re.Match[str]) -> str:
        try:
            text = json.loads(match[0]) if "\\" in match[0] else ""
        except json.JSONDecodeError:
            text = ""
        if text and (safe := self._safe(text)) != text:
            return json.dumps(safe, ensure_ascii=False)
        return match[0]

    def _safe_name(self, name: str | None) -> str | None:
        return _name(name and self._safe(name))

    def _found(self, text: str, index: int, lines: str | None) -> Quote:
        seen, (tool, arguments) = self._results[index], self._call(index)
        if self._redact:
            lines = self._find_kept(text, index)
        return Quote(
            text,
            QuoteStatus.FOUND,
            tool=tool,
            call_id=self._safe_name(seen.id),
            context=lines and _storable(lines),
            failed=seen.failed,
            arguments=arguments,
        )

    def _runs(self, call: Call, since: int = 0) -> list[int]:
        """The indexes of a call's results, newest first: at least those from `since` on."""
        while self._grouped < len(self._results) - since:
            self._grouped += 1
            index = len(self._results) - self._grouped
            self._by_call.setdefault(self._call(index), []).append(index)
        return self._by_call.get(call, [])

    def _rerun_of(self, quote: Quote) -> int | None:
        """The index of the last run of the quote's call, unless that is the quoted run itself."""
        runs = self._runs((quote.tool, quote.arguments)) or self._runs_by_id(quote)
        if not runs:
            return None
        # A framework may clear an old result's text and keep its id. Some providers reuse ids.
        quoted = [
            index
            for index in runs
            if quote.call_id
            and self._safe_name(self._results[index].id) == quote.call_id
            and (quote.failed or not self._results[index].failed)
        ]
        return None if quoted == runs[:1] else runs[0]

    def _runs_by_id(self, quote: Quote) -> list[int]:
        """The runs of a quote's call, where a program has redacted the arguments in the note."""
        for index, seen in enumerate(self._results if quote.call_id else ()):
            names = self._safe_name(seen.tool), self._safe_name(seen.id)
            if names == (quote.tool, quote.call_id) and self._find_kept(quote.text, index):
                return self._runs(self._call(index))
        return []


def _outdated(quote: Quote, rerun: Observation) -> Quote:
    return attrs.evolve(quote, status=QuoteStatus.OUTDATED, rerun_failed=rerun.failed)


@lru_cache(maxsize=1024)
def our_tool(name: str, others: tuple[str, ...] = ()) -> str | None:
    """The reasoning tool that a name such as mcp__server__thinkdeep means, or None.

    Args:
        name: A tool's name in a log or a request, with any prefix that a client added.
        others: The names of further reasoning tools, besides the built-in ones.
    """
    name = name[-MAX_NAME:].strip()
    for tool in (*_OUR_TOOLS, *others):
        spelling = "[-_ ]?".join(map(re.escape, re.sub("[-_]", "", tool)))
        # get_failure_reason and product_recall are other people's tools.
        common_word = tool.isalpha() and tool not in ("sequentialthinking", "thinkdeep")
        prefix = _CLIENT_PREFIX if common_word else "" if tool in _OUR_TOOLS else "^|[-_./:]|0mcp0"
        if re.search(rf"(?:{prefix}){spelling}\Z", name, re.IGNORECASE):
            return tool
    return None


def _was_typed(query: Query, seen: Observation) -> bool:
    arguments = without_colours(_as_text(_parsed(seen.arguments)))
    return Searchable(arguments).find(query) is not None


def _parsed(arguments: Any) -> Any:
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(arguments)
    return arguments


def _essential(arguments: Any) -> Any:
    """The arguments that decide what a call does. A command alone stands for itself."""
    arguments = _parsed(arguments)
    if isinstance(arguments, dict):
        command = arguments.get("command", arguments.get("cmd"))
        if command is not None and len(arguments) > 1:
            arguments = {k: value for k, value in arguments.items() if k not in _BESIDE_A_COMMAND}
        if isinstance(command, str) and len(arguments) == 1:
            return command.strip()
        return arguments or ""
    return "" if arguments is None else arguments


def _as_text(arguments: Any, *, sort_keys: bool = False) -> str:
    if isinstance(arguments, str):
        return arguments
    try:
        return json.dumps(arguments, ensure_ascii=False, sort_keys=sort_keys, default=_for_json)
    except (TypeError, ValueError, RecursionError):
        with suppress(ValueError, RecursionError):
            return repr(arguments)
        return preview(arguments)


def _for_json(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else repr(value)


def _short_form(text: str) -> str | None:
    if len(text) > MAX_ARGUMENTS:
        # The checksum tells long calls that begin alike apart, once only this form is left.
        ending = f"… #{crc32(text.encode(errors='surrogatepass')):08x}"
        text = text[: MAX_ARGUMENTS - len(ending)] + ending
    return _storable(text)


def _name(text: str | None) -> str | None:
    return _storable(text[:MAX_NAME]) if text else None


def _storable(text: str) -> str | None:
    if not text.strip():
        return None
    return text if text.isprintable() else _NOT_STORABLE.sub("\ufffd", text)
