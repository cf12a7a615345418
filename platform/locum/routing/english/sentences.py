"""Where English sentences are cut, which of them ask, and how they read with their values masked."""

import re
from collections.abc import Sequence
from itertools import pairwise

from locum.routing.english.grammar import is_a_participle, is_a_plain_verb, lemmas, tells_what_is_done
from locum.routing.english.vocabulary import (
    AUXILIARIES,
    DETERMINERS,
    JOINERS,
    MEASURES,
    NEGATIONS,
    QUESTION_WORDS,
    REQUESTING,
    SUBJECTS,
    SUBORDINATORS,
)
from locum.routing.words import Word

CODE_MASK = "12345"
NAME_MASK = "X"
NUMBER_MASK = "10"
SHARE_MASK = "10 percent"

_ITEM = re.compile(
    rf"\b(?:{NUMBER_MASK} (?:(?:{'|'.join(sorted(MEASURES - {'more'}))}) )+{NAME_MASK}|{NAME_MASK} x {NUMBER_MASK})\b"
)
_COUNTED = f"{NUMBER_MASK} {NAME_MASK}"
_FURTHER_ITEMS = re.compile(rf"\b{_COUNTED}(?: (?:and |plus )?{_COUNTED})+")
_FURTHER_NAMES = re.compile(
    rf"\b{NAME_MASK}(?: (?:and )?(?:the )?{NAME_MASK}\b(?= {NAME_MASK}| and|$))+|\b(?:{NAME_MASK} )+and {NAME_MASK}\b"
)
_POLITE = re.compile(
    r"^(?:(?:hi|hey|hello|ok|okay|well|so|fine|great) )*(?:(?:can|could|would) (?:you|u) (?:be so kind as to )?)?"
    r"|\bi(?:'d| would| should) (?:be grateful|appreciate it) (?:if you could|for)|\bhereby\b"
    r"|^(?:if|whether) |\b(?:please|pls|kindly|actually|really|these days)\b|\b(?:for me|too)(?= please$|$)"
)
_SHOWING = re.compile(r"^(?:(?:pull|call|dig) up|gimme|let me see|can i see)\b")
PRONOUN = re.compile(
    r"\b(?:(?:that|this|each) one|(?:each|which|any|either|all|both) of th(?:em|[oe]se)|(?<=of |to )(?:both|all$)|its?"
    r"|the(?:y|m|ir|se)|those|s?he(?='d)|him|h(?:er|is)|that(?= for$| up| off| down|$)"
    r"|(?:(?<=^is )|(?<=^[wh]as )|(?<=^did )|(?<=^can ))that)\b"
)
_NOTE = re.compile(r"\b(?: ,)? (?:with \w+ (?:note|reason)|and note|note(?= :)|noting|reason is)( saying)?( that\b)?")
CUTS = JOINERS | {*".?!;:,/\n-\u2013\u2014", "because"}


def with_plain_counts(masked: str) -> str:
    """However things are counted, and however many are listed, they read as one count and one name."""
    plain = " ".join(_POLITE.sub("", masked).split()) or masked
    return _FURTHER_ITEMS.sub(_COUNTED, _ITEM.sub(_COUNTED, _SHOWING.sub("show", plain)))


def with_one_name(masked: str) -> str:
    return _FURTHER_NAMES.sub(NAME_MASK, masked)


def is_asking(words: Sequence[Word], start: int, end: int) -> bool:
    said = [word.key for word in words[start:end]]
    if said[0] in SUBORDINATORS and not SUBJECTS.isdisjoint(said[1:2]) and end < len(words) - 1:
        return False
    if (end < len(words) and words[end].text == "?") or said[0] in AUXILIARIES:
        return True
    if not (QUESTION_WORDS | REQUESTING).isdisjoint(said):
        return True
    if said[0] == "not" or (said[0] == "its" and "NOUN" not in lemmas("".join(said[1:2]))):
        return False
    return said[0] not in SUBJECTS and AUXILIARIES.isdisjoint(said) and said[0] not in DETERMINERS - {"the"}


def only_tells(said: Sequence[str], *, named: bool) -> bool:
    """Whether a sentence is a statement that asks for nothing. It is `named` if it opens with a name or a code."""
    asking = QUESTION_WORDS | {"?", "know", "please"} | (REQUESTING if said[0] in ("i", "id", "we") else set())
    if not asking.isdisjoint(said) or (is_a_plain_verb(said[0]) and said[1:2] and said[1] in DETERMINERS):
        return False
    if is_a_participle(said[0]) or said[0] in ("about", "back") or any(map(tells_what_is_done, said[1:3])):
        return said[0] not in REQUESTING | AUXILIARIES and (said[-1] in ".!" or len(said) > 4)
    if len(said) < 4:
        return False
    two_words = said[2] in AUXILIARIES and said[0] not in REQUESTING | AUXILIARIES and said[1] != "it"
    return named or two_words or said[0] in SUBJECTS | DETERMINERS | {"it"}


def reports_a_question(said: Sequence[str], place: int) -> bool:
    """As "asking" does in "Ada is asking where it is"."""
    return place > 1 and said[place] in ("asking", "asks", "asked", "know") and said[place + 1] in QUESTION_WORDS


def is_a_further_request(said: Sequence[str], before: str, *, queried: bool, odd: int) -> bool:
    """ "Could you put that through?" only repeats one, and "and catching up" is none."""
    if odd < 2 and not {"you", "there", "they", "that"}.isdisjoint(said):
        return False
    follows = before in JOINERS - {"but", "so"} and said[0] not in AUXILIARIES and not is_a_participle(said[0])
    return follows or said[0] in QUESTION_WORDS or (queried and said[0] in AUXILIARIES - NEGATIONS)


def speaks_of_an_amount(said: Sequence[str]) -> bool:
    return "enough" in said or any(a == "that" and b in ("many", "much") for a, b in pairwise(said))


def is_a_purpose(said: Sequence[str]) -> bool:
    return said[0] == "to" and is_a_plain_verb(said[1])


def note_in(said: Sequence[str]) -> range | None:
    """The places of words such as "with a note saying", after a request, which lead to what is to be noted."""
    found = _NOTE.search(text := " ".join(key.replace(" ", "_") for key in said))
    return found and range(text[: found.start()].count(" ") + 1, text[: found.end()].count(" ") + 1)


def asks_again(said: Sequence[str]) -> bool:
    """After a question, "do they?" and "could you check for me?" ask nothing new."""
    idle = AUXILIARIES | REQUESTING | {"you", "for", "me", "a", "out", ","}
    return said[0] in AUXILIARIES and (idle.issuperset(said) or said[1:] in (["they"], ["it"]))
