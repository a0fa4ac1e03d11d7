"""Sub-graphs, time travel and strict schemas, on real LangGraph."""

import asyncio
import json
from threading import Barrier
from typing import TypedDict
from uuid import uuid4

import jsonschema
import pytest
from helpers import step
from integrations.scripts import Call, reasoning, texts, thinking
from integrations.stacks import ChatModel, LangChain
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    SummarizationMiddleware,
    before_model,
)
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command, Send, interrupt

from thoughtline.integrations.langchain import as_tools
from thoughtline.notes import Quote
from thoughtline.stores import open_store
from thoughtline.tools import DeepReasoning, Reason, SequentialThinking, ThinkDeep

CONFIG = LangChain.config("c1")
ASK = {"messages": ["Why?"]}
HYPOTHESIS = reasoning(1, hypothesis="The pool is exhausted")
VERDICT = reasoning(2, hypothesis_id="hyp_001", verdict="supports")


class Worker(ChatModel):
    """Follows `script(question)`, so that one graph can be sent several times."""

    responses: list = []  # noqa: RUF012
    script: object
    in_step: object = None

    def _generate(self, messages, *_, **__):
        if self.in_step:
            self.in_step.wait(30)
        asked = max(i for i, each in enumerate(messages) if each.type == "human")
        turn = sum(each.type == "ai" for each in messages[asked:])
        message = LangChain.model(self.script(messages[asked].text)).responses[turn]
        return ChatResult(generations=[ChatGeneration(message=message)])


def inquiry(topic):
    """No call names its task or its session, and the ids are the same for every topic."""
    outcome = "refutes" if topic == "dns" else "supports"
    return [
        [Call("reason", {"thought": f"{topic} 1", "hypothesis": f"It is {topic}"}, "a")],
        [Call("reason", {"thought": f"{topic} 2", "verdict": outcome, "hypothesis_id": "1"}, "b")],
    ]


def chain(topic):
    return [[thinking(number, f"{topic} {number}")] for number in (1, 2, 3)]


def fan_out(worker, **options):
    def send(state):
        return [Send("worker", {"messages": [topic]}) for topic in ("dns", "disk")]

    graph = StateGraph(MessagesState).add_node("worker", worker)
    return graph.add_conditional_edges(START, send).compile(**options)


def names(tool):
    return [{thought.agent for thought in session.thoughts} for session in tool.sessions("c1")]


def check_apart(reason):
    found = {
        each.hypothesis("hyp_001").statement: (each.hypothesis("hyp_001").status, each.count)
        for each in reason.sessions("c1")
    }
    assert found == {"It is dns": ("refuted", 2), "It is disk": ("verified", 2)}
    assert len(reason.sessions("c1")) == 2


def test_parallel_sub_graphs_are_named_after_their_nodes(store):
    reason, in_step = Reason(store=store), Barrier(2)
    graph = StateGraph(MessagesState)
    for topic in ("dns", "disk"):
        model = Worker(script=lambda _, topic=topic: inquiry(topic), in_step=in_step)
        graph.add_node(topic, create_agent(model, as_tools(reason))).add_edge(START, topic)
    graph.compile().invoke({"messages": ["Why?"]}, CONFIG)
    check_apart(reason)
    assert sorted(map(list, names(reason))) == [["disk"], ["dns"]]


@pytest.mark.parametrize("brief", [None, "Why 500s?"])
@pytest.mark.parametrize("how", ["sync", "async", "built in the node"])
def test_one_graph_sent_twice_does_not_interleave(store, how, brief):
    reason, model = Reason(store=store), Worker(script=inquiry, in_step=Barrier(2))
    if brief:
        reason.start(brief, conversation="c1")

    def node(state):
        return create_agent(model, as_tools(reason)).invoke(state)

    graph = fan_out(node if how == "built in the node" else create_agent(model, as_tools(reason)))
    if how == "async":
        asyncio.run(graph.ainvoke({"messages": []}, CONFIG))
    else:
        graph.invoke({"messages": []}, CONFIG)
    check_apart(reason)
    (first,), (second,) = sorted(map(list, names(reason)))
    assert (first, second[:7]) == ("worker", "worker ")


def test_copies_keep_their_names_when_another_process_resumes_them(tmp_path):
    saver = InMemorySaver()
    review = HumanInTheLoopMiddleware({"sequentialthinking": True})
    request = {"messages": []}
    for _ in range(7):
        with open_store(tmp_path / "s.db") as store:
            tool = SequentialThinking(store=store)
            worker = create_agent(Worker(script=chain), as_tools(tool), middleware=[review])
            graph = fan_out(worker, checkpointer=saver)
            waiting = graph.invoke(request, CONFIG).get("__interrupt__", [])
            recorded, agents = texts(tool, "c1"), names(tool)
        # Both at first, and then one at a time, so that each is the first to call in its process.
        approved = waiting[-1:] if recorded else waiting
        request = Command(resume={e.id: {"decisions": [{"type": "approve"}]} for e in approved})
        if not waiting:
            break
    assert sorted(recorded) == [["disk 1", "disk 2", "disk 3"], ["dns 1", "dns 2", "dns 3"]]
    assert [len(each) for each in agents] == [1, 1]


def test_a_sub_graph_keeps_its_name_and_its_chain_from_turn_to_turn():
    tool = SequentialThinking()
    worker = create_agent(Worker(script=lambda number: [[thinking(int(number))]]), as_tools(tool))

    def node(state):  # It is shown the question alone, so only its name can lead it back.
        worker.invoke({"messages": state["messages"][-1:]})

    graph = StateGraph(MessagesState).add_node("planner", node).set_entry_point("planner")
    graph = graph.compile(checkpointer=InMemorySaver())
    for number in "123":
        graph.invoke({"messages": [number]}, CONFIG)
    assert ([*map(len, texts(tool, "c1"))], names(tool)) == ([3], [{"planner"}])


def test_an_agent_that_a_tool_calls_goes_by_its_own_name_and_the_main_agent_by_none():
    reason = Reason()
    researcher = create_agent(Worker(script=inquiry), as_tools(reason), name="researcher")

    @tool
    def research(topic: str) -> str:
        """Look into a topic."""
        return researcher.invoke({"messages": [topic]})["messages"][-1].text

    script = [[reasoning(1)], [Call("research", {"topic": "dns"}, "r")], [reasoning(2)]]
    LangChain([*as_tools(reason), research], script, name="main").run("c1")
    assert texts(reason, "c1") == [["Step 1.", "Step 2."], ["dns 1", "dns 2"]]
    assert names(reason) == [{None}, {"researcher"}]


def test_copies_that_inherit_the_same_messages_do_not_inherit_one_name():
    reason, model = Reason(), Worker(script=inquiry, in_step=Barrier(2))

    def send(state):
        return [Send("worker", {"messages": [*state["messages"], t]}) for t in ("dns", "disk")]

    graph = StateGraph(MessagesState).add_node("worker", create_agent(model, as_tools(reason)))
    graph = graph.add_conditional_edges(START, send).compile(checkpointer=InMemorySaver())
    graph.invoke({"messages": []}, CONFIG)
    model.script = lambda topic: [[reasoning(n, thought=f"{topic} {n}")] for n in (3, 4)]
    graph.invoke({"messages": []}, CONFIG)
    later = [[text for text in each if text[-1] in "34"] for each in texts(reason, "c1")]
    assert sorted(filter(None, later)) == [["disk 3", "disk 4"], ["dns 3", "dns 4"]]


def around(node, name="outer", **options):
    return StateGraph(MessagesState).add_node(name, node).set_entry_point(name).compile(**options)


def test_copies_stay_apart_when_the_agent_is_deeper_inside_them():
    reason, model = Reason(), Worker(script=inquiry, in_step=Barrier(2))
    around(fan_out(around(create_agent(model, as_tools(reason))))).invoke({"messages": []}, CONFIG)
    check_apart(reason)


def test_a_nested_sub_graph_that_is_entered_twice_in_a_turn_has_one_name():
    tool = SequentialThinking()
    worker = create_agent(Worker(script=lambda number: [[thinking(int(number))]]), as_tools(tool))

    def node(state):
        worker.invoke({"messages": [str(len(state["messages"]))]})
        return {"messages": ["Again."]}

    loop = StateGraph(MessagesState).add_node("worker", node).set_entry_point("worker")
    loop.add_conditional_edges("worker", lambda s: "worker" if len(s["messages"]) < 3 else END)
    around(loop.compile()).invoke({"messages": ["Why?"]}, CONFIG)
    assert ([*map(len, texts(tool, "c1"))], names(tool)) == ([2], [{"outer/worker"}])


@pytest.mark.parametrize("own_memory", [None, True])
def test_a_sub_graph_that_is_run_again_from_before_it_starts_afresh(own_memory):
    reason, model = Reason(require_gates=True), Worker(script=lambda _: [[HYPOTHESIS], [VERDICT]])
    first = create_agent(Worker(script=lambda _: [[reasoning(7)]]), as_tools(reason))
    graph = StateGraph(MessagesState).add_node("first", first).add_node("ask", lambda _: ASK)
    graph.add_node("worker", create_agent(model, as_tools(reason), checkpointer=own_memory))
    graph.set_entry_point("first").add_edge("first", "ask").add_edge("ask", "worker")
    graph = graph.compile(checkpointer=InMemorySaver())
    graph.invoke({"messages": ["Hello."]}, CONFIG)
    assert names(reason) == [{"first"}, {"worker"}]
    (before,) = [state for state in graph.get_state_history(CONFIG) if state.next == ("worker",)]
    model.script = lambda _: [[reasoning(3, done=True)]]
    assert graph.invoke(None, before.config)["messages"][-2].status == "error"


@pytest.mark.parametrize(
    ("how", "outcome"),
    [("resumed", "success"), ("edited", "error"), ("asked anew", "error"), ("rewound", "error")],
)
def test_an_interrupted_sub_graphs_verdict_counts_only_if_it_is_resumed(how, outcome):
    @tool
    def ask() -> str:
        """Ask the user."""
        return interrupt("Go on?")

    reason, done = Reason(require_gates=True), [reasoning(3, done=True)]
    model = Worker(script=lambda _: [[HYPOTHESIS], [VERDICT], [Call("ask", {}, "ask")], done])
    graph = around(create_agent(model, [*as_tools(reason), ask]), checkpointer=InMemorySaver())
    graph.invoke(ASK, CONFIG)
    request, config = Command(resume="Yes."), CONFIG
    if how == "rewound":
        model.script = lambda _: [[HYPOTHESIS], done]
        inside = graph.get_state(CONFIG, subgraphs=True).tasks[0].state
        while len(inside.values["messages"]) > 3:
            inside = graph.get_state(inside.parent_config)
        request, config = None, inside.config
    elif how != "resumed":
        model.script = lambda _: [done]
        request, config = (
            (None, graph.update_state(CONFIG, ASK)) if how == "edited" else (ASK, CONFIG)
        )
    assert graph.invoke(request, config)["messages"][-2].status == outcome


class TestRewindingToTheStart:
    @pytest.fixture(autouse=True)
    def _first_timeline(self, store):
        self.reason, self.saver = Reason(store=store, require_gates=True), InMemorySaver()
        self.thread = uuid4()
        self.config = LangChain.config(self.thread)
        self.reason.start("Why 500s?", conversation=str(self.thread))
        agent = self.agent([[HYPOTHESIS], [VERDICT]])
        agent.invoke({"messages": ["Why?"]}, self.config)
        history = agent.get_state_history(self.config)
        (self.start,) = [state for state in history if len(state.values["messages"]) == 1]

    def agent(self, script, **options):
        return LangChain(as_tools(self.reason), script, checkpointer=self.saver, **options).agent

    @staticmethod
    def outcomes(result):
        return [each.status for each in result["messages"] if each.type == "tool"]

    @pytest.mark.parametrize("how", ["sync", "async", "edited"])
    def test_the_abandoned_verdict_does_not_count_however_often_one_tries(self, how):
        done = [reasoning(n, done=True) for n in (3, 4, 5)]
        agent, start = self.agent([done[:2], done[2:], [reasoning(6)]]), self.start.config
        if how == "edited":
            edited = HumanMessage("Why, really?", id=self.start.values["messages"][0].id)
            start = agent.update_state(start, {"messages": [edited]})
        run = agent.ainvoke(None, start) if how == "async" else agent.invoke(None, start)
        result = asyncio.run(run) if how == "async" else run
        assert self.outcomes(result) == ["error", "error", "error", "success"]
        assert texts(self.reason, str(self.thread)) == [["Step 1.", "Step 2."], ["Step 6."]]
        assert self.reason.sessions(str(self.thread))[1].title == "Why 500s?"

    def test_replaying_the_first_call_records_nothing_twice(self):
        agent = self.agent([])
        history = agent.get_state_history(self.config)
        (first_call,) = [state for state in history if len(state.values["messages"]) == 2]
        assert self.outcomes(agent.invoke(None, first_call.config)) == ["success"]
        assert texts(self.reason, str(self.thread)) == [["Step 1.", "Step 2."]]

    @pytest.mark.parametrize("how", ["trimmed", "summarised"])
    def test_messages_that_were_only_cut_are_not_taken_for_it(self, how):
        @before_model
        def trim(state, runtime):
            first, *_, last = state["messages"]
            if last.type == "human":
                return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), first, last]}
            return None

        writer = ChatModel(responses=[AIMessage("It is the pool.")])
        summarise = SummarizationMiddleware(writer, trigger=("messages", 6), keep=("messages", 1))
        late = self.agent([]).get_state(self.config).config
        self.agent([]).invoke(None, self.start.config)  # So that the thread has two timelines.
        middleware = [trim if how == "trimmed" else summarise]
        agent = self.agent([[reasoning(3, done=True)]], middleware=middleware)
        assert self.outcomes(agent.invoke({"messages": ["So?"]}, late)) == ["success"]
        assert [*map(len, texts(self.reason, str(self.thread)))] == [3]

    def test_a_thread_whose_checkpoints_were_lost_is_not_taken_for_it(self):
        self.saver = InMemorySaver()
        result = self.agent([[reasoning(3, done=True)]]).invoke({"messages": ["So?"]}, self.config)
        assert self.outcomes(result) == ["success"]


def test_a_call_that_is_edited_and_replayed_forks_with_the_rest_of_its_batch():
    reason = Reason()
    script = [[reasoning(1)], [reasoning(2), reasoning(3)]]
    run = LangChain(as_tools(reason), script, checkpointer=InMemorySaver())
    run.run("c1")
    history = run.agent.get_state_history(CONFIG)
    (before,) = [state for state in history if state.next == ("tools", "tools")]
    message = before.values["messages"][-1]
    message.tool_calls[0]["args"] = {"thought": "Edited."}
    edited = run.agent.update_state(before.config, {"messages": [message]}, as_node="model")
    run.agent.invoke(None, edited, interrupt_after=["tools"])
    assert [each[1:] for each in texts(reason, "c1")] == [
        ["Step 2.", "Step 3."],
        ["Edited.", "Step 3."],
    ]


def test_a_tool_that_is_shown_no_messages_leaves_a_quote_unchecked():
    class State(TypedDict):
        reply: str

    reason = Reason()
    (adapted,) = as_tools(reason)

    def node(state):
        return {"reply": adapted.invoke({"thought": "It passes.", "quotes": ["42 passed"]})}

    graph = StateGraph(State).add_node(node).set_entry_point("node").compile()
    graph.invoke({"reply": ""}, CONFIG)
    assert reason.sessions("c1")[0].last.notes_of(Quote)[0].status == "unchecked"


def filled(schema, text, sent):
    """A call that has every parameter, as a model must send it under a strict schema."""
    fillers = {"string": text, "integer": 0, "number": 0, "boolean": False, "array": []}
    return {
        key: sent.get(key, "none" if "enum" in child else fillers[child["type"]])
        for key, child in schema["properties"].items()
    }


@pytest.mark.parametrize("filler", ["", "none", "null", "N/A"])
@pytest.mark.parametrize(
    ("kind", "sent"),
    [
        (Reason, {"thought": "The pool?", "hypothesis": "It is the pool"}),
        (SequentialThinking, step(1)),
        (
            DeepReasoning,
            {"thought": "The pool?", "hypothesis_statement": "It is the pool"}
            | {"thought_number": 1, "total_thoughts": 3, "next_thought_needed": True},
        ),
        (
            ThinkDeep,
            {"step": "Look.", "findings": "none", "use_assistant_model": False}
            | {"step_number": 1, "total_steps": 3, "next_step_required": True},
        ),
    ],
)
def test_a_strict_schemas_fillers_record_what_the_bare_call_does(kind, sent, filler):
    bare, strict = kind(clock=lambda: 1.0), kind(clock=lambda: 1.0)
    tools = as_tools(strict)
    schema = convert_to_openai_tool(*tools, strict=True)["function"]["parameters"]
    call = filled(schema, filler, sent)
    jsonschema.validate(call, schema)
    (reply,) = LangChain(tools, [[Call(kind.name, call, "a")]]).run("c1")
    assert "notice" not in json.loads(reply)
    bare.call(sent, conversation="c1")
    (expected,), (found,) = bare.sessions("c1"), strict.sessions("c1")
    assert (found.brief, found.thoughts) == (expected.brief, expected.thoughts)


def test_a_list_that_holds_only_a_filler_is_no_requirement_and_no_quote():
    reason, lists = Reason(), {"constraints": ["none"], "quotes": ["N/A"], "cites": [0]}
    call = filled(reason.schema(), "", {"thought": "A start.", **lists})
    LangChain(as_tools(reason), [[Call("reason", call, "a")]]).run("c1")
    (session,) = reason.sessions("c1")
    assert (session.brief.constraints, session.last.notes) == ((), ())


def test_a_filler_inside_a_check_names_no_item():
    reason = Reason()
    check = {"aspect": "constraints", "passed": True, "reason": "It is live.", "item": "none"}
    terms = {"task": "Migrate", "constraints": ["No downtime"]}
    call = filled(reason.schema(), "none", {"thought": "Live.", **terms, "checks": [check]})
    LangChain(as_tools(reason), [[Call("reason", call, "a")]]).run("c1")
    assert [note.item for note in reason.sessions("c1")[0].last.notes] == [None]


def test_a_zero_is_kept_when_the_model_was_free_to_leave_it_out():
    reason = Reason()
    LangChain(as_tools(reason), [[reasoning(1, confidence=0)]]).run("c1")
    assert reason.sessions("c1")[0].last.confidence == 0
