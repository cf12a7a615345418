"""YAML as people save it, with the line of every value, and what is wrong in it."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import yaml

from locum.contract.errors import InvalidEstate

Place = tuple[str | int, ...]
MAX_VALUES = 200_000


class Fault(NamedTuple):
    place: Place
    what: str


def suggestion(given: str, known: Iterable[str]) -> str:
    close = get_close_matches(given, list(known), n=1)
    return f"; did you mean {close[0]}?" if close else ""


@dataclass(frozen=True)
class Document:
    path: Path
    content: object
    lines: dict[Place, int]

    def error(self, place: Place, what: str) -> InvalidEstate:
        while place and place not in self.lines:
            place = place[:-1]
        name = ".".join(part for part in place if isinstance(part, str))
        return _error(self.path, self.lines.get(place, 1), f"{name}: {what}" if name else what)


def read_document(path: Path) -> Document:
    return parse_document(read_text(path), path)


def parse_document(text: str, path: Path, most: int = MAX_VALUES) -> Document:
    """`path` is what its errors call it."""
    lines: dict[Place, int] = {}
    try:
        loader = yaml.SafeLoader(text)
        root = loader.get_single_node()
        content = None if root is None else _value(loader, root, (), lines, path, most)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = "indent with spaces, not tabs" if "'\\t'" in str(error.problem) else error.problem
        if re.search(r"(?m)^\s*\u00a0|[:-]\u00a0", text):
            problem = "it has a no-break space, as text copied from a page does; type a plain one"
        raise _error(path, mark.line + 1 if mark else 1, f"this is not valid YAML ({problem})") from None
    except yaml.YAMLError:
        raise InvalidEstate(f"{path} holds characters that YAML does not allow.") from None
    except RecursionError:
        raise InvalidEstate(f"{path} nests too deeply, or holds an alias to itself.") from None
    return Document(path, content, lines)


def parse_value(text: str) -> object:
    """One value from a command line, read as in a file. What is not YAML, such as `a: b: c`, is text."""
    try:
        root = (loader := yaml.SafeLoader(text)).get_single_node()
        spelt = root is not None and (
            text.lstrip()[0] in "[{\"'" or (isinstance(root, yaml.ScalarNode) and root.value == text)
        )
        return _value(loader, root, (), {}, Path("the value"), MAX_VALUES) if root and spelt else text
    except (yaml.YAMLError, RecursionError):
        return text


def read_text(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except FileNotFoundError:
        raise InvalidEstate(f"There is no file {path}.") from None
    except OSError as error:
        raise InvalidEstate(f"{path} cannot be read: {error.strerror}.") from None
    utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return raw.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise _error(path, raw.count(b"\n", 0, error.start) + 1, "save the file as UTF-8") from None


def _value(
    loader: yaml.SafeLoader, node: yaml.Node, place: Place, lines: dict[Place, int], path: Path, most: int
) -> object:
    lines.setdefault(place, node.start_mark.line + 1)
    if len(lines) > most:
        raise InvalidEstate(f"{path} expands to more than {most:,} values.")
    if isinstance(node, yaml.SequenceNode):
        return [_value(loader, item, (*place, index), lines, path, most) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return _scalar(loader, node)
    written: dict[str, int] = {}
    for index, (key, _) in enumerate(node.value):
        if not isinstance(key, yaml.ScalarNode):
            raise _error(path, key.start_mark.line + 1, "a key must be plain text")
        if written.setdefault(key.value, index) < index:
            raise _error(path, key.start_mark.line + 1, f"{key.value} is given twice; keep one")
    loader.flatten_mapping(node)
    mapping = {}
    for key, item in {key.value: (key, item) for key, item in node.value}.values():
        lines[(*place, key.value)] = key.start_mark.line + 1
        value = _value(loader, item, (*place, key.value), lines, path, most)
        mapping[key.value] = value
    return mapping


def _scalar(loader: yaml.SafeLoader, node: yaml.Node) -> object:
    """YAML 1.1 reads `no` as false and `0141` as 97. Text stays text unless it plainly is not."""
    text: str = node.value
    kind = node.tag.rpartition(":")[2]
    if kind == "null" or (kind == "bool" and text.lower() in ("true", "false")):
        return loader.construct_object(node)
    if kind in ("int", "float") and str(number := loader.construct_object(node)) == text:
        return number
    return text


def _error(path: Path, line: int, what: str) -> InvalidEstate:
    return InvalidEstate(f"{path}, line {line}: {what}{'' if what.endswith('?') else '.'}")
