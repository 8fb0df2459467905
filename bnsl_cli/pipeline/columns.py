"""Finding the column that an option names."""

from bnsl_cli.errors import BnslError
from bnsl_cli.hints import Message
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.reading.schema import ColumnSchema
from bnsl_cli.reading.settings import build_column_hint
from bnsl_cli.reading.tables.table import EncodedTable


def find_variable(table: EncodedTable, name: str, role: str) -> int:
    """Return the index in `table.data` of the column `name`, or raise a BnslError that calls it `role`."""
    if name in table.excluded_columns:
        hint = build_column_hint(name, "categorical")
        raise BnslError(
            Message(f"The {role} '{name}' is excluded ({table.excluded_columns[name]}). Keep it with ", hint, ".")
        )
    name_matcher = Ensemble(tuple(ColumnSchema(variable, ()) for variable in table.data.names), ())
    return name_matcher.get_variable_index(name)
