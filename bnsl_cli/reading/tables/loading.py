"""Reading a table file of any supported format."""

import re
from dataclasses import replace
from pathlib import Path

from bnsl_cli.errors import BnslError
from bnsl_cli.files.compression import InputFile, read_file
from bnsl_cli.files.text import decode_file
from bnsl_cli.files.unsupported_formats import detect_unsupported_format
from bnsl_cli.hints import Message
from bnsl_cli.networks.library import NETWORK_SUFFIXES
from bnsl_cli.notices import report_step
from bnsl_cli.reading.cells import RawRows, RawTable
from bnsl_cli.reading.formats.delimited import parse_delimited_rows
from bnsl_cli.reading.settings import TableSettings, build_table_hint, get_settings_path, merge_saved_settings
from bnsl_cli.reading.tables.body import parse_raw_table
from bnsl_cli.reading.tables.table import EncodedTable, build_table
from bnsl_cli.reading.text.spelling import clean_text

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ARROW_FORMATS = {".parquet": "Parquet", ".pq": "Parquet", ".feather": "Feather", ".ftr": "Feather", ".arrow": "Feather"}
STATISTICAL_FORMATS = {
    ".sav": "SPSS",
    ".zsav": "SPSS",
    ".por": "SPSS",
    ".dta": "Stata",
    ".sas7bdat": "SAS",
    ".xpt": "SAS",
}
TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".dat",
    ".data",
    ".arff",
    *WORKBOOK_SUFFIXES,
    *ARROW_FORMATS,
    *STATISTICAL_FORMATS,
)
ARFF_HEADER_PATTERN = re.compile(rb"(?i)(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s")


@report_step("Reading the table")
def read_table(path: Path | str, settings: TableSettings | None = None) -> EncodedTable:
    """Return the encoded table in the file at `path`. `settings` override those in its settings file."""
    path = Path(path).expanduser()
    settings = settings or TableSettings()
    notes = []
    if path.name and get_settings_path(path).is_file():
        settings = merge_saved_settings(path, settings)
        notes.append(f"Used the settings in {get_settings_path(path).name}.")
    file = read_file(path)
    raw_table = read_typed_table(file, settings) or parse_raw_table(parse_file_rows(file, settings), settings)
    applicable_keys = set()
    if file.suffix in WORKBOOK_SUFFIXES:
        applicable_keys = {"sheet", "header_row", "data_row"}
    elif raw_table.separator:
        applicable_keys = {"separator", "header_row", "data_row"}
    for key in sorted(settings.model_fields_set & {"sheet", "separator", "header_row", "data_row"} - applicable_keys):
        notes.append(Message(build_table_hint(key), " does not apply to this file format."))
    return build_table(replace(raw_table, notes=[*notes, *raw_table.notes]), settings, path.name)


def validate_separator(table: EncodedTable, path: Path) -> None:
    """Raise BnslError if `table` is one unsplit column: its name and most values share a non-alphanumeric character."""
    if table.observations is None or len(table.observations.columns) > 1:
        return
    [column] = table.observations.columns
    values = list(filter(None, map(clean_text, column.values)))
    for character in set(re.findall(r"\W", column.name)):
        if sum(character in value for value in values) > len(values) / 2:
            description = f"has one column, '{column.name[:60]}', which seems to hold several. Set "
            raise BnslError(Message(description, build_table_hint("separator"), "."), path)


def read_typed_table(file: InputFile, settings: TableSettings) -> RawTable | None:
    """Return the table in `file` if its format declares the columns, or None for a text file or a workbook."""
    if file.suffix in ARROW_FORMATS:
        from bnsl_cli.reading.formats.arrow import read_arrow_frame
        from bnsl_cli.reading.formats.frames import convert_frame

        return convert_frame(read_arrow_frame(file, ARROW_FORMATS[file.suffix]), file.path.name)
    if file.suffix in STATISTICAL_FORMATS:
        from bnsl_cli.reading.formats.statistical import read_statistical_table

        return read_statistical_table(file, STATISTICAL_FORMATS[file.suffix], settings.encoding)
    if file.suffix == ".arff" or ARFF_HEADER_PATTERN.match(file.content):
        from bnsl_cli.reading.formats.weka import parse_arff_table

        text, notes = _decode_file(file, settings)
        return replace(parse_arff_table(text, file.path), notes=notes)
    return None


def read_rows(path: Path) -> RawRows:
    """Return the rows of the text file or spreadsheet at `path`, read with the default settings."""
    return parse_file_rows(read_file(path), TableSettings())


def parse_file_rows(file: InputFile, settings: TableSettings) -> RawRows:
    """Return the rows of a delimited text file or a spreadsheet, without header detection."""
    if file.suffix in WORKBOOK_SUFFIXES:
        from bnsl_cli.reading.formats.workbook import read_workbook_rows

        return read_workbook_rows(file, settings.sheet)
    is_xml = file.suffix == ".xml" or file.content.startswith(b"<?xml")
    format_name = (
        "an XML file"
        if is_xml
        else detect_unsupported_format(file) or (file.suffix in NETWORK_SUFFIXES and "a network")
    )
    if format_name:
        message = f"is {format_name}, which bnsl does not read as a table. Save the table as CSV or xlsx."
        raise BnslError(message, file.path)
    text, notes = _decode_file(file, settings)
    return replace(parse_delimited_rows(text, file.path, settings.separator), notes=notes)


def _decode_file(file: InputFile, settings: TableSettings) -> tuple[str, list[str]]:
    """Return the text of `file`, and a note that names its encoding unless that is Unicode or the text is ASCII."""
    text, encoding = decode_file(file, settings.encoding)
    if encoding.startswith("utf") or text.isascii():
        return text, []
    name = re.sub(r"^cp(125\d)$", r"cp\1 (Windows-\1)", encoding)
    hint = build_table_hint("encoding")
    return text, [
        Message(
            f"Read the text as {name}. If characters are decoded incorrectly, specify the encoding with ", hint, "."
        )
    ]
