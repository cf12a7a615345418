import json
from base64 import urlsafe_b64decode


def claims_of(token):
    """Read a token's payload without the product's own code."""
    payload = token.split(".")[1]
    return json.loads(urlsafe_b64decode(payload + "=" * (-len(payload) % 4)))


def issued(response):
    assert response.status_code == 200, response.text
    return response.json()["access_token"]


def through_assistant(estate, user, agent, **form):
    """The token that the assistant would send to a specialist."""
    return issued(estate.exchange("assistant", estate.token(user, "assistant"), agent, **form))
