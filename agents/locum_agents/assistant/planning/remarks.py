"""What the planning model says to the user, and what its plan passes over."""

import json
import re
from collections.abc import Iterator

from locum.contract.text import figures_in
from locum.plan.arguments import Words
from locum.plan.model import Plan, own_answer
from locum_agents.assistant.planning.briefing import Briefing
from locum_agents.assistant.planning.draft import DraftPlan
from locum_agents.assistant.planning.errands import left_undone
from locum_agents.assistant.store.memory import LEFT_UNDONE, REMARK

_FIGURE = re.compile(r"\w+(?:[.,]\d+)*", re.ASCII)


def unfounded(draft: DraftPlan, briefing: Briefing) -> Iterator[str]:
    """Its words may hold no figure or address that it was not shown."""
    texts = [draft.ask, draft.say, *(each.why for each in draft.undone)]
    texts += [text for step in draft.steps for text in (step.label, step.otherwise)]
    if stated := {figure for text in texts for figure in figures_in(text)}:
        shown = f"{briefing.system()} {briefing.user().replace(',', ', ')} {briefing.said}"
        if stray := stated - set(figures_in(shown)):
            yield f"Your text for the user holds {min(stray)[:40]}, which you were not shown; leave it out."


def with_remarks(plan: Plan, draft: DraftPlan, briefing: Briefing) -> Plan:
    for part in draft.undone:
        quoted = part.words and part.words in briefing.message and (plan.steps or len(draft.undone) > 1)
        plan = plan.saying(
            own_answer("", {}, f"\u201c{part.words}\u201d: {part.why}" if quoted else part.why, reason=LEFT_UNDONE)
        )
    for text, asks in ((draft.say, False), (draft.ask, True)):
        plan = plan.saying(own_answer("", {}, text, reason=REMARK, needs_the_user=asks)) if text else plan
    left = list(_passed_over(draft, briefing)) if draft.steps and not (plan.looks_again or draft.ask) else []
    return plan.noting(left_undone(left)) if left else plan


def _passed_over(draft: DraftPlan, briefing: Briefing) -> Iterator[str]:
    """Whatever the language, a figure of three digits or more should be somewhere in the plan."""
    earlier = [step.model_dump(mode="json", exclude={"work": {"text"}}) for step in briefing.plan.steps]
    written = json.dumps([draft.model_dump(mode="json"), earlier], ensure_ascii=False, separators=(";", ":")).casefold()
    held = Words(written)
    for figure in _FIGURE.findall(briefing.message):
        if sum(map(str.isdigit, figure)) > 2 and figure.casefold() not in written and not held.share_a_number(figure):
            yield figure
