"""Parsing YAML into nodes, which keep each value's text and line number.

Scalars are read as text and converted by their declared type, so YAML's implicit typing never
turns `1e-3` into a string or `4:6` into a number. PyYAML is imported only to read a file, which
keeps it off the start-up path of commands that have no --config.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from svkit.errors import InputError

if TYPE_CHECKING:
    from yaml import Node

EXPECTED_MAPPING = "expected lines of 'key: value'"
NULL_WORDS = ("", "~", "null")
_KEYWORD_VALUES = {
    **dict.fromkeys(("auto", *NULL_WORDS)),
    **dict.fromkeys(("yes", "on"), "true"),
    **dict.fromkeys(("no", "off"), "false"),
}
_INTEGER = re.compile(r"[+-]?[0-9]{1,30}")
_FLOAT = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def parse_yaml(text: str, path: Path) -> Node | None:
    """Return the root node of a YAML file, or None if the file is empty."""
    import yaml

    try:
        root_node: Node | None = yaml.compose(
            text.expandtabs(2).replace("\N{NO-BREAK SPACE}", " "), yaml.BaseLoader
        )
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"not valid YAML: {error.problem or error}", path, line_number) from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"not valid YAML: {error}", path) from None
    return root_node


def get_key_name(key_node: Node) -> str:
    return str(key_node.value).replace("-", "_")


def get_raw_value(node: Node) -> object:
    """Return a node as input for msgspec. A nested collection becomes {}, which no type accepts."""
    from yaml import MappingNode, SequenceNode

    if isinstance(node, SequenceNode):
        return [get_raw_value(item) if isinstance(item.value, str) else {} for item in node.value]
    if isinstance(node, MappingNode):
        return {}
    # msgspec reads JSON's numbers, which exclude .5, 5., +5 and 05.
    if _INTEGER.fullmatch(node.value):
        return str(int(node.value))
    if _FLOAT.fullmatch(node.value):
        return str(float(node.value))
    return _KEYWORD_VALUES.get(node.value.lower(), node.value)
