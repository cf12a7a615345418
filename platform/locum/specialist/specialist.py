"""The authoring API."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from locum.contract.errors import InvalidEstate
from locum.specialist.skill import Skill, SkillFunction, ToolUse, declare
from locum.tools.local import OwnTool

Function = TypeVar("Function", bound=SkillFunction)


class Specialist:
    """An agent with a few narrow skills. `locum.yaml` names it under `agents`."""

    def __init__(self, name: str, description: str, *, version: str = "1.0.0", a2a_0_3: bool = True) -> None:
        """Without `a2a_0_3` it serves A2A 1.0 alone, and its card has none of the fields that 0.3 clients need."""
        self.a2a_0_3 = a2a_0_3
        self.name = name
        self.description = description
        self.version = version
        self.skills: dict[str, Skill] = {}
        self.own_tools: dict[str, OwnTool] = {}

    def skill(
        self,
        *,
        scope: str,
        examples: Sequence[str],
        tools: Sequence[str | ToolUse] = (),
        writes: bool = False,
        long_running: bool = False,
        holds: bool = False,
        verdicts: Mapping[str, str] | None = None,
        phrases: Mapping[str, Sequence[str]] | None = None,
    ) -> Callable[[Function], Function]:
        """Declare `async def name(turn, ...) -> Answer[Facts]` as a skill, for users who hold `scope`.

        `examples` are requests as people put them, with `{argument}` where a value stands. Only a skill
        that `writes` may propose an action, and only an instruction is routed to one. One that is
        `long_running` is not cancelled at its deadline, and can be collected later. `tools` are all that
        its model may call: see `Turn.model_tools`. One that `holds` the conversation gets the user's next
        messages too, until it hands back. `verdicts` says what people are shown for a verdict or a reason, and
        `phrases` how they speak of what a read yields, so that it can feed another skill with no chat model.
        """

        def register(function: Function) -> Function:
            if function.__name__ in self.skills:
                raise InvalidEstate(f"{self.name} has two skills named {function.__name__}.")
            skill = declare(
                function, scope, examples, tools, writes, long_running, holds, verdicts or {}, phrases or {}
            )
            own = {use.name: use.tool for use in skill.tools if use.tool}
            for name, tool in own.items():
                # An approval names a tool, so a name must mean one tool, which is always a write or never.
                known = self.own_tools.get(name, tool)
                if known.tool is not tool.tool or known.writes != tool.writes:
                    raise InvalidEstate(f"The skills of {self.name} list {name} as different tools; list it alike.")
            self.skills[function.__name__] = skill
            self.own_tools.update(own)
            return function

        return register
