"""Hold a model's plan to the shortlist, the skills' schemas and the user's own words."""

import json
from collections.abc import Sequence
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from locum.contract.base import JsonObject
from locum.contract.provenance import Provenance
from locum.routing.index import Matches
from locum.routing.numbers import read_number
from locum.routing.parameters import Shape
from locum.routing.stance import instructs
from locum.service.redaction import without_tokens_in
from locum_agents.assistant.directory import Directory
from locum_agents.assistant.memory import Memory
from locum_agents.assistant.plans import Request


class Vetter:
    def __init__(
        self, message: str, offered: Sequence[str], matches: Matches, memory: Memory, directory: Directory
    ) -> None:
        self.directory = directory
        self._message = message
        said = directory.index.whole(message)
        # A write is not even offered unless the message reads as an instruction.
        withheld = {each.target for each in matches.candidates if each.withheld and each.withheld != "unplaced"}
        may_write = instructs(said.words)
        allowed = [key for key in offered if not directory.targets[key].writes or (may_write and key not in withheld)]
        self.names = {self.name_of(key): key for key in allowed}
        """The shortlist, by the names that a model's tools may have."""
        numbers = [f"{number:f}" for word in said.words if (number := read_number(word.text)) is not None]
        text = "\n".join([*(each.message for each in memory.recent), message])
        theirs = [each.value for each in memory.subjects.values() if each.said]
        self._for_writes = Provenance(text, {"numbers": numbers, "subjects": theirs})
        self._for_reads = Provenance(
            text, {"numbers": numbers, "subjects": [each.value for each in memory.subjects.values()]}
        )

    @staticmethod
    def name_of(key: str) -> str:
        return key.replace(".", "__")[-64:]

    def vet(self, calls: Sequence[tuple[str, Any]], *, last_try: bool) -> tuple[list[Request], list[str]]:
        """On the last try, an argument that the user never gave is dropped, so that they are asked for it."""
        requests, faults = [], []
        for name, given in calls:
            if (key := self.names.get(name)) is None:
                faults.append(f"There is no skill {json.dumps(name[:80])}; choose from {', '.join(self.names)}.")
                continue
            if not isinstance(given, dict):
                faults.append(f"The arguments of {name} are not a JSON object.")
                continue
            arguments = without_tokens_in({argument: value for argument, value in given.items() if value is not None})
            invented = self._invented(key, arguments)
            arguments = {argument: value for argument, value in arguments.items() if argument not in invented}
            if fault := _schema_fault(self.directory.arguments_of(key), arguments):
                faults.append(f"{name}: {fault}.")
            elif invented and not last_try:
                faults.append(f"{name}: the user did not give that {invented[0]}; use their words, or leave it out.")
            requests.append(Request(target=key, arguments=arguments, text=self._message))
        return requests, faults

    def _invented(self, key: str, arguments: JsonObject) -> list[str]:
        """A write takes every value from the user. A read may reword a name or a date, and not make up a code."""
        target = self.directory.targets[key]
        provenance = self._for_writes if target.writes else self._for_reads
        return [
            each.name
            for each in target.parameters
            if (
                each.shape is not Shape.OPTION
                if target.writes
                else each.shape is Shape.CODE and "format" not in each.schema
            )
            and not provenance.is_the_users(arguments.get(each.name))
        ]


def _schema_fault(schema: JsonObject, arguments: JsonObject) -> str | None:
    """A missing argument is none: the user will be asked for it."""
    if unknown := set(arguments) - set(schema.get("properties", ())):
        return f"there is no argument {json.dumps(min(unknown)[:80])}"
    errors = (each for each in Draft202012Validator(schema).iter_errors(arguments) if each.validator != "required")
    error = best_match(errors)
    return f"{'.'.join(map(str, error.absolute_path))}: {error.message[:200]}" if error else None
