"""Detecting a file's encoding, and decoding it."""

import codecs
import io
import re
from itertools import filterfalse, islice
from pathlib import Path

from bnsl_cli.errors import BnslError
from bnsl_cli.files.compression import InputFile, read_file

CANDIDATE_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1254", "cp1251", "koi8-r", "cp1253", "cp932", "euc_jis_2004", "gb18030", "cp949"),
)
# Matches any non-ASCII byte except language-independent symbols, such as € £ ° ½ µ, dashes and curly quotes.
NON_ASCII_LETTER_PATTERN = re.compile(rb"[^\0-\x80\x85\x91-\x97\xa0\xa3\xb0-\xb2\xb5\xbc-\xbe]")
MAX_SAMPLED_LINES = 10_000


def read_text(path: Path) -> str:
    """Return the text of the file at `path`, decompressed and decoded with its detected encoding."""
    return decode_file(read_file(path))[0]


def decode_file(file: InputFile, encoding: str | None = None) -> tuple[str, str]:
    """Return the text of `file` and its encoding, which is `encoding` or else the likeliest of CANDIDATE_ENCODINGS."""
    from chardet import detect

    sample = _extract_detection_sample(file.content)
    encoding = (
        encoding or detect(sample, include_encodings=CANDIDATE_ENCODINGS, empty_input_encoding="cp1252")["encoding"]
    )
    if encoding is None:
        raise BnslError("is not a text file, or contains control characters. Save it as UTF-8 text.", file.path)
    try:
        return file.content.decode(encoding).removeprefix("\ufeff"), codecs.lookup(encoding).name
    except (UnicodeError, LookupError):
        raise BnslError(f"cannot be read as {encoding}. Save it as UTF-8 text.", file.path) from None


def _extract_detection_sample(content: bytes) -> bytes:
    """Return the distinct words in the lines of `content` that have non-ASCII letters.

    Digits and duplicates are omitted, since they would dominate the detector's byte statistics.
    """
    if b"\0" in content:  # UTF-16 cannot be split at single bytes
        return content
    if content.isascii():
        return b""
    non_ascii_lines = filterfalse(bytes.isascii, io.BytesIO(content))
    lines = islice(filter(NON_ASCII_LETTER_PATTERN.search, non_ascii_lines), MAX_SAMPLED_LINES)
    cells = dict.fromkeys(re.split(rb"[\t\r\n,;]", b"".join(lines)))
    return b",".join(cell for cell in cells if cell.isalpha() or NON_ASCII_LETTER_PATTERN.search(cell))
