"""Running jobs in a worker process, and encoding their journal records."""

import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from time import perf_counter

from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.core.params import BootstrapParams
from bnsl_cli.core.result import Result
from bnsl_cli.errors import BnslError
from bnsl_cli.evaluation.metrics import compute_parent_limit_curves
from bnsl_cli.experiment.config.condition_plans import ConditionPlan
from bnsl_cli.experiment.config.controls import make_control_graph
from bnsl_cli.experiment.config.methods import MethodSpec
from bnsl_cli.experiment.config.plan import ExperimentPlan
from bnsl_cli.experiment.environment import ResourceLimits, is_disk_full
from bnsl_cli.experiment.external.program import ExternalProgram
from bnsl_cli.experiment.external.supervisor import HostSupervisor
from bnsl_cli.experiment.running.custom_metrics import CustomMetricEvaluator
from bnsl_cli.experiment.running.dataset_context import DatasetContext
from bnsl_cli.experiment.running.external_runs import ExternalRunError, run_external_program, validate_signature
from bnsl_cli.experiment.running.jobs import ExperimentJob, JobResult, encode_failure
from bnsl_cli.experiment.running.memory import measure_peak_memory
from bnsl_cli.experiment.store.journal import encode_record
from bnsl_cli.hints import format_config_key, format_message
from bnsl_cli.jit import start_cpu_timer
from bnsl_cli.notices import compile_callbacks
from bnsl_cli.registry import find_algorithm
from bnsl_cli.search.driver import run_structure_search

MAX_WARM_UP_ROWS = 100
WARM_UP_CPU_SECONDS = 0.002


class ExperimentWorker(threading.local):
    """Runs the jobs of one plan. Each thread has a separate cached dataset and separate host processes."""

    def __init__(self, plan: ExperimentPlan) -> None:
        self._plan = plan
        self._last_context: DatasetContext | None = None
        self._hosts: dict[str, HostSupervisor] = {}
        self._warmed_up_algorithms: set[str] = set()
        self._get_metric_evaluator = cache(lambda: CustomMetricEvaluator(plan.custom_metrics))

    def warm_up_jobs(self, jobs: Sequence[ExperimentJob], on_compile: Callable[[], None] | None = None) -> None:
        """Compile the kernels and load the programs of `jobs`. Raise BnslError for one that fails on every dataset."""
        compile_callbacks[:] = [on_compile] if on_compile else []
        self._get_metric_evaluator()
        for job in jobs:
            condition_plan = self._plan.conditions[job.condition_index]
            method = condition_plan.methods[job.cell_index]
            try:
                if method.program:
                    self._load_program(method.program, method, condition_plan)
                else:
                    self._warm_up_method(method, condition_plan)
            except BnslError as error:
                problem = "cannot be loaded" if method.program else f"cannot run on {condition_plan.condition.network}"
                source_location = self._plan.label_locations[method.label]
                raise BnslError(f"{method.label} {problem}: {error}", source_location) from None
            except Exception:  # an error in the algorithm, which its runs will record
                continue

    def run_jobs(self, jobs: Sequence[ExperimentJob]) -> list[JobResult]:
        """Return the result of each of `jobs`. An exception in a run becomes a failure record."""
        return [self._run_job(job) for job in jobs]

    def _load_program(self, program: ExternalProgram, method: MethodSpec, condition_plan: ConditionPlan) -> None:
        """Start the host of `program` and, if it is a function, validate its signature against `method`."""
        host = self._get_host(program)
        if method.kind == "function":
            signature = host.get_signature(program.function_name)
            validate_signature(signature, method, condition_plan.knowledge, condition_plan.source.has_interventions)

    def _warm_up_method(self, method: MethodSpec, condition_plan: ConditionPlan) -> None:
        """Run and evaluate `method` on at most MAX_WARM_UP_ROWS rows, for at most WARM_UP_CPU_SECONDS."""
        self._warmed_up_algorithms.add(method.use)
        datasets = replace(condition_plan.datasets, row_count=min(condition_plan.condition.rows, MAX_WARM_UP_ROWS))
        context = DatasetContext(self._plan, replace(condition_plan, datasets=datasets), 1)
        limited_method = replace(method, limits=ResourceLimits(cpu_limit=WARM_UP_CPU_SECONDS))
        result, _ = self._run_method(limited_method, context)
        context.compute_metrics(result, method)

    def _run_job(self, job: ExperimentJob) -> JobResult:
        """Run `job` and return its record. Only a full disk raises an exception."""
        start_time = perf_counter()
        condition_plan = self._plan.conditions[job.condition_index]
        method = condition_plan.methods[job.cell_index]
        cell_key = condition_plan.condition.cells[job.cell_index].key
        context = self._last_context
        if not context or context.condition_plan is not condition_plan or context.dataset_number != job.dataset_number:
            context = self._last_context = DatasetContext(self._plan, condition_plan, job.dataset_number)
        if method.kind == "built-in" and method.use not in self._warmed_up_algorithms:
            # The imports and initialisation of a first call must not count towards one run's CPU time.
            with suppress(Exception):
                self._warm_up_method(method, condition_plan)
        try:
            result, output = self._run_method(method, context)
            record = _encode_result(cell_key, context, method, result, output, self._get_metric_evaluator())
        except ExternalRunError as error:
            record = encode_failure(cell_key, job.dataset_number, str(error), error.output, error.cpu_seconds)
        except BnslError as error:
            record = encode_failure(cell_key, job.dataset_number, str(error))
        except Exception as error:
            if is_disk_full(error):  # the algorithm did not cause it, so it must not be stored as a failed run
                raise
            reason = f"{type(error).__name__}: {error}"
            record = encode_failure(cell_key, job.dataset_number, reason, traceback.format_exc())
        else:
            return JobResult(record, has_failed=False, wall_seconds=perf_counter() - start_time)
        return JobResult(record, has_failed=True, wall_seconds=perf_counter() - start_time)

    def _run_method(self, method: MethodSpec, context: DatasetContext) -> tuple[Result, str]:
        """Return the result of `method` on the context's data, and its output if it is an external program."""
        data = context.data
        knowledge = context.condition_plan.knowledge
        seed = context.derive_run_seed(method)
        if method.binning == "all":
            data = replace(data, continuous_values={})
        if method.program:
            return run_external_program(self._get_host(method.program), method, data, knowledge, seed)
        if method.kind == "control":
            read_timer = start_cpu_timer()
            graph = make_control_graph(
                method.use, data.names, context.truth, seed, context.condition_plan.source.info.lagged_variables
            )
            return Result(graph, None, "ok", read_timer()), ""

        algorithm = find_algorithm(method.use)
        bootstrap_options = {}
        if "bootstrap" in method.params:
            bootstrap_options = {
                key: method.params[key] for key in BootstrapParams.model_fields if key in method.params
            }
        arguments = {key: value for key, value in method.arguments.items() if key not in bootstrap_options}
        arguments.pop("ignore_groups", None)
        if method.params.get("ignore_groups") and data.design and data.design.groups is not None:
            data = replace(data, design=None)
        params = algorithm.params.model_validate(arguments)
        run_search = partial(
            run_structure_search,
            data,
            algorithm,
            params,
            knowledge or Knowledge(),
            seed,
            method.limits.cpu_limit,
            **bootstrap_options,
        )
        if not self._plan.measures_memory:
            return run_search(), ""
        result, peak_megabytes = measure_peak_memory(run_search)
        return replace(result, costs=result.costs | {"peak_memory_mb": peak_megabytes}), ""

    def _get_host(self, program: ExternalProgram) -> HostSupervisor:
        """Return the host of `program`, and start a new one if there is no usable one."""
        host = self._hosts.get(program.host_key)
        if not host or not host.is_usable():
            host = self._hosts[program.host_key] = HostSupervisor(program)
        return host


def _encode_result(
    cell_key: str,
    context: DatasetContext,
    method: MethodSpec,
    result: Result,
    output: str,
    metric_evaluator: CustomMetricEvaluator,
) -> bytes:
    """Compute the metrics of `result`, and return its journal line. Empty optional fields are omitted."""
    graph = context.get_evaluated_graph(result, method)
    custom_metrics, metric_errors = metric_evaluator.compute_metrics(result, graph, context.truth)
    details = dict(result.details)
    if "caps" in details and context.truth:
        details["cap_curves"] = compute_parent_limit_curves(details.pop("caps"), context.data.names, context.truth)
    trace = [(round(seconds, 6), score) for seconds, score in result.trace]
    warnings = [format_message(warning, format_config_key) for warning in result.warnings]
    optional_fields = {"trace": trace, "details": details, "warnings": warnings + metric_errors, "output": output}
    return encode_record(
        cell_key,
        context.dataset_number,
        seed=context.derive_run_seed(method),
        status=result.status,
        metrics=context.compute_metrics(result, method) | custom_metrics,
        arcs=graph.pairs(),
        **{name: value for name, value in optional_fields.items() if value},
    )
