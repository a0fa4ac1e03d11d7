"""The commands that set an agent up with the tools: `mcp` and `skill`."""

import argparse
import sys
from collections.abc import Callable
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
from thoughtline.core.notes import Repair
from thoughtline.core.validation import short_text
from thoughtline.core.values import MAIN, Kind, Thought
from thoughtline.escaping import for_terminal

if TYPE_CHECKING:
    from thoughtline.stores import Store
    from thoughtline.tools import BaseTool

_CLASSES = {
    "sequentialthinking": "SequentialThinking",
    "deep_reasoning": "DeepReasoning",
    "reason": "Reason",
    "thinkdeep": "ThinkDeep",
    "recall": "Recall",
}
_NEED_EXPERT = ("expert_url", "expert_timeout", "models")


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
        default=["sequentialthinking", "recall"],
        metavar="NAME",
        help=f"any of {', '.join(_CLASSES)} (default: sequentialthinking recall)",
    )
    parser.add_argument(
        "--conversation", metavar="NAME", help="carry this one on (default: start a new one)"
    )
    add_store_option(parser)
    add_limit_options(parser, default="each tool's own")
    group = parser.add_argument_group("thinkdeep")
    group.add_argument("--expert", metavar="PROVIDER:MODEL", help="the model that reviews")
    group.add_argument("--expert-url", metavar="URL", help="its server, if not the provider's own")
    group.add_argument("--expert-timeout", type=float, metavar="SECONDS", help="for one review")
    group.add_argument("--models", nargs="+", metavar="MODEL", help="others a call may ask for")
    group.add_argument("--root", metavar="FOLDER", help="the expert may be sent files from here")


def run_mcp(args: argparse.Namespace) -> int:
    import logging

    from thoughtline.integrations.mcp import serve_stdio
    from thoughtline.integrations.pipes import Stderr
    from thoughtline.stores import MemoryStore, open_store

    names = _tool_names(args)
    conversation = random_id() if args.conversation is None else args.conversation
    short_text("--conversation", conversation)
    quiet = (variable("DISABLE_THOUGHT_LOGGING") or "").lower() == "true"
    standard_input()  # Refuses a closed one before a store is made.
    with open_store(store_location(args)) as store, Stderr() as stderr:
        show = None if quiet else lambda thought: stderr.write(_draw(thought))
        tools = [_make(name, args, store, show) for name in names]
        place = (
            "memory, until it exits"
            if isinstance(store, MemoryStore)
            else getattr(store, "path", store)  # Never the location: a URL may hold a password.
        )
        stderr.write(
            for_terminal(
                f"thoughtline serves {', '.join(names)} on stdio.\n"
                f"Sessions are kept in {place}. Conversation: {conversation}\n"
            )
        )
        logging.basicConfig(stream=stderr)
        serve_stdio(*tools, conversation=conversation)
    return 0


def _tool_names(args: argparse.Namespace) -> list[str]:
    names = list(dict.fromkeys(" ".join(args.tools).replace(",", " ").split())) or [""]
    for name in names:
        if name not in _CLASSES:
            raise invalid("Each of --tools", f"one of {', '.join(_CLASSES)}", name)
    for option in ("expert", "root", *_NEED_EXPERT):
        if getattr(args, option) is None:
            continue
        problem = f"--{option.replace('_', '-')} would do nothing."
        if "thinkdeep" not in names:
            raise InputError("invalid_value", problem, "Add thinkdeep to --tools.")
        if option in _NEED_EXPERT and args.expert is None:
            raise InputError("invalid_value", problem, "Name a model with --expert.")
    return names


def _make(
    name: str, args: argparse.Namespace, store: "Store", show: Callable[[Thought], None] | None
) -> "BaseTool[Any]":
    from thoughtline import tools

    if name == "recall":
        return tools.Recall(store)
    kind: Any = getattr(tools, _CLASSES[name])
    options = _review_options(args) if name == "thinkdeep" else {}
    tool: BaseTool[Any] = kind(
        store=store, limits=chosen_limits(args, kind.limits), on_thought=show, **options
    )
    return tool


def _review_options(args: argparse.Namespace) -> dict[str, Any]:
    expert = None
    if args.expert is not None:
        from thoughtline.expert import ModelExpert

        key = variable("THOUGHTLINE_EXPERT_KEY")
        options = _given(base_url=args.expert_url, api_key=key, timeout=args.expert_timeout)
        expert = ModelExpert(args.expert, **options)
        expert.check(*args.models or ())
    return _given(expert=expert, root=args.root, models=args.models)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _draw(thought: Thought) -> str:
    facts = [f"{thought.ref}/{max(thought.total, thought.ref)}"]
    if thought.kind is not Kind.REGULAR:
        facts.append(thought.kind)
    if thought.branch != MAIN:
        facts.append(f"on {thought.branch}")
    repairs = [f"(Repaired: {repair.text})" for repair in thought.notes_of(Repair)]
    text = "\n".join([" · ".join(facts), thought.text, *repairs])
    # Every line of the model's sits behind a rail, so that it can't pass for one of ours.
    return "┌ " + for_terminal(text).replace("\n", "\n│ ") + "\n└\n"
