"""The names of a dynamic network's variables: `price` is the current value, and `price[t-1]` the one a step earlier."""

import re

OFFSET_PATTERN = re.compile(r"\[t([+-][0-9]{1,9})\]")
TREND_NAME = "(trend)"


def format_lagged_name(name: str, lag: int) -> str:
    """Return the name of `name` at `lag` steps before the current one. A negative `lag` is in the future."""
    return f"{name}[t{-lag:+}]" if lag else name


def split_lagged_name(name: str) -> tuple[str, int]:
    """Return the arguments of `format_lagged_name` that give `name`."""
    match = OFFSET_PATTERN.search(name, max(name.rfind("["), 0))
    return (name[: match.start()], -int(match[1])) if match and match.end() == len(name) else (name, 0)


def format_season_name(period: int) -> str:
    return f"(season of {period})"
