"""A declared skill that a chat model carries out, from instructions in Markdown or an Agent Skills folder."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from locum.contract.answer import Answer
from locum.contract.errors import InvalidEstate, TooLarge, TooMany
from locum.estate.config.declared import DeclaredSkill
from locum.estate.document import parse_document, read_text
from locum.specialist.declared.shapes import signed
from locum.specialist.skill import SkillFunction
from locum.specialist.turn import Turn

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

MAX_CHARACTERS, MAX_REFERENCES = 100_000, 100
READ, REMEMBER, FORGET = "read_reference", "remember", "forget"
_NOTES = ("notes",)
_TEXTS = (".md", ".txt", ".json", ".yaml", ".yml", ".csv")


@dataclass(frozen=True)
class Instructions:
    text: str
    name: str
    description: str
    tools: tuple[str, ...]
    """Those that its front matter allows."""
    references: dict[str, str]
    """The other texts of its folder, by their paths in it."""
    unused: tuple[str, ...]
    """Its scripts and other files. Nothing runs or reads them."""

    @staticmethod
    def read(path: Path) -> "Instructions":
        file = path / "SKILL.md" if path.is_dir() else path
        text, head = _text(file), dict[str, Any]()
        if front := re.match(r"(?s)\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)", text):
            found, text = parse_document(f"\n{front[1]}", file).content, text[front.end() :]
            head = found if isinstance(found, dict) else {}
        if not text.strip():
            raise InvalidEstate(f"{file} holds no instructions")
        others = sorted(_beside(file)) if file.name == "SKILL.md" else []
        texts = [each for each in others if each.suffix.lower() in _TEXTS][:MAX_REFERENCES]
        allowed = head.get("allowed-tools") or ()
        return Instructions(
            text.strip(),
            str(head.get("name") or (file.parent.resolve().name if file.name == "SKILL.md" else file.stem)),
            " ".join(str(head.get("description") or "").split()),
            tuple(re.findall(r"[^\s,(]+(?:\([^)]*\))?", allowed) if isinstance(allowed, str) else map(str, allowed)),
            {each.relative_to(file.parent).as_posix(): _text(each) for each in texts},
            tuple(each.relative_to(file.parent).as_posix() for each in others if each not in texts),
        )


def _beside(file: Path) -> Iterator[Path]:
    """A link that leads out of the folder is not followed, and a hidden file is not shown."""
    for each in file.parent.rglob("*"):
        hidden = any(part.startswith(".") for part in each.relative_to(file.parent).parts)
        if each != file and each.is_file() and not hidden and each.resolve().is_relative_to(file.parent.resolve()):
            yield each


def _text(file: Path) -> str:
    if len(text := re.sub(r"\r\n?", "\n", read_text(file))) > MAX_CHARACTERS:
        raise InvalidEstate(f"{file} has more than {MAX_CHARACTERS:,} characters")
    return text


def own_tools(declared: DeclaredSkill, instructions: Instructions) -> list[str]:
    return [*([READ] if instructions.references else ()), *((REMEMBER, FORGET) if declared.remembers else ())]


def reasoning_skill(name: str, declared: DeclaredSkill, instructions: Instructions) -> SkillFunction:
    async def skill(turn: Turn, /) -> Answer[Any]:
        from langchain.agents import create_agent

        from locum.specialist.graphs.toolbox import fenced

        prompt, model = [instructions.text, f"Today is {turn.today}."], turn.model()
        if instructions.references:
            prompt.append(f"With {READ} you can read: {', '.join(instructions.references)}. You cannot run scripts.")
        if declared.remembers and (notes := await turn.store.asearch(_NOTES, limit=50)):
            kept = {each.key: each.value.get("note") for each in notes}
            prompt.append(f"Your notes about this user, from earlier threads:\n{fenced('notes', kept)}")
        own = [each for each in _tools(turn, instructions) if each.name in own_tools(declared, instructions)]
        agent = create_agent(model, [*await turn.model_tools(), *own], system_prompt="\n\n".join(prompt))
        state = await turn.run(agent, {"messages": [("user", turn.text)]})
        said = state["messages"][-1].text.strip()
        return Answer.tell(said) if said else Answer.unknown("The chat model gave no answer; please ask again.")

    return signed(skill, name, declared.description or instructions.description, {}, None)


def _tools(turn: Turn, instructions: Instructions) -> "list[BaseTool]":
    from langchain_core.tools import tool

    @tool(READ)
    async def read(path: str) -> str:
        """Read one of the files that your instructions refer to."""
        return instructions.references.get(path.removeprefix("./"), "There is no such file.")

    @tool(REMEMBER)
    async def remember(topic: str, note: str) -> str:
        """Keep a short note about this user for later threads. It replaces the note on the same topic."""
        try:
            await turn.store.aput(_NOTES, topic[:100], {"note": note[:300]})
        except (TooMany, TooLarge) as error:
            return error.message
        return "It is noted."

    @tool(FORGET)
    async def forget(topic: str) -> str:
        """Delete your note on a topic."""
        await turn.store.adelete(_NOTES, topic[:100])
        return "It is forgotten."

    return [read, remember, forget]
