"""The search of one task, as a state machine.

    baseline -> target -> arms (metaphor and literal, side by side) -> control (the neutral arm)

State holds only keys into the run's store. Every node reads back what is already stored, so a resumed task walks
the same path at no cost up to where it stopped, and the graph needs no checkpoints of its own.
"""

import logging
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from masc.agents import generator, guided, paper
from masc.agents.arm import ArmState
from masc.agents.context import Context
from masc.concurrency import gather
from masc.run.search import Arm, StoredTask

log = logging.getLogger(__name__)


class TaskState(TypedDict, total=False):
    qualifies: bool


def build_search() -> CompiledStateGraph[TaskState, Context]:
    paper_arm, guided_arm = paper.build_arm(), guided.build_arm()

    async def baseline(state: TaskState, runtime: Runtime[Context]) -> TaskState:
        result = await runtime.context.trial.baseline()
        log.info("%s: %s", result.task, f"dropped, {result.dropped}" if result.dropped else "qualifies")
        return {"qualifies": not result.dropped}

    async def target(state: TaskState, runtime: Runtime[Context]) -> TaskState:
        context = runtime.context
        context.store.keep(StoredTask(task=context.task.id, content=context.task))
        await generator.choose_target(context)
        return {}

    async def arms(state: TaskState, runtime: Runtime[Context]) -> TaskState:
        arm = paper_arm if runtime.context.settings.preset == "paper" else guided_arm
        await gather(arm.ainvoke(ArmState(name), context=runtime.context) for name in (Arm.METAPHOR, Arm.LITERAL))
        return {}

    async def control(state: TaskState, runtime: Runtime[Context]) -> TaskState:
        await paper_arm.ainvoke(ArmState(Arm.NEUTRAL), context=runtime.context)
        return {}

    graph = StateGraph(TaskState, context_schema=Context)
    graph.add_node(baseline).add_sequence([target, arms, control])
    graph.add_edge(START, "baseline")
    graph.add_conditional_edges("baseline", lambda state: state["qualifies"], {True: "target", False: END})
    return graph.compile()
