"""The sentences that the matcher learns from: the targets' examples, in the form that it gives a request."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence

from locum.contract.skill import SLOT
from locum.routing.clauses import CODE_MASK, NAME_MASK, NUMBER_MASK, with_plain_counts
from locum.routing.english import PREPOSITIONS
from locum.routing.numbers import is_number
from locum.routing.parameters import Shape
from locum.routing.target import Target
from locum.routing.words import Kind, Vocabulary

_MASKS = {Shape.CODE: CODE_MASK, Shape.NUMBER: NUMBER_MASK, Shape.ITEMS: f"{NUMBER_MASK} {NAME_MASK}"}
MAX_OPTIONS = 8
"""An example with an option is learnt once for each of this many of its values."""


def lessons(targets: Sequence[Target], vocabulary: Vocabulary) -> list[tuple[str, int]]:
    """Each with its target's place. A description counts as one more example."""

    def said(target: Target, example: str, option: int = 0) -> str:
        filled = _filled(target, example, option)
        words = (word.text for word in vocabulary.read(filled) if word.kind is not Kind.MARK)
        return with_plain_counts(
            " ".join(NUMBER_MASK if is_number(word) and word != CODE_MASK else word for word in words)
        )

    numbered = list(enumerate(targets))
    labelled = [
        (said(target, each, option), label)
        for label, target in numbered
        for each in (*target.examples, target.description)
        for option in range(min(max([1, *(len(p.schema.get("enum", ())) for p in target.parameters)]), MAX_OPTIONS))
    ]
    claimed = {sentence for sentence, _ in labelled}
    elliptic = {
        (said(target, shorter), label)
        for label, target in numbered
        for example in target.examples
        if (shorter := _without_values(target, example))
    }
    uses = Counter(sentence for sentence, _ in elliptic)
    labelled += sorted(each for each in elliptic if uses[each[0]] == 1 and each[0] not in claimed)
    return [each for each in dict.fromkeys(labelled) if each[0]]


def _filled(target: Target, example: str, option: int) -> str:
    # A large amount looks like a code, so half of the examples show it as one.
    large = zlib.crc32(example.encode()) % 2
    fills = {each.name: _MASKS.get(each.shape, NAME_MASK) for each in target.parameters}
    fills |= {each.name: CODE_MASK for each in target.parameters if large and each.schema.get("exact")}
    fills |= {
        each.name: str(options[option % len(options)]).lower()
        for each in target.parameters
        if (options := each.schema.get("enum"))
    }
    return SLOT.sub(lambda slot: fills.get(slot[1], NAME_MASK), example.lower())


def _without_values(target: Target, example: str) -> str | None:
    """The example as it is said once its subject has been named: "the weather" for "the weather in {town}"."""
    slots = SLOT.findall(example)
    if len(slots) != 1 or slots[0] not in target.required:
        return None
    subject = rf"(?:\b(?:the|an?) )?(?:\b{slots[0]} )?\{{{slots[0]}\}}"
    shorter = re.sub(rf" (?:{'|'.join(sorted(PREPOSITIONS))}) {subject}\W*$", "", example, flags=re.I)
    return re.sub(subject, "it", shorter, flags=re.I)
