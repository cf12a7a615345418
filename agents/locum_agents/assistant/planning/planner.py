"""Plan with a chat model: all at once, or in rounds between which it sees inert facts."""

import json
from functools import partial

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langgraph.runtime import Runtime
from pydantic import ValidationError

from locum.contract.base import JsonObject, first_fault
from locum.contract.errors import LocumError
from locum.contract.events import Thinking
from locum.llm.failures import ModelRefused
from locum.plan.model import Plan, own_answer
from locum.plan.schedule import Schedule
from locum.service.readers import reading_of
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.models import STYLES, Style, reply_of
from locum_agents.assistant.planning.briefing import Briefing
from locum_agents.assistant.planning.draft import TOOL, DraftPlan, draft_schema, written_in
from locum_agents.assistant.planning.grounding import Unsound
from locum_agents.assistant.planning.matcher import fast_path, finished, stopped
from locum_agents.assistant.planning.vetting import Vetting
from locum_agents.assistant.state import TurnState
from locum_agents.assistant.store.findings import findings_of
from locum_agents.assistant.store.memory import LEFT_UNDONE
from locum_agents.assistant.turn.halt import Halted

MAX_ROUNDS = 4
GAVE_UP = "I stopped before I had dealt with all of that. Please ask for what is missing, one part at a time."

_HOW: dict[Style, str] = {
    "tools": f"Reply by calling `{TOOL}`, once.",
    "json_schema": "Reply with the plan as JSON, and nothing else.",
    "text": "Reply with the plan as JSON, and nothing else.",
}
# No tool is forced, since some models refuse that.
_OPTIONS: dict[Style, JsonObject] = {
    "tools": {
        "tools": [
            {
                "type": "function",
                "function": {"name": TOOL, "description": "Give the plan.", "parameters": draft_schema()},
            }
        ]
    },
    "json_schema": {
        "extra_body": {
            "response_format": {"type": "json_schema", "json_schema": {"name": TOOL, "schema": draft_schema()}}
        }
    },
    "text": {},
}


async def think(state: TurnState, runtime: Runtime[TurnContext]) -> TurnState:
    return await thought(state, runtime.context)


async def thought(state: TurnState, context: TurnContext) -> TurnState:
    before, plan = context.credentials.usage, state["plan"]
    try:
        plan = await next_round(state, context)
    except Halted as error:
        plan = stopped(plan, error)
    except LocumError as error:
        by_rule = partial(fast_path, plan.changed(looks_again=False), state, state["ranking"], context)
        clear = None if plan.steps else await reading_of(plan.message, by_rule)
        what = "finish" if plan.steps else "work on"
        failed = stopped(plan, error, f"I could not {what} that. {error.message} Try again in a moment.")
        plan = clear.noting(f"This was planned without the chat model. {error.message}") if clear else failed
    return {"plan": finished(plan, state, context.directory), "rounds": 1, "usage": context.credentials.usage - before}


async def next_round(state: TurnState, context: TurnContext) -> Plan:
    plan, directory, left = state["plan"], context.directory, MAX_ROUNDS - 1 - state.get("rounds", 0)
    findings = findings_of(plan, Schedule(plan, state["answers"], directory.signatures), directory.signatures)
    shortlist = state["ranking"].shortlist
    briefing = Briefing(state["request"], state["parked"], state["memory"], shortlist, plan, findings, left, context)
    context.emit(Thinking(about="plan"))
    draft, planned = await _drafted(briefing)
    if draft.search and len(briefing.offered) < len(briefing.usable):
        ranked = directory.router.rank(draft.search, context.credentials, directory.in_focus(state["request"].focus))
        found = (await context.halt.unless_halted(ranked)).shortlist
        planned = planned.changed(found=tuple(dict.fromkeys([*planned.found, *found])))
    # A round that asks nothing new would be followed by the same round again.
    asked = [(step.work, step.each) for step in plan.steps]
    news = any((step.work, step.each) not in asked for step in planned.steps) or planned.found != plan.found
    if planned.looks_again and not (left and (news or (draft.search and not state.get("rounds")))):
        return planned.changed(looks_again=False).saying(own_answer("", {}, GAVE_UP, reason=LEFT_UNDONE))
    return planned


async def _drafted(briefing: Briefing) -> tuple[DraftPlan, Plan]:
    """A faulty plan is sent back once. Under `planner: auto`, a way of asking that the model refuses gives way."""
    context, models = briefing.context, briefing.context.models
    styles = list(STYLES[STYLES.index(models.style) :] if models.settings.planner == "auto" else [models.style])
    repair: list[BaseMessage] = []
    tries = 0
    while tries < 2:
        prompt = [SystemMessage(f"{briefing.system()}\n\n{_HOW[styles[0]]}"), HumanMessage(briefing.user()), *repair]
        try:
            reply = await context.with_model(lambda model: reply_of(model, prompt, **_OPTIONS[styles[0]]))  # noqa: B023
        except ModelRefused:
            if not (styles := styles[1:]):
                raise
            continue
        tries, written = tries + 1, written_in(reply)
        try:
            draft = DraftPlan.model_validate(written)
            plan = await Vetting(briefing, draft, last_try=tries == 2).plan()
        except (ValidationError, Unsound) as error:
            fault = f"{first_fault(error)}." if isinstance(error, ValidationError) else str(error)
            fault = "That was not a plan." if written is None else fault
            styles = styles[1:] if written is None and styles[0] == "tools" and styles[1:] else styles
            said = json.dumps(written, ensure_ascii=False) if written is not None else reply.text
            repair = [
                AIMessage(said[:8000] or "?"),
                HumanMessage(f"{fault[:3000]} Give the whole plan again. {_HOW[styles[0]]}"),
            ]
        else:
            models.style = styles[0]
            return draft, plan
    raise LocumError("The chat model made no plan that could be carried out.", code="model_unavailable")
