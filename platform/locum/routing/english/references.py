"""How English leans on what was said before: "the second one", "and 4711?", "the loan"."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from locum.routing.choices import has_the_words, item_named
from locum.routing.clauses import Clause
from locum.routing.english.grammar import lemmas
from locum.routing.english.numbers import read_number
from locum.routing.english.replies import place_in_list
from locum.routing.english.vocabulary import (
    AUXILIARIES,
    CHANGING,
    COMMON_WORDS,
    FUNCTION_WORDS,
    MODALS,
    PREPOSITIONS,
    QUESTION_WORDS,
    REQUESTING,
)
from locum.routing.english.words import keys, stem
from locum.routing.mentions import Mention
from locum.routing.target import Shape
from locum.routing.words import Kind, Word

_ORDINAL = re.compile(
    r"(?i)\b(?:the|that|number) (\w+)(?: one\b| of th(?:ose|ese|em)\b|(?<=rd|nd|th) [a-z]+(?=[,?]|$)|(?=\W*$))"
)
_DESCRIBED = (
    r"(?i)\bth(?:e|at) (?:((?:(?!the |that )\S*[^\s.?!] ){{1,4}}?)(?:one|{0})\b"
    r"|(?:one|{0}) (?:for|from|that\S*|which|(?=[io]n \w)) ?((?<= )[io]n \w+|[^,.?!]+))"
    r"|\b([\w+]+)['\u2019]s?(?: (?:one|{0})\b|(?=\W*$|,))"
)
_SEVERAL = re.compile(
    r"(?i)\bthe (first|top|last|bottom) (\w+)(?: ones| of (?:them|those|these))?"
    r"(?= *(?:[,.?!]|$|(?:by|to|for|in|and|have|are|please)\b))"
)
_OTHERS = re.compile(
    r"\b[Tt]he other(?:(s)| (one|two|three|f[oi][uv]\w|six|\d)s?(?: [A-Z]\w+s)?\b|(?=\W*$))( [io]n (?:th\w+ list|\w+))?"
)
_ASKING = QUESTION_WORDS | REQUESTING
_ALL_OF = re.compile(r"\b(?:(?:all|both|which|each)(?: of)?(?: the| our)?|of our)$")
_EACH_OF_THEM = r"(?i)\b(?:(?:all|each) of them|them all|each one|across all)\b"
_LIKEWISE = re.compile(
    r"(?i)^\W*(?:(?:ok|okay|now|and|also|then|(?:what|how) about|(?:the )?same (?:\w+ )?(?:for|with)|for"
    r"|no|sorry|oops|i (?:just )?meant?|good|great|fine|next|thanks|thank you|please|do(?= the same)|that of)\b\W*)+"
)


def item_picked(message: str, count: int, taken: Collection[str]) -> tuple[int, str] | None:
    """The place of the item that it picks, and the message with "it" for those words. A `taken` word picks none."""
    for found in _ORDINAL.finditer(message):
        if found[1].lower() not in ("one", *taken) and (place := place_in_list(found[1].lower(), count)) is not None:
            return place, f"{message[: found.start()]}it{message[found.end() :]}"
    return None


def items_picked(message: str, count: int) -> tuple[Sequence[int], str] | None:
    """The same for "the first two", with "them"."""
    found = _SEVERAL.search(message)
    if not found or not 1 < (size := int(read_number(found[2]) or 0)) <= count:
        return None
    places = range(size) if found[1].lower() in ("first", "top") else range(count - size, count)
    return places, f"{message[: found.start()]}them{message[found.end() :]}"


def item_described(message: str, items: Sequence[str], kind: str) -> tuple[int, str] | None:
    """The same for "the red one", "the red loan" and "Ada's", if only one item has those words."""
    for found in re.finditer(_DESCRIBED.format(re.escape(kind)), message):
        if (place := item_named(found[1] or found[2] or found[3], items)) is not None:
            return place, f"{message[: found.start()]}it{message[found.end() :]}"
    return None


def descriptions(message: str) -> list[tuple[str, str]]:
    """Each "the red one" or "the 1965", with the words that describe it."""
    return re.findall(
        r"(?i)\b(the ((?:(?!the )[\w+]+ ){1,3}?(?=one\b)|\d{4}(?= (?:to|at|and|up|down)\b|\W*$))(?:one)?)", message
    )


def with_a_count_named(message: str, name: str) -> str:
    pointer = r"\b(\w+) of (?:them|those|these|it|th(?:at|is) one)\b(?! [A-Z\d])"
    return re.sub(pointer, lambda of: f"{of[1]} of {name}" if read_number(of[1]) else of[0], message)


def with_the_list_pointed_at(message: str, kinds: Collection[str]) -> str:
    """ "Those four members" are no more than "those"."""
    noun = rf" (?:{'|'.join(map(re.escape, kinds))})s\b|(?=\W*$|[,.?]| (?:in|on|for|is|are|have)\b)"
    return re.sub(
        rf"(?i)\b(those|these|all(?= t[wh][or]| f[oi]))(?: (?:two|three|four|five|six|\d(?= [a-z])))?(?:{noun})",
        r"\1",
        message,
    )


def other_items(message: str, in_mind: Sequence[int], items: Sequence[str]) -> tuple[list[int], str] | None:
    """The same for "the other one" and "the other two on loan", if the thread has not been about just so many."""
    if not (in_mind and (found := _OTHERS.search(message))):
        return None
    rest = [place for place in range(len(items)) if place not in in_mind]
    narrowed = [place for place in rest if has_the_words(found[3] or "", items[place])]
    end, rest = found.end() - len(found[3] or "") * (not narrowed and not found[0].endswith("list")), narrowed or rest
    fits = rest and (found[1] or len(rest) == (read_number(found[2] or "") or 1))
    return (rest, f"{message[: found.start()]}{'them' if rest[1:] else 'it'}{message[end:]}") if fits else None


def speaks_of_two(text: str) -> bool:
    return bool(re.search(r"(?i)\b(?:both|either|the two|of each(?= come| cost|\W*$)|which (?:one|is|has))\b", text))


def with_item_named(message: str, names: Sequence[str]) -> str:
    def named(found: re.Match[str]) -> str:
        place = place_in_list(found[1].lower(), len(names))
        return found[0] if place is None else names[place]

    return re.sub(r"(?i)\bthe ([a-z]+) (?:one|line|item)\b", named, message)


def with_plain_words(said: Clause, *, listed: bool) -> str:
    """ "Over-limit" is two words. After a list, "which is the cheapest?" is about the cheapest one."""
    text = said.text
    for word in (each for each in said.words if each.kind is Kind.DOMAIN and not each.key.startswith("re-")):
        text = text[: word.start] + word.text.replace("-", " ") + text[word.end :]
    text = re.sub(r"(?i)(?<=\d) ?x (?=our|the current|what|their|its|as )", " times ", text)
    text = re.sub(r"(?i)(?:by |just )*(?:enough to|so (?:that )?(?:it|that)) covers?\b", "to cover", text)
    text = re.sub(r"\b(?:(?:all )?the (?=\w+ [A-Z])|all )(?:two|three|four) (?=\w+(?: [A-Z]\w+)*s\b)", "all the ", text)
    text = re.sub(r"(?i),? (?:along )?with (?=their |the [\w ]{3,24} (?:for|of|on) each\b)", ", and ", text)
    bare = r"(?i)\b(?:the|is) (?:\w+est|(?:larg|bigg|small|cheap|old|new)er|last|worst|most \w+)(?=[,?.!]|$| of th)"
    return re.sub(r" of th\w+(?= is (?:the )?\w+est one)", "", re.sub(bare, r"\g<0> one", text)) if listed else text


def with_what_was_counted(said: Clause, earlier: Clause) -> str:
    """In "if we have 5 of A, book them", the pronoun stands for the count too. In "under 5 of A" it does not."""
    counted = [
        (a, b) for a, b in pairwise(earlier.mentions) if b.counted and a.before not in ("than", "under", "below")
    ]
    if len(counted) != 1 or any(each.shape is not Shape.TEXT for each in said.mentions):
        return said.text
    count, thing = counted[0]
    return re.sub(r"(?i)^(\w+) (?:them|those)\b", lambda verb: f"{verb[1]} {count.text} of {thing.text}", said.text)


def without_likewise(message: str) -> str:
    """Without an opening such as "and what about"."""
    return _LIKEWISE.sub("", re.sub(r"(?is)^.*(?:\b(?=i meant?\b)|[.!] (?=same \w+ for\b))", "", message))


def asks_the_same(text: str) -> bool:
    return bool(re.match(r"(?i)(?:and )?(?:(?:what|how) about|(?:the )?same for) [^.?!]{1,120}[.?!]?$", text.strip()))


def is_only_values(said: Clause, labels: Collection[str], *, strict: bool) -> bool:
    """Whether it gives values and asks nothing. Unless `strict`, any small word or mark may stand between them."""
    values = {index for each in said.mentions for index in range(each.start, each.end)}
    spare = {"and", "please", ",", ".", "?", "!"} if strict else FUNCTION_WORDS - QUESTION_WORDS - AUXILIARIES
    plain = all(
        index in values or word.key in labels or word.key in spare or not (strict or word.key.isalnum())
        for index, word in enumerate(said.words)
    )
    return bool(values) and plain


def names_the(kind: str, message: str) -> bool:
    return bool(re.search(rf"(?i)\b(?:the|that|this|their) {re.escape(kind)}\b", message))


def caller_in(said: Clause) -> str | None:
    """The name in "I have Ada on the phone" or "a call with Ada"."""
    after, before = (
        r"(?:(?:is|are|just|has|have) )*(?:on the (?:phone|line)|called|rang|phoned|emailed)",
        "(?:call|meeting) with",
    )
    names = (each for each in said.mentions if each.text[0].isupper() and not each.ordinary)
    spoken = [word.key for word in said.words]
    found = (
        m
        for m in names
        if re.match(after, " ".join(spoken[m.end :])) or re.fullmatch(before, " ".join(spoken[: m.start][-2:]))
    )
    return next((each.text for each in found), None)


def introduced(said: Clause) -> str | None:
    """The same, if the message names no other and asks for nothing."""
    asks = not (_ASKING | {"?"}).isdisjoint(word.key for word in said.words)
    return None if asks or sum(not each.ordinary for each in said.mentions) > 1 else caller_in(said)


def speaks_of_people(text: str, *, asking_who: bool = False) -> bool:
    """ "What do they owe?" is not about one thing that has a code."""
    said = set(keys(text))
    people = bool(said & {"they", "them", "their"}) and not said & {"it", "that", "this"}
    return people and (not asking_who or bool(said & {"who", "whos"}))


def speaks_of_someone(text: str) -> bool:
    return bool(re.search(r"(?i)\b(?:s?he|him|her|the[ym])\b", text))


def is_plural(text: str, *, plainly: bool = False) -> bool:
    """ "They" may be one firm, so it is not `plainly` several things."""
    words = {"them", "those", "these", "each", "ones", "all", "both", *(() if plainly else ("they", "their"))}
    return not words.isdisjoint(keys(text.replace("it all", "it"))) or (not plainly and speaks_of_two(text))


def asks_something(words: Sequence[Word]) -> bool:
    """Whether they ask more than to be shown what they name."""
    plain = FUNCTION_WORDS | REQUESTING | {"pull", "grab", "take", "moment", "right", "present"}
    turns = any(word.key in ("why", "whys", "when", "where", "much", "whose") for word in words)
    turns |= any(pair in (("in", "it"), ("on", "it")) for pair in pairwise(word.key for word in words))
    turns |= any(a.key in MODALS and b.key == "it" for a, b in pairwise(words))
    turns |= "about" in [word.key for word in words if word.kind is not Kind.MARK][-1:]
    return turns or any(word.kind is not Kind.MARK and word.key not in plain for word in words)


def asks_for_all(text: str, names: Collection[str]) -> bool:
    """Whether it asks for the items of a list, whose name and fields are `names`."""
    said = {*map(stem, keys(text))}
    contents = bool(said & {"what", "which"}) and bool(said & {"in", "on", "buy"})
    return said.isdisjoint({"many", "much"}) and (
        contents or bool(said & {*map(stem, ("all", "every", "list", "same", *names))})
    )


def says_what_to_do(text: str) -> bool:
    """ "Make it 5" could be about any number."""
    telling = (CHANGING - {"add", "amend", "change", "move", "switch"}) | {"more", "another", "top", "up", "down"}
    return any(key.isalpha() and (key in telling or key not in FUNCTION_WORDS | COMMON_WORDS) for key in keys(text))


def is_definite(message: str) -> bool:
    """ "Close the case" is about one that is known already."""
    return bool(re.search(r"(?i)\bthe \w+(?:,? (?:please|then|now|too))*\W*$", message))


def is_indefinite(message: str) -> bool:
    """With "a" or "an", it is not about the one that was just named."""
    return not {"a", "an"}.isdisjoint(keys(message))


def referring_back(example: str, slot: str) -> str:
    """An example as it would be put of something that has been named already."""
    subject = rf"(?:\b(?:the|an?) )?(?:\b{slot} )?\{{{slot}\}}"
    shorter = re.sub(rf" (?:{'|'.join(sorted(PREPOSITIONS))}) {subject}\W*$", "", example, flags=re.I)
    return re.sub(subject, "it", shorter, flags=re.I)


def families(said: Clause) -> Iterator[tuple[Mention, int]]:
    """Each name that is meant for all that it fits, and the place where the words for that start."""
    for name in (each for each in said.mentions if each.shape is Shape.TEXT and not each.counted):
        before, last = " ".join(word.key for word in said.words[: name.start][-3:]), said.words[name.end - 1]
        plural = last.text.endswith("s") and name.text.endswith(last.text)
        a_class = plural and not name.record and last.key not in lemmas(name.text.lower()).get("NOUN", (last.key,))
        a_class &= before.endswith(("the", "our", "which", "what", "whole", "all", "each", "every", " on"))
        plural &= a_class or not name.text.islower()
        if found := re.search(r"\b(?:each|every)$", before) or (plural and _ALL_OF.search(before)):
            yield name, name.start - len(found[0].removeprefix("which").split())
        elif a_class or (plural and re.search(_EACH_OF_THEM, said.text[last.end :])):
            yield name, name.start - before.endswith(("the", "our"))
