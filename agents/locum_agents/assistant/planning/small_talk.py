"""One fitting line for a message that asks for no skill."""

from locum.plan.model import Plan, own_answer
from locum.routing.english.replies import remark_in
from locum_agents.assistant.store.memory import REMARK, Memory

_LINES = {
    "thanks": "You are welcome.",
    "goodbye": "Goodbye.",
    "assent": "All right. Ask me whenever you need something else.",
    "why": "I know no more than that answer says. Ask in a whole sentence what else you want to know.",
    "correction": "I could not tell what you meant instead. Please ask again in a whole sentence.",
}


def to_small_talk(plan: Plan, memory: Memory) -> Plan | None:
    """None for a greeting, which gets the general help."""
    remark = remark_in(plan.message)
    if remark is None or (remark in ("why", "correction") and not memory.recent):
        return None
    return plan.saying(own_answer("", {}, _LINES[remark], reason=REMARK))
