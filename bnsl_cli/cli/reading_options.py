"""The options for reading a table file, which several commands share."""

from typing import Annotated, Any

import typer


def define_reading_option(help_text: str, metavar: str, *names: str, **keywords: Any) -> Any:
    """Return a Typer option that --help lists under "Reading the table"."""
    return typer.Option(*names, help=help_text, metavar=metavar, rich_help_panel="Reading the table", **keywords)


def collect_table_settings(**options: Any) -> dict[str, Any]:
    """Return the `table` argument of the API for these `options`, without those that were not given."""
    return {key: value for key, value in options.items() if value is not None}


Separator = Annotated[str | None, define_reading_option("A character, or tab or space.", "SEP")]
Decimal = Annotated[str | None, define_reading_option("The decimal mark.", ".|,")]
Encoding = Annotated[str | None, define_reading_option("Such as cp1250.", "NAME")]
Sheet = Annotated[str | None, define_reading_option("The sheet of a workbook.", "NAME")]
HeaderRow = Annotated[int | None, define_reading_option("The row of column names; 0 for none.", "N")]
DataRow = Annotated[int | None, define_reading_option("The first row of data.", "N")]
Missing = Annotated[
    list[str] | None,
    define_reading_option(
        "Texts of a missing cell, besides the empty one.", "A,B", show_default="NA,N/A,NaN,NULL,?,*,. and the like"
    ),
]
Columns = Annotated[
    list[str] | None,
    define_reading_option(
        "For one column: categorical, measured, binned, verbatim, ignore, merge-case, keep-case, keep-codes, "
        "missing:77,88, order:low,mid,high, quantile:4, width:5 or cuts:18.5,25,30.",
        "NAME=HOW",
        "--column",
    ),
]
Weights = Annotated[str | None, define_reading_option("The column that counts each row's cases, or none.", "COLUMN")]
Repeats = Annotated[
    str | None,
    define_reading_option("Rows that repeat earlier ones.", "keep|drop", show_default="drop those beyond chance"),
]
Time = Annotated[
    str | None,
    define_reading_option("The time of each row, or none.", "COLUMN", show_default="a date with serial dependence"),
]
Lags = Annotated[
    int | None, define_reading_option("How many earlier steps a row may depend on.", "K", show_default="from the data")
]
Group = Annotated[
    str | None,
    define_reading_option(
        "Each row's patient, site or series, or none.", "COLUMN", show_default="an identifier with similar rows"
    ),
]
SamplingWeights = Annotated[str | None, define_reading_option("The column of a survey's weights.", "COLUMN")]
