"""Read a person's reply to a question."""

import re
from itertools import takewhile
from typing import Any

from locum.routing.clauses import Clause
from locum.routing.english.numbers import currency_in
from locum.routing.english.vocabulary import (
    AROUND_MORE,
    AUXILIARIES,
    FUNCTION_WORDS,
    GOING_ON,
    MORE,
    QUESTION_WORDS,
    SMALL_TALK,
    TAKING_BACK,
    UNDOING,
    word_set,
)
from locum.routing.english.words import keys
from locum.routing.target import Parameter, Shape, Value
from locum.routing.words import Kind, folded

DROPPED = "All right, I have dropped that question."

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()  # noqa: SIM905
_CARDINALS = "one two three four five six seven eight nine ten".split()  # noqa: SIM905
_AGREEMENT = word_set("yes yeah yep y correct right ok okay that thats")
_NICETIES = word_set("please pls thanks sorry oh")
FILLERS = _AGREEMENT | _NICETIES | word_set("i mean meant want the its it is one number no option choice")
_ASSENT = (_AGREEMENT - {"that", "thats"}) | word_set("sure approve approved confirm confirmed proceed ahead do fine")
_AROUND_ASSENT = word_set("i it that thats is its go please and thanks this all")
_EXCLUDING = word_set("not but except dont never anything isnt")
_REFUSALS = word_set("no nope none neither never nevermind forget cancel stop skip dont withdraw reject scrap scratch")
_REFUSALS |= {"abort"}
_PLEASANTRIES = FUNCTION_WORDS | {word for sentence in SMALL_TALK for word in keys(sentence)}


def picking_words(reply: str) -> list[str]:
    """Those that say which choice is meant. Of "the red, not the blue", that is "red"."""
    said = keys(folded(reply))
    wanted = takewhile(lambda word: word != "not", said) if said[:1] == ["the"] else said
    return [word for word in wanted if word not in FILLERS] or (["one"] if said == ["one"] else [])


def takes_what_is_offered(reply: str) -> bool:
    return bool(_AGREEMENT & set(keys(reply))) and "no" not in keys(reply)


def asks_to_go_on(reply: str) -> bool:
    return " ".join(key for key in keys(reply) if key != "please") in GOING_ON


def asks_for_more(reply: str) -> bool:
    counted = r"(?is)^.*?((?:what are )?the other) (?!one)(?:\d+|t[wh]\w+|f[oi]\w+)(?: \w+s)?"
    said = set(keys(re.sub(counted, r"\1", reply)))
    return bool(said & MORE) and said <= MORE | AROUND_MORE


def plainly_declines(reply: str) -> bool:
    return " ".join(key for key in keys(reply) if key != "please") in (*TAKING_BACK, "no", "stop", "cancel")


def keeps(reply: str) -> bool:
    """Whether a reply refuses a refusal: "don't cancel it"."""
    said = [word for word in keys(reply) if word not in FUNCTION_WORDS - {"dont", "not"}]
    return len(said) == 2 and said[0] in ("dont", "not", "never") and said[1] in UNDOING | _REFUSALS


def declines(reply: str) -> bool:
    """Whether a reply is no more than "never mind"."""
    said = set() if keeps(reply) else set(keys(reply))
    spare = (FUNCTION_WORDS - QUESTION_WORDS - {"theirs", "did"}) | word_set("mind bother wait sorry proposal request")
    return bool(said & _REFUSALS) and said <= _REFUSALS | spare


def gives_up(reply: str) -> bool:
    """Whether some part of a longer reply is "forget it"."""
    parts = (part for part in re.split(r"[,.;!]| - ", reply) if len(keys(part)) > 1)
    said = any(declines(part) and not is_a_bare_no(part) for part in parts) or re.search(
        r"(?i)\btake (?:it|that(?: one)?) back|changed \w+ mind.*\b(?:leave|keep|forget)", reply
    )
    return bool(said) and not re.search(r"\b\d", reply)


def what_is_taken_back(reply: str, *, loosely: bool = False) -> str | None:
    """The words that say which proposal, in "forget the Dune one, keep the rest". Empty for "scrap both".

    `loosely` allows a verb that may as well ask for a change, as "cancel" may.
    """
    verbs = "|".join(sorted(UNDOING | {"skip", "leave", "not"})) if loosely else "scratch|don.?t touch"
    verb = rf"(?:^|[.,!] )(?:(?!(?:don.?t|do|never) )\w+ )?(?:forget|undo|scrap|withdraw|get rid of|{verbs})(?: out)?"
    idle = r"(?i) so .*|\b(?:change|proposal|request|both|all|of|the|them|that|this|these|those)s?\b"
    return (found := re.search(rf"(?i){verb} ((?:[^,.!?]|[,.]\d)+)", reply)) and re.sub(idle, "", found[1]).strip()


def agrees(reply: str) -> bool:
    """Whether a reply is no more than "yes, go ahead"."""
    said = set(keys(reply))
    return bool(said & _ASSENT) and said <= _ASSENT | _AROUND_ASSENT


def value_in(reply: str, parameter: Parameter) -> Value | list[Any] | None:
    """The value for `parameter` in a reply to "which one?"."""
    if parameter.shape is Shape.PROSE:
        return reply.strip() or None
    said = keys(reply)
    if (said and said[0] in _EXCLUDING) or (parameter.shape is not Shape.TEXT and _EXCLUDING & set(said)):
        return None
    if not parameter.takes_currency(currency_in(reply)):
        return None
    if parameter.schema.get("type") == "boolean":
        return True if agrees(reply) else False if said in (["no"], ["nope"]) else None
    if parameter.shape is Shape.LIST:
        pieces = [piece for piece in re.split(r",|;|\n| and ", reply) if piece.strip()]
        values = [value_in(piece, parameter.fields[0]) for piece in pieces]
        return values if values and None not in values else None
    if parameter.schema.get("type") in ("object", "array"):
        return None
    if parameter.shape in (Shape.TEXT, Shape.OTHER):
        words = reply.strip().rstrip("?!").split()
        while len(words) > 1 and "".join(keys(words[0])) in FILLERS - {"the", "one"} | {parameter.name, "for", "from"}:
            words.pop(0)
        return " ".join(words) or None
    phrases = [reply.strip(), *(word.strip("#$.,;:?!()") for word in reply.split())]
    phrases += [] if " ".join(said) in SMALL_TALK or declines(reply) else [reply.strip(" .\n").upper()]
    found = {value for phrase in phrases if (value := parameter.parse(phrase)) is not None}
    return found.pop() if len(found) == 1 else None


def place_in_list(word: str, count: int) -> int | None:
    if word in ("last", "bottom", "top"):
        return 0 if word == "top" else count - 1
    if word == "middle" and count % 2:
        return count // 2
    digits = word.removesuffix("st").removesuffix("nd").removesuffix("rd").removesuffix("th")
    for place in range(count):
        if digits == str(place + 1) or word in (*_ORDINALS[place : place + 1], *_CARDINALS[place : place + 1]):
            return place
    return None


def is_a_bare_no(reply: str) -> bool:
    return keys(reply) == ["no"]


def gives_nothing(reply: str) -> bool:
    """It is small talk, or a question itself."""
    said = keys(reply)
    return set(said) <= _PLEASANTRIES or said[0] in QUESTION_WORDS | AUXILIARIES


def gives_one_word(reply: str, name: str) -> bool:
    """Apart from small talk, and the name of what was asked for."""
    return len(set(keys(reply)) - _PLEASANTRIES - {name, "number", "mean"}) == 1


_REMARKS = {
    "thanks": r"\b(?:thanks?|thx|cheers|ta|that helps|great help)\b",
    "goodbye": r"\b(?:goodbye|bye|see you|thats all|that is all)\b",
    "why": r"^(?:(?:but|and|so) )?(?:why|how come|how so)(?: not| is that)?$",
    "correction": r"^(?:no|sorry|oops|wait) .|^i meant\b",
    "assent": r"^(?:(?:ok|okay|great|perfect|good|fine|cool|got it|i see|no worries|yes|no|never mind) ?)+$",
}


def is_mostly_a_name(said: Clause) -> bool:
    """A few familiar words can be a name too, but not with a figure beside them, and not a whole sentence of them."""
    named = {place for each in said.mentions for place in range(each.start, each.end)}
    rest = [w for place, w in enumerate(said.words) if place not in named and w.kind in (Kind.DOMAIN, Kind.COMMON)]
    asks = not QUESTION_WORDS.isdisjoint(word.key for word in said.words if not word.capital)
    figures = any(each.shape is not Shape.TEXT and each.before != "number" for each in said.mentions)
    asks |= len(said.words) > 3 and (said.refers_back or figures) and said.words[0].key not in ("its", "it")
    asks |= any(
        word.key in word_set("make change add drop remove list show find") and not word.capital for word in rest
    )
    return not asks and (not rest or (len(rest) < 3 and not figures))


def remark_in(text: str) -> str | None:
    """What kind of remark a short message is."""
    said = " ".join(keys(text))
    return next((kind for kind, words in _REMARKS.items() if re.search(words, said) and said.count(" ") < 8), None)


_OF_PROPOSALS = {
    "again": r"(?:re-?propose|propose (?:again|anew))",
    "outcome": r"(?:was|were|is|are|has|have|did|got|get) .*(?:approved?|rejected?|decided?|(?:go|gone|went) through)"
    r"|(?:happened to|became of|status of|news on|update on|where) .*(?:requests?|proposals?|approvals?)",
    "waiting": r"waiting|awaiting|waits|pending|outstanding|approvals|inbox|to (?:approve|decide)"
    r"|needs? .*(?:approval|decision)",
}
_ABOUT_THEM = re.compile(
    r"\b(?:what|whats|s|which|show|list|tell|any|anything|something|there|is|are|do|does|i|have|has|me|my|mine|for|"
    r"on|in|of|the|it|its|that|this|they|them|those|yet|still|already|been|be|now|today|please|so|and|or|"
    r"not|last|latest|requests?|proposals?|changes?|approval|decision|manager|boss|anyone|someone|"
    r"he|she|recap|would|thanks|all|can|you|to|open|needs?)\b"
)


def about_proposals(message: str) -> str | None:
    """What it asks about the user's own proposals, if it has no word that could be about anything else."""
    words = " ".join(re.findall(r"[\w-]+", message[:200].lower()))
    bare = " ".join(_ABOUT_THEM.sub("", words).split())
    for kind, pattern in _OF_PROPOSALS.items():
        own = set(re.findall(r"[\w-]+", pattern.replace("?", ""))) | {"approve", "reject", "decide", "repropose"}
        if set(bare.split()) <= own and any(re.search(rf"\b(?:{pattern})\b", each) for each in (words, bare)):
            return kind
    return None


def asks_what_waits(sentence: str) -> bool:
    return bool(re.match(r"(?i)(?!.* and ).*\b(?:what|which|list|recap) .{0,40}\b(?:i|my)\b.* for approval", sentence))


def asks_what_it_comes_to(text: str) -> bool:
    said = set(keys(text)) - FUNCTION_WORDS - {"new", "list", "price", "at"}
    return len(said & {"total", "worth", "come", "comes"}) == 1 and len(said) < 3 and not re.search(r"\d", text)


def is_a_reason(part: str, message: str) -> bool:
    return bool(re.search(rf"\b(?:because|since|as)\s+{re.escape(part)}", f"{message} {part}", re.IGNORECASE))
