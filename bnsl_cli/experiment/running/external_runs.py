"""Running an external program on one dataset, and validating its result."""

import json
import re
import sys
from typing import Any

import numpy as np

from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.core.result import Result
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.errors import BnslError, suggest_choice
from bnsl_cli.experiment.config.methods import MethodSpec
from bnsl_cli.experiment.config.program_entries import OUTPUT_KEY_BY_RETURNS, PLACEHOLDER_PATTERN, OutputSettings
from bnsl_cli.experiment.external.messages import RESULT_FILE_NAME, CallRequest, FunctionSignature
from bnsl_cli.experiment.external.supervisor import CPU_LIMIT_REASON, ExecutionReport, HostSupervisor, find_error_line
from bnsl_cli.experiment.running.external_outputs import ProgramOutput, build_result, decode_output, read_output

ARCS_FILE_NAME = "arcs.csv"
DETAILS_LINE_PATTERN = re.compile(r"^details\.(\w+): *(-?\d+\.?\d*(?:[eE][-+]?\d\d?)?)\s*$", re.M)
INJECTED_PARAMETERS = ("seed", "cpu_limit", "knowledge", "interventions")
"""The arguments that bnsl passes to a function if it has a parameter of that name."""


class ExternalRunError(Exception):
    """The failure of one run of an external program, with its CPU time and output."""

    def __init__(self, reason: str, cpu_seconds: float | None = None, output: str = "") -> None:
        super().__init__(reason)
        self.cpu_seconds = cpu_seconds
        self.output = output


def validate_signature(
    signature: FunctionSignature, method: MethodSpec, knowledge: Knowledge | None, has_interventions: bool
) -> None:
    """Raise BnslError unless `signature` accepts the arguments of `method`, and any knowledge and interventions."""
    names = signature.parameter_names
    for key in _select_arguments(method, names):
        if key not in names and not signature.accepts_any_keyword:
            raise BnslError(f"The function has no parameter '{key}'. {suggest_choice(key, names)}")
    for key in signature.required_names:
        if key not in method.arguments and key not in INJECTED_PARAMETERS:
            raise BnslError(f"The function needs '{key}'. Add '{key}: VALUE' to its entry.")
    if knowledge and "knowledge" not in names:
        raise BnslError(
            "The function does not receive the config's 'knowledge', or that of a dynamic network. "
            "Add a parameter named 'knowledge'."
        )
    if has_interventions and "interventions" not in names:
        raise BnslError("The function cannot use interventions. Add a parameter named 'interventions'.")


def _get_output_key(method: MethodSpec) -> str | None:
    """Return the field of OutputSettings that applies to the program of `method`, or None if there is none."""
    return OUTPUT_KEY_BY_RETURNS.get(method.program.returns) if method.program else None


def _select_arguments(method: MethodSpec, parameter_names: list[str]) -> dict[str, Any]:
    """Return the arguments of `method`, without its output setting unless that is in `parameter_names`."""
    output_key = _get_output_key(method)
    return {key: value for key, value in method.arguments.items() if key != output_key or key in parameter_names}


def run_external_program(
    host: HostSupervisor, method: MethodSpec, data: Dataset, knowledge: Knowledge | None, seed: int
) -> tuple[Result, str]:
    """Run the program of `method` on `data`, and return its unscored result and its output.

    Raise ExternalRunError if it fails, or if its graph is cyclic or violates `knowledge`.
    """
    program = method.program
    assert program
    limits = method.limits
    cpu_limit = limits.cpu_limit
    constraints = knowledge.to_external_dict(data.names) if knowledge else None
    returns = "skeleton" if method.returns_skeleton else program.returns
    settings = OutputSettings(**{key: value for key, value in method.params.items() if key == _get_output_key(method)})
    request: Any
    if method.kind == "command":
        request = _prepare_command(host, method, data, constraints, seed)
    elif method.kind == "plug-in":
        request = CallRequest(data, seed, {"params": method.arguments, "knowledge": knowledge, "cpu_limit": cpu_limit})
        # A plug-in is expected to stop itself at cpu_limit. It is killed only after a grace period.
        hard_cpu_limit = cpu_limit and 1.2 * cpu_limit + 1
        limits = limits.model_copy(update={"cpu_limit": hard_cpu_limit})
    else:
        parameter_names = host.get_signature(program.function_name).parameter_names
        values = (seed, cpu_limit, constraints, _list_intervened_rows(data) or None)
        injected = {
            key: value for key, value in zip(INJECTED_PARAMETERS, values, strict=True) if key in parameter_names
        }
        if "groups" in parameter_names and data.design and data.design.groups is not None:
            injected["groups"] = data.design.groups.tolist()
        arguments = injected | _select_arguments(method, parameter_names)
        request = CallRequest(data, seed, arguments, program.function_name, returns, settings.marks)

    report = host.run_request(request, limits)
    try:
        output, fields = _read_result(host, report, data, cpu_limit, returns, settings.marks)
        result = build_result(output, fields, data.names, returns, knowledge, settings.threshold)
    except BnslError as error:
        raise ExternalRunError(str(error), report.cpu_seconds + report.orphan_cpu_seconds, report.output) from None
    return result, report.output


def _list_intervened_rows(data: Dataset) -> dict[str, list[int]]:
    return {name: np.flatnonzero(mask).tolist() for name, mask in data.intervened.items()}


def _prepare_command(host: HostSupervisor, method: MethodSpec, data: Dataset, constraints: Any, seed: int) -> list[str]:
    """Write the command's input files to the scratch directory, and return it with its placeholders substituted."""
    from bnsl_cli.export.dataset_csv import write_dataset

    file_names = {"data": "data.csv", "out": ARCS_FILE_NAME}
    file_names |= {key: f"{key}.json" for key in ("states", "knowledge", "interventions")}
    paths = {key: host.scratch_directory / name for key, name in file_names.items()}
    paths["out"].unlink(missing_ok=True)
    with paths["data"].open("wb") as file:
        write_dataset(data, file, escape_formulas=False)
    categorical_states = {
        name: states for name, states in zip(data.names, data.states, strict=True) if name not in data.continuous_values
    }
    paths["states"].write_text(json.dumps(categorical_states))
    paths["interventions"].write_text(json.dumps(_list_intervened_rows(data)))
    paths["knowledge"].write_text(json.dumps(constraints or Knowledge().to_external_dict(())))
    cpu_limit = method.limits.cpu_limit
    values = {**paths, **method.arguments, "seed": seed, "python": sys.executable}
    values["cpu_limit"] = f"{cpu_limit:g}" if cpu_limit else "inf"
    return [
        PLACEHOLDER_PATTERN.sub(lambda match: str(values.get(match[1], match[0])), argument)
        for argument in host.program.command
    ]


def _read_result(
    host: HostSupervisor,
    report: ExecutionReport,
    data: Dataset,
    cpu_limit: float | None,
    returns: str,
    mark_coding: str | None,
) -> tuple[ProgramOutput, dict[str, Any]]:
    """Return the output that the run wrote to the scratch directory, and the other fields of its `Result`.

    Raise BnslError if the run failed or wrote no output.
    """
    is_command = host.program.kind == "command"
    path = host.scratch_directory / (ARCS_FILE_NAME if is_command else RESULT_FILE_NAME)
    reason = report.failure_reason
    if reason == CPU_LIMIT_REASON and not path.exists():
        raise BnslError(f"The program was stopped at its cpu_limit of {cpu_limit:g} s before it produced a graph.")
    if reason and reason != CPU_LIMIT_REASON:
        error_line = find_error_line(report.output)
        is_python_exception = not is_command and reason == "exited with status 1"
        if is_python_exception and error_line:
            raise BnslError(error_line)
        raise BnslError(f"The program {reason}." + (f" Last line of output: {error_line}" if error_line else ""))
    if not path.exists():
        raise BnslError("The program exited without " + ("writing {out}." if is_command else "returning a graph."))

    fields = {} if is_command else json.loads(path.read_text())
    output = read_output(path, data.names, returns, mark_coding) if is_command else decode_output(fields, data.names)
    cpu_seconds = report.cpu_seconds if is_command or reason else fields["cpu_seconds"]
    cpu_seconds += report.orphan_cpu_seconds
    timed_out = reason or fields.get("status") == "capped" or (cpu_limit and cpu_seconds > cpu_limit)
    optional_fields = {key: fields[key] for key in ("trace", "details", "warnings") if key in fields}
    if is_command:
        optional_fields["details"] = {name: float(value) for name, value in DETAILS_LINE_PATTERN.findall(report.output)}
    costs = fields.get("costs", {})
    if report.peak_memory_bytes:
        costs["peak_memory_mb"] = round(report.peak_memory_bytes / 1e6, 1)
    status = "capped" if timed_out else "ok"
    return output, {"status": status, "cpu_seconds": cpu_seconds, "costs": costs, **optional_fields}
