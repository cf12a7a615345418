"""Turn tau2-bench's retail tasks into an eval file: `python -m locum_agents.retail.tasks DIR > FILE`."""

import json
import sys
from pathlib import Path

import yaml

from locum import LocumError
from locum.contract.base import JsonObject
from locum.estate.document import read_text
from locum_agents.retail.records import Address
from locum_agents.retail.seed import read_shop, reading

TOOLS = {
    "cancel_pending_order": "cancel_order",
    "return_delivered_order_items": "return_items",
    "exchange_delivered_order_items": "swap_items",
    "modify_pending_order_items": "swap_items",
    "modify_pending_order_payment": "change_payment",
    "modify_pending_order_address": "change_order_address",
    "modify_user_address": "change_default_address",
}
RENAMED = {"order_id": "order", "payment_method_id": "method", "reason": "reason"}
INSTRUCTIONS = {
    "known_info": "What you know",
    "unknown_info": "What you do not know",
    "reason_for_call": "What you want",
    "task_instructions": "How you behave",
}


def convert(folder: Path) -> JsonObject:
    """From the folder's `tasks.jsonl` and `db.json`. Each conversation is named after its task's id."""
    accounts, path, conversations = read_shop(folder / "db.json")[1], folder / "tasks.jsonl", {}
    owners = {order.order: account.customer for account in accounts for order in account.orders}
    signs = {account.customer: (account.customer, account.email, account.name, account.zip) for account in accounts}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if not line.strip():
            continue
        with reading(path, f"line {number}"):
            task = json.loads(line)
            told = {label: task["customer"].get(key) or "" for key, label in INSTRUCTIONS.items()}
            conversations[str(task["id"])] = {
                "roles": ["customer"],
                "attributes": {"customer": _customer(task, owners, signs)},
                "wants": "\n".join(f"{label}: {text}" for label, text in told.items() if text.strip(". ")),
                "actions": [_action(action) for action in task["actions"] if action["name"] in TOOLS],
            }
    return {"owner": "customer", "conversations": conversations}


def _customer(task: JsonObject, owners: dict[str, str], signs: dict[str, tuple[str, str, str, str]]) -> str:
    """A task does not name its customer, so its actions must, or else what the customer knows."""
    for arguments in (action["arguments"] for action in reversed(task["actions"])):
        if (named := owners.get(arguments.get("order_id"), arguments.get("user_id"))) in signs:
            return str(named)
    known = task["customer"]["known_info"]
    found = [
        customer
        for customer, email, name, zip_code in signs.values()
        if customer in known or email in known or (name in known and zip_code in known)
    ]
    if len(found) != 1:
        raise ValueError("it is not clear who its customer is")
    return found[0]


def _action(action: JsonObject) -> JsonObject:
    given = action["arguments"]
    arguments = {name: given[theirs] for theirs, name in RENAMED.items() if theirs in given}
    if "new_item_ids" in given:
        pairs = zip(given["item_ids"], given["new_item_ids"], strict=True)
        arguments["swaps"] = [{"item": item, "new_item": new_item} for item, new_item in pairs]
    elif "item_ids" in given:
        arguments["items"] = given["item_ids"]
    if "address1" in given:
        arguments["address"] = {field: given[field] for field in Address.model_fields}
    # The benchmark too passes over a right action that its tools refuse.
    return {"tool": TOOLS[action["name"]], "arguments": arguments, "refusable": True}


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        sys.exit("Name the folder that holds db.json and tasks.jsonl: python -m locum_agents.retail.tasks DIR > FILE")
    try:
        yaml.safe_dump(convert(Path(arguments[0])), sys.stdout, sort_keys=False)
    except LocumError as error:
        sys.exit(error.message)


if __name__ == "__main__":
    main(sys.argv[1:])
