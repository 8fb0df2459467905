"""Sorting a column's states by a known ordinal scale, or by the numbers in their labels."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from bnsl_cli.reading.text.intervals import parse_intervals
from bnsl_cli.reading.text.spelling import make_natural_sort_key

ORDINAL_SCALES = [
    scale.split("|")
    for scale in (
        "none|very low|low|normal|medium|med|mid|middle|moderate|average|intermediate|high|very high",
        "none|absent|normal|minimal|slight|mild|moderate|marked|severe|very severe|extreme",
        "never|almost never|very rarely|rarely|seldom|occasionally|sometimes|about half the time|fairly often|often"
        "|frequently|very often|very frequently|usually|most of the time|almost always|always|all the time",
        "never|yearly|less than monthly|monthly|weekly|daily",
        "not at all|several days|more than half the days|nearly every day",
        "none of the time|a little of the time|some of the time|most of the time|all of the time",
        "never|former|ex|current",
        "terrible|very bad|very poor|bad|poor|below average|fair|acceptable|average|neutral|ok"
        "|above average|good|very good|excellent",
        "not at all|none at all|none|very little|a little|a little bit|slightly|some|somewhat"
        "|a moderate amount|moderately|quite a bit|very|a lot|very much|a great deal|extremely",
        "definitely not|probably not|no|might or might not|maybe|probably yes|probably|yes|definitely yes|definitely",
        "much worse|worse|somewhat worse|about the same|same|no change|somewhat better|better|much better",
        "very small|small|medium|large|very large",
        "underweight|normal|overweight|obese",
    )
]
# A Likert level is a modifier and a head word, which may be negated: "somewhat dis-satisfied".
MODIFIER_INTENSITIES = {
    **dict.fromkeys(("slightly", "a little", "mildly"), 1),
    **dict.fromkeys(("somewhat", "tend to", "fairly", "rather", "partly", "moderately", "mostly", "quite"), 2),
    "": 3,
    **dict.fromkeys(("very", "strongly", "highly"), 4),
    **dict.fromkeys(("extremely", "completely", "totally", "entirely", "definitely", "very strongly"), 5),
}
NEGATION_INTENSITIES = {"not at all": -5, "not very": -2, "not too": -2, "not so": -2, "not": -3}
POSITIVE_ANTONYMS = {
    "oppose": ("support", "favor", "favour"),
    "difficult": ("easy",),
    "negative": ("positive",),
    "false": ("true",),
    "bad": ("good",),
    "poor": ("good",),
}
MIDPOINT_PATTERN = re.compile(r"neither.*|neutral|undecided|uncertain|unsure|mixed|no opinion")
OFF_SCALE_PATTERN = re.compile(
    r"(don.?t|do not) know.*|not sure|unknown|not applicable|prefer not .*|refused|no answer"
)


def sort_states(states: Iterable[str]) -> list[str]:
    """Return `states` sorted along a scale such as low, medium, high; or else numerically, and then naturally."""
    ordered = sorted(states, key=make_natural_sort_key)
    if ranks := rank_states(tuple(ordered)):
        return sorted(ordered, key=ranks.__getitem__)
    intervals = parse_intervals(ordered)
    return [*sorted(intervals, key=intervals.__getitem__), *(state for state in ordered if state not in intervals)]


def are_states_ordinal(states: tuple[str, ...]) -> bool:
    """Return whether `states` are ordinal: fewer than three, the levels of a scale, or labels that all have digits."""
    return len(states) < 3 or bool(rank_states(states)) or all(re.search("[0-9]", state) for state in states)


def are_unsorted_intervals(states: Sequence[str]) -> bool:
    """Return whether all `states` are intervals, and neither ascend nor descend."""
    keys = list(parse_intervals(states).values())
    are_intervals = len(keys) == len(states) and any(key.lower < key.upper for key in keys)
    return are_intervals and keys not in (sorted(keys), sorted(keys, reverse=True))


def is_order_unrecoverable(states: tuple[str, ...]) -> bool:
    """Return whether the reader would infer neither the order of `states` nor its reverse from their labels."""
    return not are_states_ordinal(states) or list(states) not in (sort_states(states), sort_states(states)[::-1])


@lru_cache(maxsize=1024)
def rank_states(states: tuple[str, ...]) -> Mapping[str, float]:
    """Return each state's rank on a scale, with infinity for an off-scale answer. It is empty if no scale matches."""
    levels_by_state = {state: _normalise_level(state) for state in states}
    levels = {level for level in levels_by_state.values() if not OFF_SCALE_PATTERN.fullmatch(level)}
    ranks = len(levels) > 2 and (_rank_on_known_scale(levels) or _rank_likert_levels(levels))
    return {state: ranks.get(level, math.inf) for state, level in levels_by_state.items()} if ranks else {}


def _normalise_level(state: str) -> str:
    """Return `state` in lower case, with single spaces between its words, and without a trailing code such as (2)."""
    without_code = re.sub(r" *\(\d+\)$", "", state.casefold())
    return " ".join(re.split(r"[\s_,-]+", without_code))


def _rank_on_known_scale(levels: set[str]) -> Mapping[str, int]:
    """Return each level's index in the first of ORDINAL_SCALES that has all `levels`, or an empty mapping."""
    for scale in ORDINAL_SCALES:
        if levels <= set(scale):
            return {level: scale.index(level) for level in levels}
    return {}


def _rank_likert_levels(levels: set[str]) -> Mapping[str, int]:
    """Return each level's signed intensity, or an empty mapping unless all share one head word or its antonym."""
    parsed_levels = {level: _parse_likert_level(level) for level in levels if not MIDPOINT_PATTERN.fullmatch(level)}
    head_words = {word for _, word in parsed_levels.values()}
    positive_word = min(head_words, key=lambda word: (word in POSITIVE_ANTONYMS, len(word)), default="")
    negated_words = {prefix + positive_word for prefix in ("dis", "un", "in", "im")}
    if any(
        word not in (positive_word, *negated_words) and positive_word not in POSITIVE_ANTONYMS.get(word, ())
        for word in head_words
    ):
        return {}
    ranks = {
        level: intensity if word == positive_word else -intensity for level, (intensity, word) in parsed_levels.items()
    }
    return dict.fromkeys(levels, 0) | ranks


def _parse_likert_level(level: str) -> tuple[int, str]:
    """Return the intensity of the longest modifier at either end of `level`, and the head word that remains."""
    intensities = NEGATION_INTENSITIES | MODIFIER_INTENSITIES
    for modifier, intensity in sorted(intensities.items(), key=lambda item: -len(item[0])):
        if level.startswith(f"{modifier} ") or level.endswith(f" {modifier}"):
            return intensity, level.removeprefix(f"{modifier} ").removesuffix(f" {modifier}")
    return MODIFIER_INTENSITIES[""], level
