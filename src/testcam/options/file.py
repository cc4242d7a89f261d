"""Reads options from a config file, by default `testcam.yaml`."""

import re
from pathlib import Path
from typing import Any

from testcam.errors import InvalidOptionError
from testcam.options.table import OPTION_SPECS, parse_option, to_flag_name

MAX_FILE_BYTES = 64 * 1024


def read_config_file(path: Path) -> dict[str, Any]:
    """Return the parsed value of each option in the YAML file `path`, by field name.

    Raise `InvalidOptionError`, with the line number, for an unknown key or an invalid value.
    """
    import yaml

    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InvalidOptionError(f"{path} is over the limit of {MAX_FILE_BYTES // 1024} KiB")
        # Nodes keep their line number and raw text, so `1:30` or `no` is not implicitly converted.
        root = yaml.compose(data, yaml.SafeLoader)
    except (OSError, yaml.YAMLError, RecursionError) as error:
        raise InvalidOptionError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    if root is None or root.tag.endswith(":null"):
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise InvalidOptionError(
            f"{path}, line {root.start_mark.line + 1}: expected `option: value` lines"
        )
    option_values: dict[str, Any] = {}
    for key, node in root.value:
        origin = f"{path}, line {key.start_mark.line + 1}"
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if not all(isinstance(item, yaml.ScalarNode) for item in (key, *items)):
            raise InvalidOptionError(f"{origin}: expected a plain value or a list of plain values")
        name = _resolve_option_name(key.value, origin)
        if name in option_values:
            raise InvalidOptionError(f"{origin}: {key.value} is set twice")
        texts = [item.value.strip() for item in items if not item.tag.endswith(":null")]
        # `mask: [0, 0, 400, 80]` is one rectangle.
        if name == "mask" and len(texts) == 4 and all(map(str.isdecimal, texts)):
            texts = [",".join(texts)]
        if texts:
            option_values[name] = parse_option(name, texts, f"{origin}: {key.value}")
    return option_values


def _resolve_option_name(key: str, origin: str) -> str:
    """Return the field name for `key`, ignoring case and separators. `origin` prefixes errors."""
    names_by_key = {name.replace("_", ""): name for name in OPTION_SPECS}
    normalized_key = re.sub(r"[-_ ]", "", key.lower())
    if normalized_key in names_by_key:
        return names_by_key[normalized_key]
    from difflib import get_close_matches

    (nearest_key,) = get_close_matches(normalized_key[:80], names_by_key, n=1, cutoff=0)
    suggestion = to_flag_name(names_by_key[nearest_key]).removeprefix("--")
    raise InvalidOptionError(
        f"{origin}: unknown option {key[:80]!r}. The nearest is {suggestion!r}"
    )
