"""One fitting line for a message that asks for no skill."""

from locum.plan.model import Plan, own_answer
from locum.routing.arguments import WEAK
from locum.routing.clauses import Clause
from locum.routing.english.references import introduced
from locum.routing.english.replies import remark_in
from locum.routing.english.vocabulary import REQUESTING
from locum_agents.assistant.store.memory import REMARK, Memory

_LINES = {
    "thanks": "You are welcome.",
    "goodbye": "Goodbye.",
    "assent": "All right. Ask me whenever you need something else.",
    "why": "I know no more than that answer says. Ask in a whole sentence what else you want to know.",
    "correction": "I could not tell what you meant instead. Please ask again in a whole sentence.",
}


def to_small_talk(plan: Plan, memory: Memory, said: Clause) -> Plan | None:
    """None for a greeting, which gets the general help."""
    remark = remark_in(plan.message)
    asks = remark == "thanks" and any(word.key in REQUESTING or word.text == "?" for word in said.words)
    if remark != "correction" and (any(each.strength > WEAK for each in said.mentions) or asks):
        return None  # "Thanks, and Ada?" is more than thanks.
    if remark is None or (remark in ("why", "correction") and not memory.recent):
        return None
    return plan.saying(own_answer("", {}, _LINES[remark], reason=REMARK))


def to_an_introduction(plan: Plan, said: Clause) -> Plan | None:
    name = introduced(said)
    return plan.saying(own_answer("", {}, f"All right. What do you need for {name}?", reason=REMARK)) if name else None
