"""Words that were taken for a record's name, and turn out to name none. The message is then read without them."""

from collections.abc import Iterator, Sequence

from locum.contract.errors import NotFound
from locum.contract.turn import StepAnswer
from locum.plan.model import Plan
from locum.routing.arguments import WEAK
from locum.routing.clauses import Clause
from locum.routing.english import cues
from locum.routing.mentions import Mention
from locum.routing.target import Shape
from locum.service.readers import LONG
from locum_agents.assistant.catalogue import Directory


def strays_in(plan: Plan, answers: Sequence[StepAnswer], directory: Directory) -> Iterator[str]:
    """Nothing, once anything has been proposed."""
    unknown = [each for each in answers if each.reason == NotFound.code]
    if (
        not unknown
        or plan.follow_ups
        or plan.done
        or len(plan.message) > LONG
        or any(each.proposal or each.approval_id or each.running for each in answers)
    ):
        return
    said = directory.index.whole(plan.message)
    for answer in unknown:
        given = [value for value in answer.arguments.values() if isinstance(value, str)]
        # Of several values, its message says which it could not find.
        names = (m for m in said.mentions if m.shape is Shape.TEXT and m.text in given and m.text in answer.message)
        yield from (each.text for each in names if _may_be_a_stray(each, said))


def _may_be_a_stray(name: Mention, said: Clause) -> bool:
    """Whether the message has something else to be about. In "is Ada over her limit?", it has not."""
    before, after = ([word.key for word in part] for part in (said.words[: name.start], said.words[name.end :]))
    pieces = any(key in ",.!?" for key in (*before, *after[:-1]))
    others = any(m is not name and m.shape is Shape.TEXT and not m.counted and m.strength > WEAK for m in said.mentions)
    quoted = not cues.SPEAKING.isdisjoint(before[-1:]) and said.words[name.start].quoted
    speaks = not cues.SPEAKING.isdisjoint(after[:3]) or not cues.POINTING.isdisjoint(before)
    return pieces and (
        (others and not cues.BETWEEN_NAMES & {name.before, name.after})
        or (speaks and " " not in name.text)
        or name.ordinary
        or quoted
        or len(name.text) < 3
    )
