"""A specialist for playbooks to ask. Only its schemas are used."""

from pydantic import BaseModel

from locum import Answer, Specialist, Turn


class Route(BaseModel):
    town: str
    stops: list[str]


guide = Specialist("guide", "Routes.")


@guide.skill(scope="roads:read", examples=["where next after {town}", "what follows {town}", "next stop after {town}"])
async def next_town(turn: Turn, town: str) -> Answer[Route]:
    """The next town."""


@guide.skill(scope="roads:read", examples=["is the gate of {town} open", "is {town} gate shut", "gate of {town}"])
async def gate(turn: Turn, town: str, height: int = 2) -> Answer:
    """Whether the gate is open."""
