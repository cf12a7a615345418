"""Judge whether a message reached the right skills with the right arguments."""

import json
import re
from pathlib import Path

from locum.routing.english.dates import DATE

SHIP_CHECK = ("sales.order_ready", "supply.can_fulfil")


def load(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def is_right(case, result):
    """Every expected call was made and answered, and no other. A name counts once it is resolved to its record."""
    expected = [
        {**call, "skill": skill}
        for call in case["calls"]
        for skill in (SHIP_CHECK if call["skill"] == "ship_check" else [call["skill"]])
    ]
    if not expected:
        return result.status == "out_of_scope"
    made = result.status == "answered" and len(result.answers) == len(expected)
    return made and all(any(_fits(call, answer) for answer in result.answers) for call in expected)


def proposes_right(case, result):
    """A dry run proposed exactly the expected action, or rightly none. A reason in words may come with it.

    The labels hold no day, so one is passed over if the message names a day, and is wrong otherwise.
    """
    spare = ("reason", "resolution", "reference", *(["paid_on"] if re.search(DATE, case["text"]) else []))
    actions = [answer.proposal.action for answer in result.answers if answer.proposal]
    made = [
        {"skill": action.tool} | {k: v for k, v in action.arguments.items() if k not in spare} for action in actions
    ]
    wanted = [call | {"skill": call["skill"].partition(".")[2]} for call in case["calls"]]
    asks = any(answer.needs_the_user for answer in result.answers)
    return made == wanted and not asks


def _fits(call, answer):
    if call["skill"] != f"{answer.agent}.{answer.skill}" or call.get("quantity") != answer.arguments.get("quantity"):
        return False
    if "words" in call:
        wanted, given = (_search_words(words) for words in (call["words"], answer.arguments["product"]))
        return wanted == given and answer.verdict == "yes"
    return all(call[key] == answer.facts.get(key) for key in ("order", "customer", "product") if key in call)


def _search_words(words):
    return {word.removesuffix("s") for word in words.lower().split()} - {"model", "the", "a"}
