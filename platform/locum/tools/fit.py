"""Whether a tool server's entry fits its code. Otherwise a person could approve what can never be carried out."""

import json
from collections.abc import Iterator

from locum.estate.faults import Fault, suggestion
from locum.estate.hosted import ToolServerEntry
from locum.tools.server import ToolServer


def misfits(name: str, entry: ToolServerEntry, tools: ToolServer) -> Iterator[Fault]:
    own = {each: tool for each, tool in tools.tools.items() if tool.writes}
    if own and not entry.database:
        yield Fault(("tool_servers", name), f"{name} has write tools, so it needs a `database` to keep their receipts")
    for each, write in entry.writes.items():
        place = ("tool_servers", name, "writes", each)
        if each not in own or own[each].scope != write.scope:
            close = "" if each in own else suggestion(each, own)
            yield Fault(place, f"{name} has no write tool {each} with the scope {write.scope}{close}")
            continue
        arguments = own[each].arguments
        # A misspelt name would leave the secret in plain view.
        for masked in write.masked:
            if f'"{masked}": ' not in json.dumps(arguments.model_json_schema()):
                yield Fault(place, f"{name}.{each} masks {masked}, which is not an argument or a field of one")
        if write.amount and not write.amount.startswith("precondition.") and write.amount not in arguments.model_fields:
            yield Fault(place, f"the amount of {name}.{each} is {write.amount}, which is not an argument")
