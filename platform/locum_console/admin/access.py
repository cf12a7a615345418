"""Who can reach what, laid out as a picture."""

from collections.abc import Sequence
from typing import NamedTuple

from fastapi import APIRouter
from starlette.responses import Response

from locum.contract.registry import Ability, Reach
from locum_console.admin.entries import entries
from locum_console.visit import Visiting

WIDTH, BOX, HEIGHT, ROW, TOP = 900, 156, 40, 56, 48
COLUMNS = {"role": 0, "assistant": 216, "agent": 448, "server": WIDTH - BOX}


class AccessNode(NamedTuple):
    kind: str
    name: str
    x: int
    y: int


class Picture(NamedTuple):
    height: int
    boxes: list[AccessNode]
    lines: list[tuple[str, str]]
    """Each one's kind, and its path."""


def picture(roles: Sequence[str], reaches: Sequence[Reach]) -> Picture:
    assistants = [each.agents for each in reaches if each.agent == "assistant"]
    agents = dict.fromkeys(
        [
            *(name for each in assistants for name in each),
            *(each.agent for each in reaches if each.agent != "assistant"),
        ]
    )
    servers = dict.fromkeys(name for each in reaches for name in each.tool_servers)
    columns = {"role": list(roles), "assistant": ["assistant"], "agent": list(agents), "server": list(servers)}
    rows = max(map(len, columns.values()))
    boxes = {
        (kind, name): AccessNode(kind, name, COLUMNS[kind], TOP + (2 * place + rows - len(names)) * ROW // 2)
        for kind, names in columns.items()
        for place, name in enumerate(names)
    }
    lines = [("plain", _path(boxes["role", role], boxes["assistant", "assistant"])) for role in roles]
    for reach in reaches:
        start = boxes["assistant" if reach.agent == "assistant" else "agent", reach.agent]
        lines += [("scopeless", _path(start, boxes["agent", name])) for name in reach.agents]
        lines += [("data", _path(start, boxes["server", name])) for name in reach.tool_servers]
    return Picture(TOP + rows * ROW, list(boxes.values()), lines)


def _path(start: AccessNode, end: AccessNode) -> str:
    x, y, to_y = start.x + BOX, start.y + HEIGHT // 2, end.y + HEIGHT // 2
    if start.x == end.x:
        return f"M{x} {y + 8}C{x + 44} {y + 8} {x + 44} {to_y - 8} {x + 4} {to_y - 8}"
    return f"M{x} {y}C{(x + end.x) // 2} {y} {(x + end.x) // 2} {to_y} {end.x - 4} {to_y}"


def add_access(router: APIRouter) -> None:
    @router.get("/admin/access")
    async def access(visit: Visiting, search: str = "") -> Response:
        found = await visit.identity("GET", "/v1/abilities", params={"search": search[:200]}) if search.strip() else {}
        reaches = [Reach.model_validate(each) for each in (await visit.identity("GET", "/v1/access"))["access"]]
        roles = {each.name: each.settings for each in await entries(visit, "roles")}
        drawn = picture(list(roles), reaches)
        return await visit.page(
            "admin/access.html",
            search=search,
            abilities=[Ability.model_validate(each) for each in found.get("abilities", ())],
            reaches=reaches,
            roles=roles,
            picture=drawn,
            columns=COLUMNS,
            width=WIDTH,
            box=BOX,
            height=HEIGHT,
        )
