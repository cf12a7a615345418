"""Skills whose examples the matcher cannot tell apart."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from locum.contract.skill import SLOT
from locum.routing.lessons import lessons
from locum.routing.target import Target
from locum.routing.words import Vocabulary

SHARE = 0.34
"""How many of a skill's examples must be nearer to one other skill's than to its own."""
ALIKE = 0.6


def confusions(targets: Sequence[Target], about: Collection[str] | None = None) -> Iterator[str]:
    """A warning for each pair, or for each pair that has one of the targets `about`. It compares words alone."""
    labelled = lessons(targets, Vocabulary(SLOT.sub(" ", each) for target in targets for each in target.examples))
    worded = [(frozenset(sentence.split()), label, sentence) for sentence, label in labelled]
    rarity = Counter(word for words, _, _ in worded for word in words)
    sizes, strays, told = Counter(label for _, label in labelled), Counter[tuple[int, int]](), set()

    def likeness(one: frozenset[str], other: frozenset[str]) -> float:
        weights = [sum(rarity[word] ** -0.5 for word in words) for words in (one & other, one | other)]
        return float(weights[0] / weights[1])

    for place, (words, label, sentence) in enumerate(worded):
        if about is not None and targets[label].key not in about:
            continue
        scored = [
            (likeness(words, o), at != label, at) for n, (o, at, _) in enumerate(worded) if n != place and words & o
        ]
        best, stray, other = max(scored, default=(0, False, label))
        strays[label, other] += stray and best >= ALIKE
        if stray and (best == 1 or strays[label, other] >= SHARE * sizes[label]) and {label, other} not in told:
            told.add(frozenset({label, other}))
            yield (
                f"The matcher would confuse {targets[label].key} and {targets[other].key}: "
                f'both have examples like "{sentence[:80]}".'
            )
