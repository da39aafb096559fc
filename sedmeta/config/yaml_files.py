"""Reading a YAML file of options, as its author meant it or not at all."""

from pathlib import Path
from typing import Any

import yaml

from sedmeta._utils.files import read_text
from sedmeta.core.errors import SedmetaError, require

Config = dict[str, Any]

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # once the aliases are unfolded


def read_yaml(path: Path) -> Config:
    """The file's options. A repeated key, or a file beyond the limits, is refused."""
    require(
        not path.is_file() or path.stat().st_size <= MAX_BYTES,
        f"{path} is too large for a file of options: the limit is {MAX_BYTES:,} bytes.",
    )
    return parse_yaml(read_text(path), path, mapping=True)


def parse_yaml(text: str, source: object, mapping: bool = False) -> Any:
    """As `read_yaml`, for the `text` of any value."""
    try:
        require(
            _count_values(yaml.compose(text, yaml.SafeLoader), source, {}) <= MAX_VALUES,
            f"{source} is too large once its aliases are unfolded: the limit is {MAX_VALUES:,} "
            "values.",
        )
        content = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "in ").split())
        hint = " It has a non-breaking space: type a plain one." * ("\xa0" in text)
        raise SedmetaError(f"{source} is not valid YAML: {reason}{hint}") from error
    except RecursionError as error:
        raise SedmetaError(f"{source} is nested too deeply, or an alias holds itself.") from error
    require(
        isinstance(content, dict) or not mapping,
        f"{source} must hold options, as lines of `name: value`.",
    )
    return content


def _count_values(node: yaml.Node | None, source: object, counted: dict[int, int]) -> int:
    if not isinstance(node, yaml.CollectionNode):
        return 1
    if id(node) not in counted:
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _require_distinct([key for key, _ in node.value], source)
            children = [child for pair in node.value for child in pair]
        counted[id(node)] = 1 + sum(_count_values(child, source, counted) for child in children)
    return counted[id(node)]


def _require_distinct(keys: list[yaml.Node], source: object) -> None:
    lines: dict[str, int] = {}
    for key in (key for key in keys if isinstance(key, yaml.ScalarNode)):
        line = key.start_mark.line + 1
        require(
            key.value not in lines,
            f"{source} has the key {key.value} twice, in lines {lines.get(key.value)} and {line}. "
            "Join the two.",
        )
        lines[key.value] = line
