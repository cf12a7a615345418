"""The first half of a turn, with its reasons."""

from rapidfuzz import fuzz, process

from locum.contract.turn import Explanation, PlannedStep, Shortlisted
from locum.plan.arguments import with_value
from locum.plan.model import Ask, Pick, Plan, Ruling, Step, Sum
from locum.routing.router import Ranking, choose
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.planning.matcher import matched
from locum_agents.assistant.planning.planner import thought
from locum_agents.assistant.state import TurnState


async def explanation(state: TurnState, context: TurnContext) -> Explanation:
    state.update(await matched(state, context))
    if state["plan"].looks_again and not state["plan"].steps:
        state.update(await thought(state, context))
    return explained(state["ranking"], state["plan"], context)


def _planned(step: Step) -> PlannedStep:
    match step.work:
        case Ask(arguments=arguments, bindings=bindings):
            for binding in bindings:
                arguments = with_value(arguments, binding.path, f"{{{binding.formula.shown}}}")
        case Sum(formula=formula, label=label):
            arguments = {label or "value": f"{{{formula.shown}}}"}
        case Pick(among=among, wanted=wanted):
            arguments = {"wanted": wanted, "among": f"{{{among.shown}}}"}
        case Ruling():
            arguments = {}
    conditions = [*(f"{earlier}: {each.words}" for earlier, each in step.when.items()), *(t.shown for t in step.tests)]
    return PlannedStep(
        step=step.id,
        agent=step.names[0],
        skill=step.names[1],
        arguments=arguments,
        after=step.needs,
        each=step.each and step.each.shown,
        when=" and ".join(each for each in conditions if each != "True") or None,
    )


def explained(ranking: Ranking, plan: Plan, context: TurnContext) -> Explanation:
    steps = [_planned(step) for step in plan.steps]
    return Explanation(
        shortlist=tuple(
            _entry(key, ranking, plan, context) for key in ranking.shortlist if key in context.directory.targets
        ),
        floor=ranking.floor,
        planned_by="model" if plan.by_model else "matcher",
        playbook=plan.playbook,
        steps=tuple(steps),
        says=tuple(each.message for each in plan.own),
        notices=(*ranking.notices, *plan.notices),
        usage=context.credentials.usage,
    )


def _entry(key: str, ranking: Ranking, plan: Plan, context: TurnContext) -> Shortlisted:
    best = next((each for each in (*choose(ranking), *ranking.candidates) if each.target == key), None)
    reasons = [] if context.directory.allows(key, context.scopes) else ["your roles do not allow it"]
    if best:
        nearest = process.extractOne(
            best.text.lower(), context.directory.targets[key].examples, scorer=fuzz.token_set_ratio
        )
        reasons += [f'its nearest example in wording is "{nearest[0]}"'] if nearest else []
        reasons += [*best.doubts, *([f"would get this reply: {best.excuse}"] if best.withheld else [])]
        reasons += ["is under the floor"] if best.score < ranking.floor else []
    return Shortlisted(
        target=key,
        score=best.score if best else None,
        confidence=best.confidence if best else None,
        words=best.text if best else None,
        arguments=best.calls[0] if best else {},
        chosen=any(each.target == key for each in plan.requests)
        or any(key == (step.playbook or ".".join(step.names)) for step in plan.steps),
        reasons=tuple(reasons if best else [*reasons, "no part of the message reads as a request for it"]),
    )
