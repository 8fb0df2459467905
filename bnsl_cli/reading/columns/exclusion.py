"""Distinguishing continuous columns, identifiers, dates and free text from categorical columns."""

import re

import numpy as np

from bnsl_cli.data.dataset import MAX_STATES
from bnsl_cli.reading.columns.values import DistinctValues

MAX_NUMERIC_CATEGORIES = 10
"""A numeric column with more distinct values than this is continuous."""
MIN_IDENTIFIER_ROWS = 6
IDENTIFIER_WORDS = frozenset(("id", "uuid", "guid", "mrn", "identifier", "unnamed", "zip", "postcode"))
IDENTIFIER_NAME_PATTERN = re.compile(r".*id|idn[or]|pidp|seqn|subject|participant|respondent|patient|rownames|zipcode")
NON_IDENTIFIER_NAME_PATTERN = re.compile(
    r".*(aid|oid|uid|acid|lipid|valid|solid|rapid|humid|vid|grid|hybrid|morbid)|bid|kid|mid"
)
SERIAL_NAME_PATTERN = re.compile(r".*(\bno|\bnr|nbr|num|number|key|index|phone|serial|\bref|reference|ticket|sampleno)")
MIN_SERIAL_NUMBER_ROWS = 20
CONTINUOUS_NAME_WORDS = frozenset(("age", "year", "years", "height", "weight", "dose", "score"))
MIN_EXPECTED_TIES = 10
"""Numbers without ties are identifiers if a continuous variable of the same density would have this many ties."""
# Digits with capital letters before or among them, as in ZX 131279, V57 or 4A12.
REFERENCE_CODE_PATTERN = re.compile(r"[A-Z][A-Za-z./]*[^a-z]*[0-9][^a-z]*|[0-9]+-?[A-Z]+[0-9][^a-z]*")
MIN_REFERENCE_CODES = 3
DATE_PATTERN = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?(\b|T)|\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]\d{2,4}\b|\d\d?:\d\d")


def is_identifier_name(name: str) -> bool:
    """Return whether the column `name` denotes an identifier, as 'PatientID' does and 'uric acid' does not."""
    letters = "".join(split_name(name))
    return bool(IDENTIFIER_NAME_PATTERN.fullmatch(letters) and not NON_IDENTIFIER_NAME_PATTERN.fullmatch(letters))


def split_name(name: str) -> list[str]:
    """Return the lower-case words of `name`, split at non-letters and at camel-case boundaries. It is never empty."""
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()) or [""]


def is_continuous_column(values: DistinctValues, numbers: np.ndarray) -> bool:
    """Return whether a column is continuous. `numbers` holds the number in each of `values.texts`, or NaN."""
    is_numeric = ~np.isnan(numbers)
    if 2 * is_numeric.sum() <= len(is_numeric):
        return False
    non_numeric_texts = (values.texts[index] for index in np.flatnonzero(~is_numeric).tolist())
    if sum(bool(REFERENCE_CODE_PATTERN.fullmatch(text)) for text in non_numeric_texts) >= MIN_REFERENCE_CODES:
        return False
    distinct_numbers, inverse_indices = np.unique(numbers[is_numeric], return_inverse=True)
    distinct_count = len(distinct_numbers)
    are_integers = (distinct_numbers == np.floor(distinct_numbers)).all()
    is_zero_padded = are_integers and any(re.match("0[0-9]", text) for text in values.texts)
    if is_zero_padded or (are_integers and split_name(values.raw.name)[-1] == "code"):
        return False
    # Category codes recur and are nearly consecutive. A few continuous values, even in a zero-inflated column, are not.
    singleton_count = int((np.bincount(inverse_indices, values.counts[is_numeric]) == 1).sum())
    is_dispersed = not are_integers or np.ptp(distinct_numbers) > 2 * distinct_count
    has_many_singletons = singleton_count >= max(3, distinct_count / 2)
    return distinct_count > MAX_NUMERIC_CATEGORIES or bool(is_dispersed and is_numeric.all() and has_many_singletons)


def _is_serial_number(values: DistinctValues, numbers: np.ndarray, name_words: list[str]) -> bool:
    """Return whether the integers in `numbers` only identify the rows."""
    row_count = int(values.counts.sum())
    sorted_numbers = np.sort(numbers)
    tie_count = row_count - len(numbers)
    # A continuous variable with values this dense would have many ties.
    window = min(len(sorted_numbers) - 1, 10)
    densities = window / np.maximum(sorted_numbers[window:] - sorted_numbers[:-window], window)
    expected_tie_count = densities.mean() * row_count / 2
    if expected_tie_count >= MIN_EXPECTED_TIES * max(1, 2 * tie_count):
        return True
    if tie_count:
        return False
    minimum, maximum = sorted_numbers[[0, -1]]
    is_consecutive = np.ptp(numbers) == row_count - 1
    is_row_number = is_consecutive and (minimum <= 1 or (minimum > 100 and (numbers == sorted_numbers).all()))
    is_long_code = minimum >= 10**9 and len(f"{minimum:.0f}") == len(f"{maximum:.0f}") and np.ptp(numbers % 10) > 0
    has_serial_name = row_count >= MIN_SERIAL_NUMBER_ROWS and SERIAL_NAME_PATTERN.fullmatch(" ".join(name_words))
    return bool(is_row_number or is_long_code or has_serial_name)


def find_exclusion_reason(values: DistinctValues, numbers: np.ndarray) -> str:
    """Return the reason to exclude a column of identifiers, dates or free text, or '' for any other column.

    `numbers` holds the number in each of `values.texts`, or NaN.
    """
    texts = values.texts
    distinct_count = len(texts)
    row_count = int(values.counts.sum())
    if distinct_count <= MAX_NUMERIC_CATEGORIES and not MIN_IDENTIFIER_ROWS <= distinct_count == row_count:
        return ""
    count_summary = f"{distinct_count:,} distinct values in {row_count:,} cells"
    name_words = split_name(values.raw.name)
    are_integers = bool((numbers == np.floor(numbers)).all())
    may_be_identifier = not CONTINUOUS_NAME_WORDS.intersection(name_words) or name_words[-1] in IDENTIFIER_WORDS
    has_identifier_name = {name_words[0], name_words[-1]} & IDENTIFIER_WORDS or is_identifier_name(values.raw.name)
    has_digits = 2 * sum(any(map(str.isdigit, text)) for text in texts[:20]) > len(texts[:20])
    if may_be_identifier and has_identifier_name and has_digits and not (numbers > np.floor(numbers)).any():
        return f"identifier: {count_summary}"
    may_be_serial_number = may_be_identifier and are_integers and np.isfinite(numbers).all()
    if may_be_serial_number and _is_serial_number(values, numbers, name_words):
        return f"identifier: {count_summary}"
    # A spreadsheet's serial date counts days from 1900, and a Unix timestamp counts seconds from 1970.
    if {"date", "datetime", "timestamp"} & set(name_words) and (numbers > 10_000).all():
        return f"dates or times: {count_summary}"
    if is_continuous_column(values, numbers):
        return ""
    sample = texts[:: distinct_count // 200 + 1]
    if 2 * sum(bool(DATE_PATTERN.match(text)) for text in sample) > len(sample):
        return f"dates or times: {count_summary}"
    is_free_text = sum(text.count(" ") for text in sample) >= 2 * len(sample)
    is_mostly_unique = 2 * len(set(map(str.casefold, texts))) > row_count
    if is_mostly_unique or (is_free_text and distinct_count > MAX_STATES):
        return f"{'free text' if is_free_text else 'identifier'}: {count_summary}"
    return ""
