"""An OpenAPI operation is sent as it is declared, or refused by name."""

import asyncio
import json
from contextlib import aclosing
from pathlib import Path
from urllib.parse import unquote

import pytest
from fastapi import FastAPI, Request
from fastapi.responses import Response

from harness.servers import served
from locum.contract.errors import InvalidInput
from locum.estate.checks.openapi import Api, Unsendable
from locum.estate.config.hosted import Declared, ToolServerEntry
from locum.estate.registration import Reachable
from locum.service import http
from locum.tools import mcp, rest
from locum.tools.failures import NotSent
from locum.tools.requests import prepared

VALUES = {"string": "blue", "array": ["blue", "black"], "object": {"R": 100, "G": 200}}
SERVER = Reachable(
    name="api", url="http://api.test", audience="api", policy=ToolServerEntry(kind="http", url="http://api.test")
)
JSON, FORM = "application/json", "application/x-www-form-urlencoded"


def call(operation, arguments, key="POST /c"):
    method, path = key.split()
    spec = {"openapi": "3.0.3", "paths": {path: {method.lower(): operation}}}
    spec["components"] = {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "k"}}}
    tool = Declared.model_validate(Api(json.dumps(spec), Path("api.json")).described(key) | {"scope": "any"})
    return prepared(SERVER, "it", tool, arguments)


def body(kind, schema, **more):
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema, **more}}}}


@pytest.mark.parametrize(
    ("at", "style", "explode", "sent"),
    [
        ("path", "simple", False, ["blue", "blue,black", "R,100,G,200"]),
        ("path", "simple", True, ["blue", "blue,black", "R=100,G=200"]),
        ("path", "label", False, [".blue", ".blue,black", ".R,100,G,200"]),
        ("path", "label", True, [".blue", ".blue.black", ".R=100.G=200"]),
        ("path", "matrix", False, [";color=blue", ";color=blue,black", ";color=R,100,G,200"]),
        ("path", "matrix", True, [";color=blue", ";color=blue;color=black", ";R=100;G=200"]),
        ("query", "form", False, ["color=blue", "color=blue,black", "color=R,100,G,200"]),
        ("query", "form", True, ["color=blue", "color=blue&color=black", "R=100&G=200"]),
        ("query", "spaceDelimited", False, ["color=blue", "color=blue black", "color=R 100 G 200"]),
        ("query", "pipeDelimited", False, ["color=blue", "color=blue|black", "color=R|100|G|200"]),
        ("query", "deepObject", True, ["color=blue", "color[0]=blue&color[1]=black", "color[R]=100&color[G]=200"]),
        ("header", "simple", False, ["blue", "blue,black", "R,100,G,200"]),
        ("header", "simple", True, ["blue", "blue,black", "R=100,G=200"]),
        ("cookie", "form", False, ["color=blue", "color=blue,black", "color=R,100,G,200"]),
    ],
)
def test_each_style_is_sent_as_declared(at, style, explode, sent):
    def spelt(kind):
        parameter = {"name": "color", "in": at, "style": style, "explode": explode, "schema": {"type": kind}}
        made = call({"parameters": [parameter]}, {"color": VALUES[kind]}, "GET /{color}" if at == "path" else "GET /")
        return unquote(made.path[1:] + made.query + made.headers.get("color", "") + made.headers.get("Cookie", ""))

    assert [spelt(kind) for kind in VALUES] == sent


def test_a_value_cannot_add_a_parameter_or_a_header():
    parameters = [{"name": "q[a]", "in": "query", "allowReserved": True}, {"name": "X-Site", "in": "header"}]
    assert call({"parameters": parameters}, {"q[a]": "a/b&c=d#e"}).query == "q%5Ba%5D=a/b%26c=d%23e"
    with pytest.raises(InvalidInput, match="goes in a header"):
        call({"parameters": parameters}, {"X-Site": "a\r\nAuthorization: b"})


NAMED = {
    "properties": {"id": {"type": "integer", "readOnly": True}, "name": {}, "tags": {}},
    "required": ["id", "name"],
}


@pytest.mark.parametrize(
    ("key", "operation", "arguments", "kind", "content"),
    [
        ("POST /c", body(JSON, NAMED), {"name": "a"}, JSON, '{"name": "a"}'),
        ("POST /c", body(JSON, {"properties": {"a": {}}}), {}, JSON, "{}"),
        ("DELETE /c", body(JSON, NAMED), {"name": "a"}, JSON, '{"name": "a"}'),
        ("PUT /c/{name}", body(JSON, NAMED), {"name": "a"}, JSON, '{"name": "a"}'),
        ("PUT /c/{name}", body(JSON, NAMED), {"name": "a", "body_name": "b"}, JSON, '{"name": "b"}'),
        ("POST /c", body(JSON, {"type": "array"}), {"body": [1]}, JSON, "[1]"),
        ("POST /c", body(JSON, {"anyOf": [NAMED, {"type": "null"}]}), {"name": "a"}, JSON, '{"name": "a"}'),
        (
            "PATCH /c",
            body("application/merge-patch+json", NAMED),
            {"name": None},
            "application/merge-patch+json",
            '{"name": null}',
        ),
        ("POST /c", body("text/plain", {"type": "string"}), {"body": "a b"}, "text/plain", "a b"),
        ("POST /c", body(FORM, NAMED), {"name": "a&b", "tags": [1, True]}, FORM, "name=a%26b&tags=1&tags=true"),
        (
            "POST /c",
            body(FORM, NAMED, encoding={"name": {"style": "deepObject"}}),
            {"name": {"a": {"b": 1}}},
            FORM,
            "name%5Ba%5D%5Bb%5D=1",
        ),
    ],
)
def test_each_body_is_sent_as_declared(key, operation, arguments, kind, content):
    made = call(operation, arguments, key)
    assert (made.headers["Content-Type"], made.body, made.query) == (kind, {"content": content}, "")


def test_a_read_only_field_is_not_sent():
    with pytest.raises(InvalidInput, match="'id' was unexpected"):
        call(body(JSON, NAMED), {"id": 1, "name": "a"})


@pytest.mark.parametrize(
    ("operation", "why"),
    [
        (body("application/xml", NAMED), "its body is application/xml"),
        (body("multipart/form-data", {"properties": {"f": {"format": "binary"}}}), "holds a file, f"),
        ({"requestBody": {"$ref": "other.yaml#/a"}}, "in another file"),
        ({"parameters": [{"name": "a", "in": "query", "style": "matrix"}]}, "the style matrix"),
        ({"parameters": [{"name": "Host", "in": "header"}]}, "may not set the header Host"),
        ({"servers": [{"url": "https://uploads.test"}]}, "a server of its own"),
        ({"security": [{"key": []}]}, "its key in the query"),
    ],
)
def test_what_cannot_be_sent_is_refused_with_its_cause(operation, why):
    with pytest.raises(Unsendable, match=why):
        call(operation, {})


def with_pool(work):
    async def run():
        async with aclosing(http.Pool()) as pool:
            return await work(pool)

    return asyncio.run(run())


def test_a_call_that_leaves_the_estate_goes_through_the_proxy_and_a_file_in_reply_is_named(monkeypatch):
    hosts, app = [], FastAPI()

    @app.api_route("/{_path:path}", methods=["POST"])
    async def proxy(request: Request):
        hosts.append((request.headers["host"], (await request.form())["name"]))
        return Response(b"\xff\xfe%PDF", media_type="application/pdf")

    made = call(body("multipart/form-data", NAMED), {"name": "a"})
    with served(lambda _url: app) as url:
        monkeypatch.setenv("http_proxy", url)
        monkeypatch.setenv("no_proxy", "inner.test")
        received = with_pool(lambda pool: rest.send(pool, SERVER, {}, "", made))
    assert (hosts, received.result) == (
        [("api.test", "a")],
        {"attachments": [{"media_type": "application/pdf", "bytes": 6}]},
    )
    ways = http.Pool()._connections
    assert {ways.way_out(http.URL(f"http://{host}/")) for host in ("inner.test", "127.0.0.1:1")} == {ways.direct}


def test_a_429_on_an_mcp_call_counts_as_not_sent():
    app = FastAPI()

    @app.post("/mcp")
    async def answer(request: Request):
        asked, known = await request.json(), {"capabilities": {}, "serverInfo": {"name": "a", "version": "1"}}
        if asked["method"] == "initialize":
            return {"jsonrpc": "2.0", "id": asked["id"], "result": known | {"protocolVersion": "2025-06-18"}}
        return Response(status_code={"tools/call": 429, "server/discover": 400}.get(asked["method"], 202))

    with served(lambda _url: app) as url:
        server = Reachable(name="a", url=f"{url}/mcp/", audience="a", policy=ToolServerEntry(kind="mcp", url=url))
        with pytest.raises(NotSent, match="HTTP 429"):
            with_pool(lambda pool: mcp.call_tool(pool, server, {}, "lock", {}))
