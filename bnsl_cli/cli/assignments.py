"""Parsing the repeatable options of the form NAME=VALUE."""

import re
from collections.abc import Iterable
from typing import Any

from bnsl_cli.errors import BnslError

# A column name may contain '=', and so may the states after `order:` or `missing:`.
COLUMN_ENTRY_PATTERN = re.compile(r"(.+?)=\s*((?:order|missing)\s*:.*|[^=]*)", re.IGNORECASE | re.DOTALL)


def parse_column_settings(entries: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Return the settings by column name for the values of --column. Entries for the same column are merged."""
    from bnsl_cli.reading.settings import parse_column_shorthand

    settings_by_column: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if not (match := COLUMN_ENTRY_PATTERN.fullmatch(entry)):
            raise BnslError(f"--column takes NAME=HOW, such as --column age=quantile:4, not '{entry}'.")
        name, shorthand = match.groups()
        try:
            new_settings = parse_column_shorthand(shorthand)
        except ValueError as error:
            raise BnslError(f"--column cannot be '{entry}': after '=', {error}.") from None
        settings = settings_by_column.setdefault(name.strip(), {})
        for key, value in new_settings.items():
            if key == "missing":
                settings[key] = [*settings.get(key, ()), *value]
            elif settings.setdefault(key, value) != value:
                raise _build_conflict_error("--column", name, settings[key], value)
    return settings_by_column


def parse_parameters(entries: Iterable[str]) -> dict[str, Any]:
    """Return the algorithm's parameters for the values of --set."""
    texts: dict[str, str] = {}
    for entry in entries:
        key, equals_sign, text = map(str.strip, entry.partition("="))
        if not key or not equals_sign:
            raise BnslError(f"--set takes KEY=VALUE, such as --set score=bic, not '{entry}'.")
        if texts.setdefault(key, text) != text:
            raise _build_conflict_error("--set", key, texts[key], text)
    return {key.replace("-", "_"): _parse_parameter_value(text) for key, text in texts.items()}


def _parse_parameter_value(text: str) -> str | list[str] | None:
    """Return None for `null`, a list for `[a, b]` or `a,b`, and otherwise `text`, which is converted later."""
    if text == "null":
        return None
    is_number = text.replace(",", "", 1).isdigit()
    if text.startswith("[") or ("," in text and not is_number):
        return [item.strip(" '\"") for item in text.strip("[]").split(",") if item.strip()]
    return text


def _build_conflict_error(option: str, name: str, first_value: object, second_value: object) -> BnslError:
    return BnslError(f"{option} gives '{name}' twice, as {first_value!r} and {second_value!r}. Keep one.")
