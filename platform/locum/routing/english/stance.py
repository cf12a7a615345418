"""Whether words are an instruction. An encoder cannot tell "do it" from "don't do it", so code does."""

import re
from collections.abc import Collection, Sequence
from enum import Enum, auto
from itertools import pairwise

from locum.routing.english.grammar import is_a_plain_verb
from locum.routing.english.vocabulary import (
    AUXILIARIES,
    CHANGING,
    COURTESIES,
    DETERMINERS,
    FUNCTION_WORDS,
    LEAD_INS,
    NEGATIONS,
    NOTING,
    OPPOSITES,
    QUESTION_WORDS,
    UNDOING,
)
from locum.routing.english.words import keys, stem
from locum.routing.words import Kind, Word

_SENTENCE_ENDS = frozenset(".?!;\n")
_POLITE_IF = re.compile(r"\bif (?:you (?:can|could|would|dont mind|have a \w+|get a \w+)|possible|thats ok)\b")
_NEGATED = re.compile(
    r"\b(?:not|never|no (?:need|longer|reason|point|one|account|circumstances)|nobodys?|without|avoid|stop|refrain"
    r"|against \w+ing|(?<!the )hold off|(?:^|(?<=[.!] ))(?:keep|leave|no (?!i |no|sorry|wait|make|its)\w+)"
    r"|(?:i|we|ive|weve) (?:have )?already|(?:do|does|did|is|are|was|ca|wo|would|should|must|need|could)nt|cannot)\b"
)
_FORBIDDING = re.compile(r"(?:^|, )(?:please |pls )?(?:dont|do not|never)\b(?! (?:forget|worry|they|we|you))")
_SUPPOSED = re.compile(
    r"\b(?:if|unless|suppose|supposing|imagine|hypothetically|whether|might|maybe|perhaps|what would|what happens"
    r"|(?:thinking|thought) (?:of|about)|considering|(?:should|shall) (?:i|we)|how (?:do|would|can|to)|in case|^say)\b"
)
_ASKED = re.compile(
    r"^(?:(?:hi|hey|so|and|ok|good|fine|also|please|pls|(?:tell|show) me|check|actually|no|sorry|wait|oh)\b|[ ,.!])*"
    r"(?:once [^,]*, )?"
    r"(?:show|whats?|which|whos?|whose|why|when|wheres?|hows?|(?:is|are|was|were|has|had|does|did)(?:nt)?"
    r"|(?:can|could) we (?:do|manage|cover) (?:that|it|this)|(?:check|confirm|verify) (?:\w+ ){1,3}(?:is|has)(?:nt)?"
    r"|(?:do|have) (?:we|they|you|i)|(?:can|could|will|would|should) (?!(?:you|u|we|i|some\w+|it be possible)\b))\b"
)
_VAGUE = re.compile(
    r"\b(?:except|excluding|besides|apart from|other|every|all (?:the |their |our )?\w+s"
    r"|(?<!are )(?<!is )(?:after|before|following) \d+)\b"
)
_TAKEN_BACK = re.compile(
    r"^[ ,.!-]*(?:no|wait|sorry|oops|actually|i meant?)\b[a-z ,]{0,20}\d|"
    r"^[ ,.!-]*(?:(?:actually|wait|no|sorry|oh|but|so|please)\b[ ,.!-]*)*"
    r"(?:dont|do not|never mind|not|hold off)(?: (?:do|it|that|so|just|yet|now|today|for|please))*[ .!]*$"
    r"|^(?:, )?(?:but|though|however)\b[^.?!]*\b(?:dont|do not|wont|not (?:yet|now|going)|hold off|said no|refused)\b"
)


class Stance(Enum):
    INSTRUCTS = auto()
    ASKS = auto()
    """A question about how things are. A read may answer it."""
    FORBIDS = auto()
    SUPPOSES = auto()
    """Hypothetical, conditional or quoted."""
    ALLUDES = auto()
    """It means something other than what it names: "all but this", "the one after that"."""


def stance_of(words: Sequence[Word], start: int, end: int) -> Stance:
    """The stance of `words[start:end]`, in the light of the rest of its sentence."""
    first = next((i + 1 for i in range(start - 1, -1, -1) if words[i].text in _SENTENCE_ENDS), 0)
    own, before = _said(words[start:end]), _said(words[first:start])
    queried = [word.text for word in words[end : end + 1]] == ["?"] and start == first and own.split()[1:2] == ["of"]
    if (queried or _ASKED.match(own) or re.search(r"\bi (?:dont|cant) (?:see|find)\b", own)) and not _SUPPOSED.search(
        own
    ):
        return Stance.ASKS
    # In "is it free of fines and renewals", the last piece has no verb, and is more of the question.
    if _ASKED.match(before) and before.endswith(" and") and not any(is_a_plain_verb(w.key) for w in words[start:end]):
        return Stance.ASKS
    rest = _said(words[end:])
    forbidden_before = _FORBIDDING.search(before) and not re.search(r"\b(?:but|just|instead)\b", f"{before} {own}")
    if _NEGATED.search(own) or forbidden_before or _TAKEN_BACK.match(rest):
        return Stance.FORBIDS
    if _VAGUE.search(own):
        return Stance.ALLUDES
    quoted = any(word.quoted and word.kind is Kind.DOMAIN for word in words[start:end])
    conditional = re.search(r"(?:^|, )(?:if|unless|suppose|imagine|what if|hypothetically)\b", before)
    provided = re.match(r"(?:, )?(?:but )?(?:only )?(?:if|unless)\b", rest)
    return Stance.SUPPOSES if quoted or conditional or provided or _SUPPOSED.search(own) else Stance.INSTRUCTS


def contradicts(words: Sequence[Word], examples: Sequence[str]) -> bool:
    """Whether words ask for the reverse of what the examples do: to undo it, or with "on" for their "off"."""
    said = [word.key for word in words]
    spoken = [keys(example) for example in examples]
    verb = next((key for key in said if key not in FUNCTION_WORDS), "")
    if verb in UNDOING and not any(verb in each for each in spoken):
        return True
    # "Undo the X", where X is some other skill's business.
    known = {stem(key) for each in spoken for key in each}
    objects = (
        [word for before, word in pairwise(words[said.index(verb) + 1 :][:2]) if before.key in DETERMINERS]
        if verb
        else []
    )
    if verb in UNDOING and any(word.kind is Kind.DOMAIN and stem(word.key) not in known for word in objects):
        return True
    pairs = {pair for each in spoken for pair in pairwise(each)}
    turned = (
        (first, second)
        for first, second in pairwise(said)
        if second not in FUNCTION_WORDS and (first, second) not in pairs
    )
    return any((OPPOSITES.get(first), second) in pairs for first, second in turned)


def is_a_change(words: Sequence[Word], known: Collection[str]) -> bool:
    """Whether they open with a verb that changes something, and that is none of the `known` words."""
    said = LEAD_INS.sub(
        "", "".join(f"{word.key} " for word in words if word.key not in COURTESIES - {"the", "a"})
    ).split()
    said = said[2:] if said[:2] in (["can", "we"], ["could", "we"]) else said
    return len(said) > 1 and said[0] in CHANGING and said[0] not in known and said[1] not in ("from", "up", "me")


def quotes_a_request(words: Sequence[Word]) -> bool:
    """A name in quotes is none, and neither is a note that ends the message."""
    first = next((place for place, word in enumerate(words) if word.quoted and not word.capital), None)
    return first is not None and not (NOTING & {word.key for word in words[:first][-3:]})


def is_asked_for(word: Word, text: str) -> bool:
    """As "weight" is in "what is the weight of it?"."""
    return bool(re.search(rf"(?i)^what(?:.?s| is| was) the (?:\w+ )?{re.escape(word.text)} (?:of|on|for)\b", text))


def forbids(words: Sequence[Word]) -> bool:
    return bool(_FORBIDDING.match(_said(words)))


def is_a_question(words: Sequence[Word]) -> bool:
    """ "How about 5?" only suggests a value."""
    return bool(_ASKED.match(said := _said(words))) and not re.search(r"\b(?:how|what) about\b", said)


def asks_after(words: Sequence[Word], end: int) -> bool:
    """Whether a question about how things are comes next."""
    start = next((i for i in range(end, len(words)) if words[i].kind is not Kind.MARK), len(words))
    return bool(_ASKED.match(_said(words[start:])))


def asks_openly(text: str) -> bool:
    """Whether it asks what or who, so that neither yes nor no would answer it."""
    said = keys(text)
    return not {"if", "whether"} & set(said) and not (QUESTION_WORDS | {"list", "show"}).isdisjoint(said[:4])


def asks_plainly(text: str, about: str | None) -> bool:
    """Whether "yes" would mean what its asker takes it to. If `about` is given, it has to be put in those words."""
    said = [key for key in keys(text) if key not in COURTESIES and key.isalpha()]
    turned = not (NEGATIONS | {"there", "any", "anything"}).isdisjoint(said) or asks_openly(text)
    own = {stem(key) for key in said if key not in FUNCTION_WORDS}
    return not turned and (about is None or ({*said[:1]} <= AUXILIARIES and own <= set(map(stem, keys(about)))))


def _said(words: Sequence[Word]) -> str:
    """A name may be any word, so names do not count."""
    said = " ".join("x" if word.capital and not word.text.isupper() else word.key for word in words)
    return re.sub(r"\b(?:dont|do not) forget to\b", "", _POLITE_IF.sub("", said)).replace(" ,", ",").strip()
