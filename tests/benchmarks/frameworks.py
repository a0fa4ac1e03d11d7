"""A call through each framework's agent loop, with a scripted model, beside an empty tool."""

import sys
from functools import partial
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import agents
import pydantic_ai
from integrations.scripts import TESTS, Call
from integrations.stacks import STACKS, LangChain, OpenAIAgents, PydanticAI
from integrations.timing import DEPTHS, TEXT, best, call, depth_rows, each, show
from langchain_core.tools import StructuredTool

from thoughtline import Limits
from thoughtline.notes import Quote
from thoughtline.tools import Reason, SequentialThinking

NAME, DESCRIPTION = SequentialThinking.name, SequentialThinking.description
SCHEMA = SequentialThinking().definition("mcp")["inputSchema"]
CHAIN = [call(number) for number in range(1, 9)]
ROUNDS = 25
IDS = map(str, count())


async def nothing(*arguments, **keywords):
    return "{}"


EMPTY = {
    LangChain: StructuredTool(
        name=NAME, description=DESCRIPTION, args_schema=SCHEMA, func=lambda **_: "{}"
    ),
    PydanticAI: pydantic_ai.Tool.from_schema(nothing, NAME, DESCRIPTION, SCHEMA),
    OpenAIAgents: agents.FunctionTool(NAME, DESCRIPTION, SCHEMA, nothing, strict_json_schema=False),
}
TITLES = {LangChain: "LangChain", PydanticAI: "pydantic-ai", OpenAIAgents: "OpenAI Agents SDK"}


def cost(stack, tools, chain, *, as_batch=False):
    """Microseconds a call, the framework's own work included."""
    calls = [Call(NAME, arguments, next(IDS)) for arguments in chain]
    agent, replies = stack(tools, [calls] if as_batch else [[one] for one in calls]), []
    whole = each(lambda conversation: replies.extend(agent.run(conversation)), ["c1"])
    assert len(replies) == len(calls)
    assert not any("error" in reply.lower() for reply in replies)
    return whole / len(calls)


def cost_after_results(stack, quotes):
    """Microseconds for each of 8 calls to `reason`, with the 20 real results that precede them."""
    reason = Reason()
    script = [[TESTS._replace(id=next(IDS)) for _ in range(20)]]
    script += [[Call("reason", {"thought": TEXT, "quotes": quotes}, next(IDS))] for _ in range(8)]
    whole = each(stack([*stack.as_tools(reason), stack.bash], script).run, ["c1"])
    (session,) = reason.sessions("c1")
    statuses = [quote.status for thought in session.thoughts for quote in thought.notes_of(Quote)]
    assert statuses == ["found"] * 8 * len(quotes)
    return whole / 8


def chain_through(stack):
    tool = SequentialThinking(limits=Limits(thoughts=20_000))
    agent = "Planner" if stack is OpenAIAgents else None  # As the adapter will name it.
    fill = partial(each, partial(tool.call, conversation="c1", agent=agent))
    return fill, partial(cost, stack, stack.as_tools(tool))


def rows():
    for stack in STACKS:
        title, pair = TITLES[stack], (stack.as_tools(SequentialThinking()), [EMPTY[stack]])
        for what, as_batch in (("a call a turn", False), ("a call in a batch of 8", True)):
            runs = (partial(cost, stack, tools, CHAIN, as_batch=as_batch) for tools in pair)
            ours, empty = best(ROUNDS, *runs)
            yield f"{title}, {what}", ours, "an empty tool", empty, "µs", 1.1
        runs = (partial(cost_after_results, stack, quotes) for quotes in (["41 passed"], []))
        quoting, plain = best(ROUNDS, *runs)
        yield (
            f"{title}, a call with a quote, after 20 results",
            quoting,
            "no quote",
            plain,
            "µs",
            None,
        )
        yield from depth_rows(title, ROUNDS, [chain_through(stack) for _ in DEPTHS])


if __name__ == "__main__":
    show(rows())
