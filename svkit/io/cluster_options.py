"""The YAML file of dask-jobqueue's options, which with_cluster.py reads."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from svkit.errors import InputError, quote_text
from svkit.io.text import read_text
from svkit.io.yaml_nodes import (
    EXPECTED_MAPPING,
    NULL_WORDS,
    get_key_name,
    get_raw_value,
    parse_yaml,
)

if TYPE_CHECKING:
    from yaml import Node

_TYPE_BY_CLUSTER_OPTION = {
    **dict.fromkeys(("cores", "processes", "job_cpu", "port"), int),
    **dict.fromkeys(("nanny", "dashboard"), bool),
}


def read_cluster_options(path: Path) -> dict[str, Any]:
    """Read dask-jobqueue's options, omitting null ones. 12:00:00 and 00123 stay text."""
    root_node = parse_yaml(read_text(path), path)
    if root_node is None:
        return {}
    options = _convert_option("", root_node, path)
    if not isinstance(options, dict):
        raise InputError(EXPECTED_MAPPING, path, 1)
    return options


def _convert_option(name: str, node: Node, path: Path) -> object:
    from yaml import MappingNode, SequenceNode

    line_number = node.start_mark.line + 1
    if isinstance(node, SequenceNode):
        if not all(isinstance(item.value, str) for item in node.value):
            raise InputError(f"each item of {name} must be text; quote it", path, line_number)
        return [item.value for item in node.value]
    if isinstance(node, MappingNode):
        options = {}
        for key_node, value_node in node.value:
            key = get_key_name(key_node)
            if key in options:
                message = f"{quote_text(key)} is set twice"
                raise InputError(message, path, key_node.start_mark.line + 1)
            options[key] = _convert_option(key, value_node, path)
        return {key: value for key, value in options.items() if value is not None}

    is_quoted = bool(getattr(node, "style", None))
    if not is_quoted and node.value.lower() in NULL_WORDS:
        return None
    if option_type := _TYPE_BY_CLUSTER_OPTION.get(name):
        try:
            return msgspec.convert(get_raw_value(node), option_type, strict=False)
        except msgspec.ValidationError as error:
            message = f"{name} cannot be {quote_text(node.value)}: {error}"
            raise InputError(message, path, line_number) from None
    is_plain_integer = not is_quoted and re.fullmatch(r"0|[1-9][0-9]{0,17}", node.value)
    return int(node.value) if is_plain_integer else node.value
