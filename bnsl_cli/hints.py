"""Settings that a message recommends, and their syntax on the command line, in a config and in Python."""

import json
import re
from collections.abc import Callable
from typing import Any, Self

from bnsl_cli.shell import quote_argument

OPTION_NAMES = {"params": "set", "columns": "column"}
"""The command-line options whose names differ from their keys."""
PARAMETER_NAMES = {"out": "folder"}
"""The Python parameters whose names differ from their keys."""
INLINE_CONFIG_GROUPS = ("table", "params")
"""The keywords whose keys are written directly in a config's entry."""
PLAIN_YAML_SCALAR_PATTERN = re.compile(r"(?!(?i:null)$)\w[\w-]*")


class Hint:
    """A setting to recommend, such as `Hint("table", "decimal", value=",")`.

    `path` is a keyword of the Python API, followed by the keys inside it. Without a `value`, the hint only names the
    setting.
    """

    def __init__(self, *path: str, value: str | int | list[str] | None = None) -> None:
        self.path = path
        self.value = value


class Message(str):
    """A concatenation of texts and hints, whose string value has the hints in Python syntax.

    String operations return a plain `str` without the hints. To extend a message, make it a part of another.
    """

    parts: list[str | Hint]

    def __new__(cls, *parts: object) -> Self:
        flat_parts: list[str | Hint] = []
        for part in parts:
            if isinstance(part, Message):
                flat_parts += part.parts
            else:
                flat_parts.append(part if isinstance(part, Hint) else str(part))
        message = super().__new__(cls, _join_parts(flat_parts, format_keyword))
        message.parts = flat_parts
        return message


def format_message(message: str, format_hint: Callable[[Hint], str]) -> str:
    """Return `message` as a plain string, with any hints formatted by `format_hint`."""
    return _join_parts(message.parts, format_hint) if isinstance(message, Message) else message


def format_keyword(hint: Hint) -> str:
    """Return `hint` as a keyword argument, such as `table={"columns": {"age": "ignore"}}`."""
    name, *keys = hint.path
    keyword = PARAMETER_NAMES.get(name, name)
    if hint.value is None and not keys:
        return keyword
    literal = "..." if hint.value is None else _format_json(hint.value)
    for key in reversed(keys):
        literal = f"{{{_format_json(key)}: {literal}}}"
    return f"{keyword}={literal}"


def format_option(hint: Hint) -> str:
    """Return `hint` as a command-line option that any shell passes unchanged, such as `--column age=ignore`."""
    name, *keys = hint.path[1:] if hint.path[0] in ("table", "knowledge") and hint.path[1:] else hint.path
    option = "--" + OPTION_NAMES.get(name, name).replace("_", "-")
    if hint.value is None:
        return option
    value = ",".join(hint.value) if isinstance(hint.value, list) else str(hint.value)
    argument = "=".join((*keys, value))
    separator = "=" if argument.startswith("-") else " "
    return f"{option}{separator}{quote_argument(argument)}"


def format_config_key(hint: Hint) -> str:
    """Return `hint` as YAML for an entry of a config, such as `columns: {age: ignore}`, in backticks."""
    name, *keys = hint.path[1:] if hint.path[0] in INLINE_CONFIG_GROUPS else hint.path
    if hint.value is None:
        return f"'{name}'"
    literal = _format_yaml(hint.value)
    for key in reversed(keys):
        literal = f"{{{_format_yaml(key)}: {literal}}}"
    return f"`{name}: {literal}`"


def _join_parts(parts: list[str | Hint], format_hint: Callable[[Hint], str]) -> str:
    return "".join(format_hint(part) if isinstance(part, Hint) else part for part in parts)


def _format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _format_yaml(value: Any) -> str:
    return value if isinstance(value, str) and PLAIN_YAML_SCALAR_PATTERN.fullmatch(value) else _format_json(value)
