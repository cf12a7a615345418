"""Rules that an earlier rule keeps from applying. The first rule that matches wins, so this happens in silence."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations

from pydantic import JsonValue

from locum.contract.text import with_article
from locum.estate.config.model import Estate
from locum.estate.config.rule import Rule, as_decimal, meets, values_in

_Conditions = dict[str, list[JsonValue]]
_STEP = Decimal("1e-9")


def shadows(estate: Estate, about: str | None = None) -> Iterator[str]:
    """With `about`, only those that concern the rule of that name."""
    writes, rules = estate.writes, sorted(estate.rules.items(), key=lambda named: -named[1].priority)
    covered = {name: {tool for tool in writes if rule.covers(tool)} for name, rule in rules}
    for (name, earlier), (other, later) in combinations(rules, 2):
        if about not in (None, name, other) or who(earlier) == who(later):
            continue
        # Exceptions ahead of a rule for everything else are how rules are meant to be written.
        plain = later.above is None and not later.when
        wholly, partly = [], []
        for tool in sorted(covered[name] & covered[other]):
            first, second = (_conditions(rule, writes[tool].amount) for rule in (earlier, later))
            if _implies(second, first):
                wholly += [] if plain and tool not in later.tools and covered[other] - covered[name] else [tool]
            elif not plain and earlier.strictness < later.strictness and _overlap(first, second):
                partly.append(tool)
        instead = f"{who(earlier)} approves in place of {who(later)}. To change that, give {other} a higher priority."
        if wholly:
            yield f"The rule {other} never applies to {', '.join(wholly)}, since {name} comes first: {instead}"
        if partly:
            yield f"The rule {name} comes before {other}, and takes some of its uses of {', '.join(partly)}: {instead}"


def who(rule: Rule) -> str:
    first = with_article(rule.role) if rule.role else "the requester"
    return f"{first} and then {with_article(rule.second_approver)}" if rule.second_approver else first


def _conditions(rule: Rule, amount: str | None) -> _Conditions:
    conditions = {name: [wanted] for name, wanted in rule.when.items()}
    if rule.above is not None:
        conditions.setdefault(amount or "", []).append({"above": str(rule.above)})
    return conditions


def _trials(name: str, *rules: _Conditions) -> Iterator[tuple[bool, ...]]:
    """Whether each rule takes each value at which one of them could change its mind."""
    named = [value for rule in rules for wanted in rule.get(name, ()) for value in values_in(wanted)]
    near = [number + step for value in named if (number := as_decimal(value)) is not None for step in (-_STEP, _STEP)]
    for value in (*named, *near, "\0"):
        yield tuple(all(meets(value, wanted) for wanted in rule.get(name, ())) for rule in rules)


def _implies(one: _Conditions, other: _Conditions) -> bool:
    return all(theirs or not ours for name in other for ours, theirs in _trials(name, one, other))


def _overlap(one: _Conditions, other: _Conditions) -> bool:
    return all(any(map(all, _trials(name, one, other))) for name in one | other)
