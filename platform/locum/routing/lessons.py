"""The examples as the matcher learns them, and the skills that it cannot tell apart by them."""

import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from locum.contract.skill import SLOT
from locum.routing.english.numbers import is_number
from locum.routing.english.references import referring_back
from locum.routing.english.sentences import CODE_MASK, NAME_MASK, NUMBER_MASK, SHARE_MASK, with_plain_counts
from locum.routing.lexicon import Vocabulary
from locum.routing.target import Shape, Target
from locum.routing.words import Kind

_MASKS = {Shape.CODE: CODE_MASK, Shape.NUMBER: NUMBER_MASK, Shape.ITEMS: f"{NUMBER_MASK} {NAME_MASK}"}
MAX_OPTIONS = 8
"""An example with an option is learnt once for each of this many of its values."""
SHARE = 0.34
"""How many of a skill's examples must be nearer to one other skill's than to its own."""
ALIKE = 0.6


def lessons(targets: Sequence[Target], vocabulary: Vocabulary) -> list[tuple[str, int]]:
    """Each with its target's place. A description counts as one more example."""

    def said(target: Target, example: str, option: int = 0) -> str:
        filled = _filled(target, example, option)
        words = (
            SHARE_MASK if w.is_a_share else w.text
            for w in vocabulary.read(filled)
            if w.kind is not Kind.MARK or w.is_a_share
        )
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
        for shorter in _without_values(target, example)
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


def _without_values(target: Target, example: str) -> list[str]:
    """The example as it is said once its subject has been named: "the weather" for "the weather in {town}"."""
    slots, amounts = SLOT.findall(example), {each.name for each in target.parameters if each.shape is Shape.NUMBER}
    subjects = [each for each in slots if each not in amounts] or (slots if len(target.required) == 1 else [])
    return [referring_back(example, subjects[0])] if len(subjects) == 1 and subjects[0] in target.required else []


def confusions(targets: Sequence[Target], about: Collection[str] | None = None) -> Iterator[str]:
    """A warning for each pair, or for each pair that has one of the targets `about`. It compares words alone."""
    labelled = lessons(targets, Vocabulary(SLOT.sub(" ", each) for target in targets for each in target.examples))
    worded = [(frozenset(sentence.split()), label, sentence) for sentence, label in labelled]
    rarity = Counter(word for words, _, _ in worded for word in words)
    sizes, strays, told = Counter(label for _, label in labelled), Counter[tuple[int, int]](), set()

    weight, having = {word: count**-0.5 for word, count in rarity.items()}, dict[str, list[int]]()
    totals = np.array([sum(map(weight.__getitem__, sorted(words))) for words, _, _ in worded])
    for place, (words, _, _) in enumerate(worded):
        for word in words:
            having.setdefault(word, []).append(place)
    places = {word: np.array(found) for word, found in having.items()}

    for place, (words, label, sentence) in enumerate(worded):
        if about is not None and targets[label].key not in about:
            continue
        shared = np.zeros(len(worded))
        for word in sorted(words):
            shared[places[word]] += weight[word]
        shared[place] = 0
        likeness = (shared / np.maximum(totals + totals[place] - shared, 1e-9)).round(9)
        nearest = np.flatnonzero((likeness == likeness.max()) & (shared > 0))
        scored = [(float(likeness[n]), worded[n][1] != label, worded[n][1]) for n in nearest]
        best, stray, other = max(scored, default=(0, False, label))
        strays[label, other] += stray and best >= ALIKE
        if stray and (best == 1 or strays[label, other] >= SHARE * sizes[label]) and {label, other} not in told:
            told.add(frozenset({label, other}))
            yield (
                f"The matcher would confuse {targets[label].key} and {targets[other].key}: "
                f'both have examples like "{sentence[:80]}".'
            )
