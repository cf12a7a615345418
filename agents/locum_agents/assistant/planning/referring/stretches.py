"""A message that turns from one thing to another is read in stretches, each as if it were a turn of its own."""

import re
from collections.abc import Sequence
from itertools import pairwise

from locum.plan.model import Errand
from locum.routing.english import cues
from locum.routing.english.operators import has_a_condition
from locum.routing.english.references import asks_the_same
from locum.routing.english.vocabulary import QUESTION_WORDS
from locum.routing.english.words import QUOTATION
from locum.service.readers import LONG
from locum_agents.assistant.catalogue import Directory
from locum_agents.assistant.planning.referring.picks import picks_an_item, with_choice
from locum_agents.assistant.store.memory import Memory, Recollection

MAX_STRETCHES = 3
_BETWEEN = re.compile(
    rf"(?<=[.!?]) +|,? (?={cues.AND} (?:{'|'.join(sorted(QUESTION_WORDS))}|{cues.THE} {cues.SAME})\b)"
)


def stretches_of(message: str, memory: Memory, directory: Directory) -> list[str]:
    """A new one opens with "and the same for 4711", or picks an item after a question or another pick."""
    if len(message) > LONG or has_a_condition(message) or QUOTATION.search(message):
        return [message]
    starts = [0]
    for start, end in pairwise([*(each.end() for each in _BETWEEN.finditer(message)), len(message)]):
        before, sentence = message[starts[-1] : start].rstrip(), message[start:end]
        turns = picks_an_item(sentence, memory, directory) and (
            before.endswith("?") or picks_an_item(before, memory, directory)
        )
        if turns or (asks_the_same(sentence) and len(before.split()) > 3):
            starts.append(start)
    found = [message[start:end].rstrip(" ,") for start, end in pairwise([*starts, len(message)])]
    return found if len(found) <= MAX_STRETCHES else [message]


def after(stretch: str, requests: Sequence[Errand], memory: Memory, directory: Directory) -> Memory:
    """The thread as the next stretch finds it. Its lists stay as the user has seen them."""
    subjects = with_choice(stretch, memory, directory)[1].subjects
    subjects = {name: each.model_copy(update={"age": each.age or 1}) for name, each in subjects.items()}
    recent = (*memory.recent, Recollection(message=stretch, requests=tuple(requests)))
    return memory.model_copy(update={"subjects": subjects, "recent": recent})
