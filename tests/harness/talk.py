"""A conversation with the demo, as a manager of its own."""

from secrets import token_hex

from harness.approvals import pending_for


def talk(estate, *messages):
    """The last result, and the tool and arguments of each proposal that then waits."""
    user = estate.sign_in(roles=["manager"])
    thread_id = token_hex(8)
    result = [user.ask(message, thread_id=thread_id) for message in messages][-1]
    return result, [{"tool": each["tool"], **each["arguments"]} for each in pending_for(estate, user.name)]


def lines(*pairs):
    return [{"product": product, "quantity": quantity} for product, quantity in pairs]


def looked_up(result):
    """Each skill that answered, with the record that it was asked about."""
    asked = (each for each in result.answers if each.agent != "assistant")
    return [
        (each.skill, next((each.facts.get(name) for name in each.arguments if name != "quantity"), None))
        for each in asked
    ]
