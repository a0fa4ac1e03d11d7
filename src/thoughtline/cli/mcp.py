"""The commands that set an agent up with the tools: `mcp` and `skill`."""

import argparse
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from thoughtline.cli.options import (
    add_limit_options,
    add_store_option,
    chosen_limits,
    store_location,
    variable,
)
from thoughtline.cli.terminal import standard_input
from thoughtline.core.errors import InputError, invalid
from thoughtline.core.header import random_id
from thoughtline.core.notes import Quote, Repair
from thoughtline.core.validation import short_text
from thoughtline.core.values import Thought
from thoughtline.escaping import for_terminal

if TYPE_CHECKING:
    from thoughtline.stores import Store
    from thoughtline.tools import BaseTool, Reply

_CLASSES = {
    "sequentialthinking": "SequentialThinking",
    "deep_reasoning": "DeepReasoning",
    "reason": "Reason",
    "thinkdeep": "ThinkDeep",
    "recall": "Recall",
}
_NEED_EXPERT = (
    *("expert_url", "expert_timeout", "models"),
    *("thinking_mode", "budget", "require_review"),
)
_OPTIONS_OF = {"reason": ("require_gates",), "thinkdeep": ("expert", "root", *_NEED_EXPERT)}
_LEFT_TO_THE_MODEL = "auto"


def add_skill_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Save it as SKILL.md in a folder where your agent looks for skills."


def run_skill(args: argparse.Namespace) -> int:
    from importlib.resources import files

    sys.stdout.write((files("thoughtline") / "tools" / "SKILL.md").read_text("utf-8"))
    return 0


def add_mcp_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tools",
        nargs="+",
        metavar="NAME",
        help=f"any of {', '.join(_CLASSES)} (default: sequentialthinking recall, "
        "or with --require-gates, reason recall)",
    )
    parser.add_argument(
        "--conversation",
        metavar="NAME",
        help="put every call in this one (default: the client's chat id, or else a new one)",
    )
    add_store_option(parser)
    add_limit_options(parser, default="each tool's own")
    parser.add_argument_group("reason").add_argument(
        "--require-gates",
        action="store_true",
        default=None,
        help="refuse to finish until the audit passes, or the task is called unresolved",
    )
    group = parser.add_argument_group("thinkdeep")
    group.add_argument("--expert", metavar="PROVIDER:MODEL", help="the model that reviews")
    group.add_argument("--expert-url", metavar="URL", help="its server, if not the provider's own")
    group.add_argument("--expert-timeout", type=float, metavar="SECONDS", help="for one review")
    group.add_argument(
        "--thinking-mode",
        metavar="MODE",
        help="how hard it thinks: minimal, low, medium, high (the default), max, "
        f"or {_LEFT_TO_THE_MODEL} to leave that to the model",
    )
    group.add_argument("--budget", type=int, metavar="N", help="the most characters in its prompt")
    group.add_argument(
        "--require-review",
        action="store_true",
        default=None,
        help="review every conclusion at that effort, whatever a call asks for",
    )
    group.add_argument("--models", nargs="+", metavar="MODEL", help="others a call may ask for")
    group.add_argument("--root", metavar="FOLDER", help="the expert may be sent files from here")


def run_mcp(args: argparse.Namespace) -> int:
    import logging

    from thoughtline.integrations.mcp import chat_id_or, serve_stdio
    from thoughtline.integrations.pipes import Stderr
    from thoughtline.stores import MemoryStore, open_store

    names = _tool_names(args)
    conversation = short_text("--conversation", args.conversation or random_id())
    quiet = os.environ.get("DISABLE_THOUGHT_LOGGING", "").lower() == "true"
    standard_input()  # Refuses a closed one.
    with Stderr() as stderr:
        makers = [_maker(name, args, None if quiet else stderr.write) for name in names]
        for make in makers:  # A trial, so that a bad option leaves no new database behind.
            make(store=MemoryStore())
        with open_store(store_location(args)) as store:
            stderr.write(_greeting(names, store, conversation, named=bool(args.conversation)))
            logging.basicConfig(stream=stderr)
            serve_stdio(
                *(make(store=store) for make in makers),
                conversation=args.conversation or chat_id_or(conversation),
            )
    return 0


def _tool_names(args: argparse.Namespace) -> list[str]:
    given = args.tools or ["reason" if args.require_gates else "sequentialthinking", "recall"]
    names = list(dict.fromkeys(" ".join(given).replace(",", " ").split())) or [""]
    for name in names:
        if name not in _CLASSES:
            raise invalid("Each of --tools", f"one of {', '.join(_CLASSES)}", name)
    for tool, options in _OPTIONS_OF.items():
        for option in options:
            if getattr(args, option) is None:
                continue
            problem = f"--{option.replace('_', '-')} would do nothing."
            if tool not in names:
                raise InputError("invalid_value", problem, f"Add {tool} to --tools.")
            if option in _NEED_EXPERT and args.expert is None:
                raise InputError("invalid_value", problem, "Name a model with --expert.")
    return names


def _maker(
    name: str, args: argparse.Namespace, show: Callable[[str], None] | None
) -> Callable[..., "BaseTool[Any]"]:
    """A function that makes the tool, given `store`."""
    from thoughtline import tools

    if name == "recall":
        return tools.Recall
    kind: Any = getattr(tools, _CLASSES[name])
    options: dict[str, Any] = {"limits": chosen_limits(args, kind.limits)}
    if name == "reason":
        options |= _given(require_gates=args.require_gates)
    if name == "thinkdeep":
        options |= _review_options(args)
    if show and name == "thinkdeep":  # Its reply waits for the review, which is a thought too.
        options["on_thought"] = lambda thought: show(_draw(thought, {}))
    elif show:
        options["on_reply"] = partial(_show_reply, show)
    return partial(kind, **options)


def _review_options(args: argparse.Namespace) -> dict[str, Any]:
    expert = None
    if args.expert is not None:
        from thoughtline.expert import ModelExpert

        # A server of one's own may need no key. Elsewhere, a blank would mean the provider's key.
        read = os.environ.get if args.expert_url else variable
        key = read("THOUGHTLINE_EXPERT_KEY") or None
        options = _given(base_url=args.expert_url, api_key=key, timeout=args.expert_timeout)
        if mode := args.thinking_mode:
            options["thinking_mode"] = None if mode == _LEFT_TO_THE_MODEL else mode
        expert = ModelExpert(args.expert, **options)
        expert.check(*args.models or ())
    return _given(
        expert=expert,
        root=args.root,
        models=args.models,
        budget=args.budget,
        require_review=args.require_review,
    )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


# What the server says on standard error


def _greeting(names: list[str], store: "Store", conversation: str, *, named: bool) -> str:
    from thoughtline.stores import MemoryStore

    # Never the location that was given: a URL may hold a password.
    place = getattr(store, "path", store)
    if isinstance(store, MemoryStore):
        place = "memory, until it exits"
    return for_terminal(
        f"thoughtline serves {', '.join(names)} on stdio.\n"
        f"Sessions are kept in {place}. Conversation: {conversation}\n"
        + ("" if named else "If the client sends a chat id, that is the conversation instead.\n")
    )


def _show_reply(show: Callable[[str], None], reply: "Reply") -> None:
    if reply.thought and not reply.repeated:
        show(_draw(reply.thought, reply.data))


def _draw(thought: Thought, reply: Mapping[str, Any]) -> str:
    from thoughtline.planning import Support
    from thoughtline.planning.wording import links_of, quote_status, quoted, spell

    # Links give the record's numbers, so the heading does too, as in `thoughtline show`.
    place = f"{thought.number}/{max(thought.total, thought.number)}"
    if thought.ref != thought.number:
        place += f" (label {thought.ref})"
    lines = [" · ".join([place, *spell(links_of(thought))]), thought.text]
    for quote in thought.notes_of(Quote):
        lines.append(f"(The quote {quoted(quote.text, 200)} is {quote_status(quote)}.)")
    lines += [f"(Repaired: {repair.text})" for repair in thought.notes_of(Repair)]
    verdict = reply.get("audit", reply)
    ending = ""
    if "passed" in verdict:
        ending += f" The audit {'passed' if verdict['passed'] else 'failed'}."
    if "support" in verdict:
        support = Support(verdict["support"])
        ending += f" Support: {support} ({support.meaning})."
    # Every line of the model's sits behind a rail, so that it can't pass for one of ours.
    return "┌ " + for_terminal("\n".join(lines)).replace("\n", "\n│ ") + f"\n└{ending}\n"
