"""The first half of a turn, with its reasons."""

from rapidfuzz import fuzz, process

from locum.contract.explanation import Explanation, PlannedStep, Shortlisted
from locum.routing.choose import choose
from locum.routing.router import Ranking
from locum_agents.assistant.context import TurnContext
from locum_agents.assistant.nodes.plan import make_plan
from locum_agents.assistant.nodes.shortlist import ranked
from locum_agents.assistant.plans import Plan
from locum_agents.assistant.state import TurnState


async def explanation(state: TurnState, context: TurnContext) -> Explanation:
    state["ranking"] = await ranked(state, context)
    return explained(state["ranking"], await make_plan(state, context), context)


def explained(ranking: Ranking, plan: Plan, context: TurnContext) -> Explanation:
    steps = [
        PlannedStep(
            step=step.id,
            agent=step.agent,
            skill=step.skill,
            arguments=step.arguments | {name: f"{{{source}.{fact}}}" for name, (source, fact) in step.bindings.items()},
            after=step.after,
        )
        for step in plan.steps
    ]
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
        reasons += [*best.doubts, *([f"is withheld as {best.withheld}"] if best.withheld else [])]
        reasons += ["is under the floor"] if best.score < ranking.floor else []
    return Shortlisted(
        target=key,
        score=best.score if best else None,
        confidence=best.confidence if best else None,
        words=best.text if best else None,
        arguments=best.calls[0] if best else {},
        chosen=any(each.target == key for each in plan.requests),
        reasons=tuple(reasons if best else [*reasons, "no part of the message reads as a request for it"]),
    )
