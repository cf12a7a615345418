"""Add to a YAML file by inserting text, so that its comments, layout and spellings stay as they are."""

import math
from textwrap import indent

import yaml

from locum.contract.errors import InvalidInput

Addition = dict[str, object] | list[str]

_OPENINGS = yaml.BlockMappingStartToken, yaml.BlockEntryToken, yaml.FlowMappingStartToken, yaml.FlowSequenceStartToken


class _Dumper(yaml.SafeDumper):
    """Writes a short list on one line, as the templates do."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


_Dumper.add_representer(
    list,
    lambda dumper, items: dumper.represent_sequence(
        "tag:yaml.org,2002:seq", items, len(str(items)) < 80 or dumper.default_flow_style
    ),
)


def with_addition(text: str, place: tuple[str, ...], addition: Addition) -> str:
    """Add one entry to the mapping, or one item to the list, at that place, unless it is there already."""
    root = node = (loader := yaml.SafeLoader(text)).get_single_node()
    missing = list(place)
    while isinstance(node, yaml.MappingNode):
        loader.flatten_mapping(node)
        entries = {key.value: value for key, value in node.value}
        if not missing and next(iter(addition)) in entries:
            return text
        if not missing or missing[0] not in entries:
            break
        node = entries[missing.pop(0)]
    nested = addition
    for key in reversed(missing):
        nested = {key: nested}
    if isinstance(node, yaml.ScalarNode) and node.tag.endswith(":null"):
        new = ("" if node.value else " ") + _dumped(nested, flow=True)
        return text[: node.start_mark.index] + new + text[node.end_mark.index :]
    if isinstance(node, yaml.SequenceNode) and isinstance(nested, list):
        return text if nested[0] in [item.value for item in node.value] else _inserted(text, node, nested, last=True)
    if isinstance(node, yaml.MappingNode) and isinstance(nested, dict):
        # At the end of a section, an entry would follow the comment that introduces the next section.
        return _inserted(text, node, nested, last=node is root)
    raise InvalidInput(f"{'.'.join(place)} cannot be added to, so nothing was written. Write its value out in full.")


def _inserted(text: str, node: yaml.CollectionNode, addition: Addition, *, last: bool) -> str:
    tokens = [token for token in yaml.scan(text, yaml.SafeLoader) if token.start_mark.index >= node.start_mark.index]
    # A node starts at its anchor or tag, if it has one.
    opening = next(token for token in tokens if isinstance(token, _OPENINGS))
    written = [token for token in tokens if token.start_mark.index < token.end_mark.index <= node.end_mark.index]
    margin = " " * opening.start_mark.column
    if node.flow_style:
        comma = "" if written[-2] is opening or isinstance(written[-2], yaml.FlowEntryToken) else ", "
        at, new = written[-2].end_mark.index, comma + _dumped(addition, flow=True)[1:-1]
    elif isinstance(addition, list):
        at = f"{text}\n".index("\n", written[-1].end_mark.index)
        new = f"\n{margin}- {_dumped(addition, flow=True)[1:-1]}"
    elif last:
        at, new = node.end_mark.index, f"\n{indent(_dumped(addition), margin)}\n"
    else:
        at, new = opening.start_mark.index, f"{indent(_dumped(addition), margin).lstrip()}\n{margin}"
    return text[:at] + new + text[at:]


def _dumped(addition: Addition, *, flow: bool = False) -> str:
    return yaml.dump(
        addition, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=math.inf
    ).rstrip()
