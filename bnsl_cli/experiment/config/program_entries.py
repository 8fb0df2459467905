"""Reading the config entries that name a function or a command."""

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from bnsl_cli.core.params import Params
from bnsl_cli.errors import BnslError, suggest_choice
from bnsl_cli.experiment.config.network_entries import resolve_existing_file
from bnsl_cli.experiment.config.section import ConfigNode, ConfigSection
from bnsl_cli.experiment.external.paths import make_absolute_path
from bnsl_cli.experiment.external.program import (
    SCRIPT_PATH_PATTERN,
    ExternalProgram,
    make_command_program,
    make_function_program,
)

EXTERNAL_PROGRAM_KEYS = ("command", "returns", "measurements", "files", "install")
BUILT_IN_PLACEHOLDERS = ("data", "out", "seed", "states", "knowledge", "interventions", "cpu_limit", "python")
PLACEHOLDER_PATTERN = re.compile(r"\{(\w+)\}")
SHELL_OPERATORS = ("|", ">", "<", "&&")
OUTPUT_KEY_BY_RETURNS = {"probabilities": "threshold", "pag": "marks"}
"""The field of OutputSettings that applies to each value of `returns`. Elsewhere it is an ordinary parameter."""


class ProgramInterface(Params):
    """The kind of graph that a program returns, and the encoding in which it receives continuous variables."""

    returns: Literal["dag", "cpdag", "skeleton", "probabilities", "pag"] = "dag"
    measurements: Literal["raw", "binned"] = "raw"


class OutputSettings(Params):
    """How bnsl interprets a program's output. The program receives such a key only if it declares it."""

    threshold: float = Field(0.5, ge=0, allow_inf_nan=False)
    """The value that the sum of a pair's two absolute scores must exceed for the DAG to join the pair."""
    marks: Literal["causal-learn", "pcalg"] | None = None
    """The coding of a PAG's matrix, or None to detect it."""


def read_program(section: ConfigSection, config_directory: Path) -> ExternalProgram:
    """Return the function or command that `section` names. Its paths are relative to `config_directory`."""
    if "command" in section and "use" in section:
        raise section.node.make_error(
            "An entry must have either 'use' or 'command', not both. Use 'label' to name a command."
        )
    directory = make_absolute_path(config_directory, ".")
    file_items = section["files"].list_items() if "files" in section else []
    missing_items = [
        item
        for item in file_items
        if "install" in section and not make_absolute_path(directory, item.get_text()).exists()
    ]
    interface = section.select_keys(ProgramInterface.model_fields).parse_model(ProgramInterface)
    output_section = section.select_keys([OUTPUT_KEY_BY_RETURNS.get(interface.returns, "")])
    for point in output_section.expand_grid(output_section.find_list_keys()):
        point.parse_model(OutputSettings)
    if missing_items:
        reason = f"the file '{missing_items[0].get_text()}' was not found"
        return ExternalProgram("command", "", directory, missing_dependency=reason)
    extra_files = [path for item in file_items for path in _list_files(item, directory)]
    if "command" in section:
        with section["command"].locate_errors():
            program = make_command_program(_parse_command(section["command"]), directory, extra_files)
        if "label" not in section:
            raise section.node.make_error(
                "An entry with 'command' requires a 'label' for the result tables. Add 'label: mine'."
            )
    else:
        name = _parse_function_name(section["use"])
        with section["use"].locate_errors():
            program = make_function_program(name, directory, extra_files)
    return replace(program, returns=interface.returns, continuous_encoding=interface.measurements)


def _list_files(item: ConfigNode, directory: Path) -> list[Path]:
    """Return the file that `item` names or, if it names a directory, the source files below it."""
    path = make_absolute_path(directory, item.get_text())
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file() and SCRIPT_PATH_PATTERN.fullmatch(file.name))
    resolve_existing_file(item, directory)
    return [path]


def _parse_function_name(use_node: ConfigNode) -> str:
    """Return 'module:function', without repeated colons, spaces around them, or a trailing '()'."""
    name = re.sub(r"\s*:+\s*(?=[^:]*$)", ":", use_node.get_text()).removesuffix("()")
    if not re.fullmatch(r".+:\w+(\.\w+)*", name):
        raise use_node.make_error(
            f"'use' cannot be '{name}'. Name a function as 'file.py:function' or 'package.module:function'."
        )
    return name


def _parse_command(command_node: ConfigNode) -> list[str]:
    """Return the argument list of a command that is given as a string or as a list."""
    if isinstance(command_node.value, str):
        try:
            arguments = _split_command_line(command_node.get_text())
        except ValueError as error:
            raise BnslError(f"'command' cannot be split into arguments ({error}). Write it as a list.") from None
    else:
        arguments = [_parse_argument(item) for item in command_node.list_items()]
    for argument in arguments:
        if argument in SHELL_OPERATORS:
            raise BnslError(f"Commands run without a shell, so '{argument}' is not interpreted. Use a shell script.")
    if not any("{out}" in argument for argument in arguments):
        raise BnslError('The command needs "{out}" among its arguments: the from,to CSV that it must write.')
    return arguments


def _split_command_line(command_line: str) -> list[str]:
    """Split `command_line` as a POSIX shell does, except that a backslash is not an escape character on Windows."""
    lexer = shlex.shlex(command_line, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    lexer.escape = "" if os.sep == "\\" else "\\"
    return list(lexer)


def _parse_argument(item: ConfigNode) -> str:
    """Return one `item` of a command's argument list as a string."""
    # YAML parses an unquoted {data} as a mapping with one key and no value.
    if isinstance(item.value, dict) and list(item.value.values()) == [None]:
        return f"{{{next(iter(item.value))}}}"
    if not isinstance(item.value, str):
        raise item.make_error(f"Each argument of 'command' must be a string, but got {item.value!r}. Quote it.")
    return item.value


def validate_placeholders(
    program: ExternalProgram, section: ConfigSection, has_knowledge: bool, has_interventions: bool
) -> None:
    """Raise BnslError unless the command's placeholders match the parameters in `section` and the required inputs."""
    parameters = section.drop_keys(EXTERNAL_PROGRAM_KEYS).settings
    used_names = {name for argument in program.command for name in PLACEHOLDER_PATTERN.findall(argument)}
    valid_names = (*BUILT_IN_PLACEHOLDERS, *parameters)
    for argument in program.command:
        # Braces inside a longer argument may be code, as in `Rscript -e`.
        match = re.fullmatch(r"(?:[-\w]+=)?\{(\w+)\}", argument)
        if match and match[1] not in valid_names:
            raise BnslError(f"{{{match[1]}}} is not a placeholder. {suggest_choice(match[1], valid_names)}")
    for key, setting in parameters.items():
        if key in BUILT_IN_PLACEHOLDERS:
            raise setting.make_error(f"{{{key}}} is a built-in placeholder. Choose another name for this setting.")
        if key not in used_names and key != OUTPUT_KEY_BY_RETURNS.get(program.returns):
            raise setting.make_error(f"The command does not use '{key}'. Add \"{{{key}}}\" to it, or remove the key.")
        for item in setting.list_items():
            item.get_text()  # raises unless the value is a string
    if has_knowledge and "knowledge" not in used_names:
        raise BnslError(
            "This command does not receive the config's 'knowledge'. "
            'Pass it "{knowledge}", a JSON file of the constraints.'
        )
    if has_interventions and "interventions" not in used_names:
        raise BnslError('This command cannot use interventions. Pass it "{interventions}", a JSON file of their rows.')
