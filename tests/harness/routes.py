"""Every route of the bank's services, and the audience that each takes."""

import re

SERVICES = ("console", "identity", "gateway", "assistant", "teller", "vault")

_A2A = [("POST", "/a2a"), ("POST", "/a2a/rest/message:send"), ("POST", "/a2a/rest/message:stream")]
_A2A += [("GET", "/a2a/rest/tasks"), ("GET", "/a2a/rest/tasks/{id}"), ("POST", "/a2a/rest/tasks/{id}:cancel")]
BY_PROTOCOL = {
    "assistant": _A2A,
    "teller": _A2A,
    "vault": [("POST", "/mcp")],
    "gateway": [("POST", "/v1/chat/completions")],
}
"""Routes that another specification describes, and so are not in a service's OpenAPI."""


def described(estate, service):
    return estate.send("GET", service, "/openapi.json").json()


def routes(estate, service):
    own = [(method.upper(), path) for path, item in described(estate, service)["paths"].items() for method in item]
    return [(method, re.sub(r"\{\w+\}", "x", path)) for method, path in (*own, *BY_PROTOCOL.get(service, ()))]


def audience_of(estate, service, path):
    if path == "/v1/personal-data":
        return estate.url(service) + path
    if service == "identity":
        return "approvals" if path.startswith("/v1/approvals") else "identity"
    return {"console": "assistant", "gateway": "llm"}.get(service, service)
