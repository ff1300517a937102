"""Settings files, in YAML or as Kaldi's .conf."""

import typing
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from svkit.config import Settings
from svkit.errors import InputError, find_closest_match, quote_text
from svkit.io.kaldi_config import apply_kaldi_config, is_kaldi_config, list_kaldi_config_keys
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


def read_settings(
    paths: Sequence[Path],
    *,
    allowed_values: Mapping[str, Collection[str]] | None = None,
    defaults: Settings | None = None,
) -> Settings:
    """Read YAML or Kaldi .conf files over the defaults; a later file overrides an earlier one.

    `allowed_values` restricts string settings, which it names by their dotted keys.
    """
    settings = defaults or Settings()
    for path in paths:
        text = read_text(path)
        if is_kaldi_config(text):
            settings = apply_kaldi_config(settings, text, path)
        elif root_node := parse_yaml(text, path):
            reader = _SettingsReader(path, allowed_values or {})
            settings = reader.update_section(settings, root_node, key_prefix="")
    return settings


def list_given_keys(path: Path) -> dict[str, object]:
    """Return the dotted keys that a valid settings file sets, each with its value as text."""
    text = read_text(path)
    if is_kaldi_config(text):
        return list_kaldi_config_keys(text, path)
    root_node = parse_yaml(text, path)
    return dict(_iter_given_keys(root_node, key_prefix="")) if root_node else {}


def _iter_given_keys(node: Node, key_prefix: str) -> Iterator[tuple[str, object]]:
    from yaml import MappingNode

    if not isinstance(node, MappingNode):
        return
    for key_node, value_node in node.value:
        key = key_prefix + get_key_name(key_node)
        if isinstance(getattr(Settings(), key, None), msgspec.Struct):
            yield from _iter_given_keys(value_node, f"{key}.")
        else:
            yield key, value_node.value


@dataclass(frozen=True)
class _SettingsReader:
    """Applies the nodes of one file to settings, reporting errors with their line numbers."""

    path: Path
    allowed_values: Mapping[str, Collection[str]]

    def update_section[S: msgspec.Struct](self, section: S, node: Node, key_prefix: str) -> S:
        """Return `section` with the values in `node`. `key_prefix` is "" or like "ubm."."""
        from yaml import MappingNode

        if isinstance(node.value, str) and node.value.lower() in NULL_WORDS:
            return section
        if not isinstance(node, MappingNode):
            message = EXPECTED_MAPPING
            if key_prefix:
                message += f" under {key_prefix.removesuffix('.')}"
            raise self._create_error(node, message)

        field_types = {field.name: field.type for field in msgspec.structs.fields(section)}
        changes: dict[str, object] = {}
        for key_node, value_node in _group_dotted_keys(node):
            name = get_key_name(key_node)
            key = key_prefix + name
            if name not in field_types:
                closest_key = quote_text(_find_closest_key(key_prefix, name))
                message = f"unknown setting {quote_text(key)}; the nearest is {closest_key}"
                raise self._create_error(key_node, message)
            if name in changes:
                raise self._create_error(key_node, f"{quote_text(key)} is set twice")
            current_value = getattr(section, name)
            if isinstance(current_value, msgspec.Struct):
                changes[name] = self.update_section(current_value, value_node, f"{key}.")
            else:
                changes[name] = self._convert_value(key, key_node, value_node, field_types[name])
        try:
            return type(section)(**(msgspec.structs.asdict(section) | changes))
        except ValueError as error:  # The section's fields are inconsistent with each other.
            raise self._create_error(node, f"{key_prefix}{error}") from None

    def _convert_value(self, key: str, key_node: Node, value_node: Node, field_type: Any) -> object:
        choices = self.allowed_values.get(key) or _list_literal_choices(field_type)
        raw_value = get_raw_value(value_node)
        if choices and not (isinstance(raw_value, str) and raw_value in choices):
            cause = f"expected one of {', '.join(choices)}"
        else:
            try:
                return msgspec.convert(raw_value, field_type, strict=False)
            except msgspec.ValidationError as error:
                cause = str(error)
        is_scalar = isinstance(value_node.value, str)
        display_value = quote_text(value_node.value) if is_scalar else "this value"
        raise self._create_error(key_node, f"{key} cannot be {display_value}: {cause}")

    def _create_error(self, node: Node, message: str) -> InputError:
        return InputError(message, self.path, node.start_mark.line + 1)


def _group_dotted_keys(node: Node) -> list[tuple[Node, Node]]:
    """Return a mapping's entries, with `ubm.components: 8` as `ubm: {components: 8}`."""
    from yaml import MappingNode, ScalarNode

    entries: list[tuple[Node, Node]] = []
    section_nodes: dict[str, Node] = {}
    for key_node, value_node in node.value:
        section_name, _, name = get_key_name(key_node).partition(".")
        mark = key_node.start_mark
        if name:
            section_entries = [(ScalarNode("", name, mark), value_node)]
        elif isinstance(value_node, MappingNode):
            section_entries = value_node.value
        else:
            entries.append((key_node, value_node))
            continue
        if section_name not in section_nodes:
            section_nodes[section_name] = MappingNode(
                "", [], mark if name else value_node.start_mark
            )
            entries.append((ScalarNode("", section_name, mark), section_nodes[section_name]))
        section_nodes[section_name].value += section_entries
    return entries


def _list_literal_choices(field_type: Any) -> list[str]:
    """Return the strings of a Literal type, and [] for any other type."""
    if isinstance(field_type, typing.TypeAliasType):
        field_type = field_type.__value__
    return [choice for choice in typing.get_args(field_type) if isinstance(choice, str)]


def _find_closest_key(key_prefix: str, name: str) -> str:
    """Return a setting of the same name in another section, or else the most similar key."""
    keys = list(_iter_keys(Settings(), key_prefix=""))
    for key in keys:
        if key.rpartition(".")[2] == name:
            return key
    return find_closest_match(key_prefix + name, keys)


def _iter_keys(section: msgspec.Struct, key_prefix: str) -> Iterator[str]:
    for name, value in msgspec.structs.asdict(section).items():
        yield key_prefix + name
        if isinstance(value, msgspec.Struct):
            yield from _iter_keys(value, f"{key_prefix}{name}.")
