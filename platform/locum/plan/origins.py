"""Where a formula's value came from, and whether a model may have put it there."""

from collections.abc import Sequence
from datetime import date, time

from locum.contract.base import JsonObject
from locum.contract.origin import Origin
from locum.plan.arguments import Words, leaves, name_at, readings_in, role_of, schema_at
from locum.plan.formula import Formula, Worked
from locum.plan.model import Ask, Binding, Pick, Plan, Step, Sum
from locum.plan.values import Found, as_json


class MadeUp(Exception):
    def __init__(self, name: str) -> None:
        self.name = name


def sources_of(formula: Formula, loop: Formula | None, plan: Plan) -> list[Step]:
    """The steps whose answers a value comes from, nearest first."""
    found = [plan.by_id[each] for each in (*formula.needs, *(loop.needs if loop else ()))]
    for each in found:
        if isinstance(each.work, Sum | Pick):
            found += [more for step_id in each.needs if (more := plan.by_id[step_id]) not in found]
    return found


def origin_of(
    binding: Binding,
    worked: Worked,
    sources: Sequence[Step],
    loop: Formula | None,
    schema: JsonObject,
    *,
    writes: bool,
    said: Words | None,
) -> Origin:
    """`loop` gives the item that it uses, if it does. `said` is None for a plan that no model wrote.

    Raises `MadeUp` for a value that a model may not supply.
    """
    formulas = [
        binding.formula,
        *filter(None, [loop]),
        *(each.work.formula for each in sources if isinstance(each.work, Sum)),
    ]
    readings, computed = [words for each in formulas for words in readings_in(each)], any(f.computes for f in formulas)
    from_facts = any(isinstance(each.work, Ask) for each in sources) or any(each.given for each in formulas)
    # A date or a boolean carries no mark. It was found, unless a formula has worked it out.
    found = (Found, date, time, bool) if from_facts and not computed else Found
    made = [(path, leaf) for path, leaf in leaves(worked.value, binding.path) if not isinstance(leaf, found)]
    unsaid = [(path, leaf) for path, leaf in made if said and not said.hold(as_json(leaf))]
    for path, _ in unsaid:
        role = role_of(schema_at(schema, path), writes=writes)
        of_their_figures = said and any(said.hold(each) for formula in formulas for each in formula.figures)
        allowed = {"free": True, "key": False, "count": computed and from_facts}
        if not allowed.get(role, computed and bool(from_facts or readings or of_their_figures)):
            raise MadeUp(name_at(path))
    if readings and made:
        return Origin.of("model", f'read from "{", ".join(readings)}"')
    if computed and made:
        return Origin.of("sum", worked.working)
    if picks := [each.work.wanted for each in sources if isinstance(each.work, Pick)]:
        return Origin.of("model", f'picked from a list for "{picks[0]}"')
    if unsaid:
        return Origin.of("model")
    if made and not from_facts:
        return Origin.of("user" if said else "playbook")
    asked = dict.fromkeys(each.work.skill for each in sources if isinstance(each.work, Ask))
    return Origin.of("fact", f"from {', '.join(asked) or 'an earlier answer'}")
