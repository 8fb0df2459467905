"""Loading a function or a plug-in, and calling it in the process of one run."""

import inspect
import json
import random
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from bnsl_cli.errors import BnslError, suggest_choice
from bnsl_cli.experiment.external.arc_scores import convert_to_arc_scores
from bnsl_cli.experiment.external.graphs import convert_to_graph, is_arc
from bnsl_cli.experiment.external.messages import OVERHEAD_FILE_NAME, RESULT_FILE_NAME, CallRequest, FunctionSignature
from bnsl_cli.experiment.external.pags import convert_to_pag
from bnsl_cli.experiment.external.paths import make_absolute_path
from bnsl_cli.experiment.external.program import ExternalProgram
from bnsl_cli.experiment.external.system import get_children_cpu_seconds
from bnsl_cli.experiment.external.tables import is_triple
from bnsl_cli.graph.pag_marks import list_pag_edges
from bnsl_cli.jit import CompilerTimer, start_cpu_timer


class LoadedProgram:
    """An imported module or plug-in. Each call writes its result to `scratch_directory`."""

    def __init__(self, program: ExternalProgram, scratch_directory: Path) -> None:
        self._program = program
        self._scratch_directory = scratch_directory
        if program.kind == "function":
            import_module("bnsl_cli.reading.formats.frames")
            self._module = import_program(program)
            return
        from bnsl_cli.registry import find_algorithm
        from bnsl_cli.search.driver import warm_up_kernels

        # Load the common kernels before any run's timer starts.
        hill_climbing = find_algorithm("hc")
        warm_up_kernels(hill_climbing, hill_climbing.params())
        self._algorithm = find_algorithm(program.name)

    def get_signature(self, function_name: str) -> FunctionSignature | str:
        """Return the signature of the module's `function_name`, or an error message if it cannot be called."""
        try:
            return _inspect_signature(find_function(self._module, function_name))
        except BnslError as error:
            return str(error)

    def run_request(self, request: CallRequest) -> None:
        """Seed the global random generators with the request's seed, and call the function or plug-in."""
        random.seed(request.seed)
        np.random.seed(request.seed)
        if self._program.kind == "function":
            function = find_function(self._module, request.function_name)
            _call_function(function, self._scratch_directory, request)
        else:
            _call_plug_in(self._algorithm, self._scratch_directory, request)


def find_function(module: ModuleType, name: str) -> Callable[..., Any]:
    """Return the callable with the dotted `name` in `module`. Raise BnslError if there is none."""
    attribute: Any = module
    for part in name.split("."):
        if not hasattr(attribute, part):
            function_names = [key for key, value in vars(attribute).items() if inspect.isfunction(value)]
            raise BnslError(f"There is no function '{part}'. {suggest_choice(part, function_names)}")
        attribute = getattr(attribute, part)
    if not callable(attribute):
        raise BnslError(f"'{name}' is not a function.")
    return attribute


def import_program(program: ExternalProgram) -> ModuleType:
    """Import the module that contains the function `program`, after adding its directory to sys.path."""
    module_name = program.name.rpartition(":")[0]
    # Cached bytecode is validated by file size and mtime in seconds, so it can be stale after a quick edit.
    sys.dont_write_bytecode = True
    if not module_name.endswith(".py"):
        sys.path.insert(0, str(program.directory))
        return import_module(module_name)
    path = make_absolute_path(program.directory, module_name)
    sys.path.insert(0, str(path.parent))
    spec = spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)
    spec.loader.exec_module(module)
    return module


def _inspect_signature(function: Callable[..., Any]) -> FunctionSignature:
    """Return the keyword parameters of `function`. Raise BnslError if it takes no positional argument."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a compiled function may have no signature
        return FunctionSignature([], [], accepts_any_keyword=True)
    if not parameters or parameters[0].kind > inspect.Parameter.VAR_POSITIONAL:
        raise BnslError("The function must take the data, a DataFrame, as its first argument.")
    keyword_kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    keyword_parameters = [parameter for parameter in parameters[1:] if parameter.kind in keyword_kinds]
    return FunctionSignature(
        parameter_names=[parameter.name for parameter in keyword_parameters],
        required_names=[parameter.name for parameter in keyword_parameters if parameter.default is parameter.empty],
        accepts_any_keyword=parameters[-1].kind == inspect.Parameter.VAR_KEYWORD,
    )


def _start_run_timer(scratch_directory: Path) -> Callable[[], float]:
    """Return a function that reads the CPU seconds of this process and its finished children, minus compilation.

    The startup and compilation time is written to OVERHEAD_FILE_NAME, for the worker that enforces the CPU limit.
    """
    startup_seconds = time.process_time() + get_children_cpu_seconds()

    def write_overhead(compile_seconds: float) -> None:
        (scratch_directory / OVERHEAD_FILE_NAME).write_text(str(startup_seconds + compile_seconds))

    compiler_timer = CompilerTimer(time.process_time, write_overhead)
    write_overhead(0)
    read_timer = start_cpu_timer(lambda: time.process_time() + get_children_cpu_seconds() - compiler_timer.seconds)
    return lambda: max(0.0, read_timer())


def _call_function(function: Callable[..., Any], scratch_directory: Path, request: CallRequest) -> None:
    """Call `function` on the request's data, and write each graph that it returns or yields to the result file."""
    from bnsl_cli.reading.formats.frames import to_frame

    frame = to_frame(request.data)
    read_timer = _start_run_timer(scratch_directory)

    def write_graph(value: Any) -> None:
        cpu_seconds = read_timer()
        has_details = isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], dict)
        graph, details = value if has_details else (value, {})
        _write_result(scratch_directory, **_encode_output(graph, request), cpu_seconds=cpu_seconds, details=details)

    return_value = function(frame, **request.arguments)
    if not isinstance(return_value, Iterator):
        write_graph(return_value)
        return
    # A generator yields either the arcs of one graph, or a sequence of graphs, each the best so far.
    arcs = []
    has_yielded_graph = False
    for item in return_value:
        if is_triple(item) if request.returns in ("probabilities", "pag") else is_arc(item):
            arcs.append(item)
        else:
            has_yielded_graph = True
            write_graph(item)
    if arcs or not has_yielded_graph:
        write_graph(arcs)
    else:
        last_result = json.loads((scratch_directory / RESULT_FILE_NAME).read_text())
        _write_result(scratch_directory, **last_result | {"cpu_seconds": read_timer()})


def _encode_output(value: Any, request: CallRequest) -> dict[str, Any]:
    """Return the field of the result file for a function's return `value`, according to `request.returns`."""
    names = request.data.names
    if request.returns == "probabilities":
        return {"arc_scores": convert_to_arc_scores(value, names)}
    if request.returns == "pag":
        return {"pag": list_pag_edges(convert_to_pag(value, names, request.mark_coding), names)}
    return {"arcs": convert_to_graph(value, names, request.returns == "skeleton").pairs()}


def _call_plug_in(algorithm: Any, scratch_directory: Path, request: CallRequest) -> None:
    """Run the search of the plug-in `algorithm` on the request's data, and write the result file."""
    from bnsl_cli.core.knowledge import Knowledge
    from bnsl_cli.search.driver import run_structure_search

    params = algorithm.validate_params(request.arguments["params"])
    data = request.data if params.uses_continuous_values else replace(request.data, continuous_values={})
    knowledge = request.arguments["knowledge"] or Knowledge()
    read_timer = _start_run_timer(scratch_directory)
    result = run_structure_search(data, algorithm, params, knowledge, request.seed, request.arguments["cpu_limit"])
    fields = {name: getattr(result, name) for name in ("status", "trace", "details", "warnings", "costs")}
    fields["cpu_seconds"] = read_timer()
    fields["arc_scores"] = result.reorder_variables(data.names).arc_probabilities
    _write_result(scratch_directory, arcs=result.graph.pairs(), **fields)


def _write_result(scratch_directory: Path, **fields: Any) -> None:
    """Replace the result file atomically with `fields` as JSON. Arrays become lists, and other objects strings."""
    text = json.dumps(fields, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
    temporary_path = scratch_directory / f"{RESULT_FILE_NAME}.tmp"
    temporary_path.write_text(text)
    temporary_path.replace(scratch_directory / RESULT_FILE_NAME)
