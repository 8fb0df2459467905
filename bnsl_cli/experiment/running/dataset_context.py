"""One dataset of an experiment: its data and true graph, and the seeds and metrics of the runs on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bnsl_cli.core.result import Result
from bnsl_cli.data.dataset import Dataset
from bnsl_cli.evaluation.endpoints import compute_endpoint_metrics
from bnsl_cli.evaluation.likelihood import compute_held_out_log_likelihood
from bnsl_cli.evaluation.metrics import graph_metrics
from bnsl_cli.evaluation.ranking import compute_ranking_metrics, convert_arcs_to_scores
from bnsl_cli.experiment.config.condition_plans import ConditionPlan
from bnsl_cli.experiment.config.methods import MethodSpec
from bnsl_cli.experiment.config.plan import ExperimentPlan
from bnsl_cli.experiment.store.identity import derive_seed
from bnsl_cli.graph.ancestral import build_ancestral_graph
from bnsl_cli.graph.dag import find_cycle
from bnsl_cli.graph.graph import Graph, reorder_matrix
from bnsl_cli.graph.pag_marks import compute_pag_marks, parse_pag_edges, restrict_marks
from bnsl_cli.registry import find_algorithm
from bnsl_cli.search.driver import compute_bdeu_score

if TYPE_CHECKING:
    from bnsl_cli.evaluation.continuous import ContinuousEvaluator

SEED_MODULUS = 2**31 - 1
"""The bound that keeps each seed within a 32-bit signed integer, which R and C programs require."""


@dataclass(frozen=True, eq=False)
class DatasetContext:
    """One dataset, with cached values that the runs of all algorithms on it use."""

    plan: ExperimentPlan
    condition_plan: ConditionPlan
    dataset_number: int

    @cached_property
    def data(self) -> Dataset:
        return self.condition_plan.datasets.make_training_data(self.dataset_number)

    @cached_property
    def held_out_data(self) -> Dataset:
        return self.condition_plan.datasets.make_held_out_data(self.dataset_number).reorder_columns(self.data.names)

    @cached_property
    def truth(self) -> Graph | None:
        """The true graph over the observed variables, or None for a table without a reference."""
        if self.condition_plan.source.info.is_resampled:
            return self.condition_plan.datasets.build_truth(self.dataset_number)
        return (self.condition_plan.condition.observed or self.condition_plan.source.info).truth

    @cached_property
    def has_true_dag(self) -> bool:
        """Whether `truth` has a likelihood. A reference may have cycles, and an ancestral graph bidirected edges."""
        return self.truth is not None and not find_cycle(self.truth.arcs)

    @cached_property
    def true_score(self) -> float | None:
        """The score of `truth` on `data`, or None if it is not a DAG."""
        if self.truth is None or not self.has_true_dag:
            return None
        if self.data.continuous_values:
            return self._evaluator.evaluate_graph(self.truth).score
        return compute_bdeu_score(self.data, self.truth)

    @cached_property
    def true_pag_marks(self) -> np.ndarray | None:
        """The PAG of `truth`, or None unless that is a DAG or the ancestral graph of one, in a static network."""
        is_ancestral = self.condition_plan.condition.observed or self.has_true_dag
        if self.truth is None or not is_ancestral or self.condition_plan.source.info.lagged_variables:
            return None
        return compute_pag_marks(self.truth.arcs)

    @cached_property
    def _evaluator(self) -> "ContinuousEvaluator":
        # Both modules need scipy, which experiments on categorical data do not otherwise import.
        from bnsl_cli.evaluation.continuous import ContinuousEvaluator
        from bnsl_cli.search.multiple_imputation import impute_without_graph

        train = self.data.reorder_columns(sorted(self.data.names))
        train = impute_without_graph(train) if train.has_missing else train
        test = self.held_out_data if self.condition_plan.condition.held_out_rows else None
        return ContinuousEvaluator(train, test, self.condition_plan.source.info.is_nonlinear)

    def derive_run_seed(self, method: MethodSpec) -> int:
        """Return the seed of `method` on this dataset. It does not depend on the noise or the column order."""
        condition = self.condition_plan.condition
        # The seed ignores a 'threshold' on arc probabilities, so that a curve over thresholds uses the same ones.
        keeps_threshold = method.program and method.program.returns != "probabilities"
        params = {
            key: value for key, value in method.non_default_params.items() if key != "threshold" or keeps_threshold
        }
        sample_number = self.condition_plan.datasets.get_sample_number(self.dataset_number)
        seed = derive_seed(
            self.plan.manifest.seed, condition.network, condition.rows, sample_number, method.use, params
        )
        return seed % SEED_MODULUS

    def compute_metrics(self, result: Result, method: MethodSpec) -> dict[str, float]:
        """Return the built-in metrics that apply to the `result` of `method`, by name."""
        graph = self.get_evaluated_graph(result, method)
        lagged_variables = self.condition_plan.source.info.lagged_variables
        metrics = graph_metrics(
            graph, self.truth, method.returns_skeleton, self.condition_plan.computes_sid, lagged_variables
        )
        metrics |= self._compute_ranking_metrics(result, graph)
        metrics |= self._compute_endpoint_metrics(result, graph, method)
        metrics |= result.costs
        if not self.plan.measures_memory:
            metrics["peak_memory_mb"] = None
        if self.condition_plan.condition.observed and not self.has_true_dag:  # the true graph has no CPDAG
            metrics |= dict.fromkeys(("cpdag_f1", "cpdag_shd", "scaled_shd"))
        metrics["cpu_seconds"] = round(result.cpu_seconds, 6)
        if not method.returns_skeleton and (result.graph is not self.truth or self.has_true_dag):
            metrics |= self._compute_fit_metrics(result)
        return {name: value for name, value in metrics.items() if value is not None}

    def _compute_ranking_metrics(self, result: Result, graph: Graph) -> dict[str, float]:
        """Return the metrics of the arc probabilities of `result`, or else of its CPDAG or its evaluated `graph`."""
        if self.truth is None:
            return {}
        lagged_variables = self.condition_plan.source.info.lagged_variables
        if result.arc_probabilities is not None:
            scores = reorder_matrix(result.arc_probabilities, result.graph.names, self.truth.names)
            return compute_ranking_metrics(scores, self.truth, lagged_variables)
        ranked_graph = graph if result.latent else result.pattern or graph
        scores = convert_arcs_to_scores(ranked_graph.reordered(self.truth.names).arcs)
        return compute_ranking_metrics(scores, self.truth, lagged_variables, with_calibration=False)

    def _compute_endpoint_metrics(self, result: Result, graph: Graph, method: MethodSpec) -> dict[str, float]:
        """Return the metrics of the PAG that `result` reports or, with hidden variables, of the PAG of its `graph`."""
        returns_pag = _returns_pag(method)
        # Orienting the PAG of a large graph is slow, so the setting for the slow distances applies to it too.
        derives_pag = self.condition_plan.condition.observed and self.condition_plan.computes_sid
        if method.returns_skeleton or not (returns_pag or derives_pag):
            return {}
        if self.truth is None or self.true_pag_marks is None:
            return {}
        if returns_pag and not result.latent and "pag" in result.details:
            # Pooled imputations, a bootstrap threshold and cluster-robust tests change the edges after the search.
            skeleton = graph.reordered(self.truth.names).skeleton
            marks = restrict_marks(parse_pag_edges(result.details["pag"], self.truth.names), skeleton)
        else:
            # A pattern's undirected edges would be read as bidirected, so its DAG extension is used.
            ancestral_graph = result.graph if graph is result.pattern else graph
            marks = compute_pag_marks(ancestral_graph.reordered(self.truth.names).arcs)
        return compute_endpoint_metrics(marks, self.true_pag_marks)

    def _compute_fit_metrics(self, result: Result) -> dict[str, float | None]:
        """Return the metrics that fit distributions to the DAG of `result`, or to one without its latent variables."""
        has_held_out_rows = self.condition_plan.condition.held_out_rows > 0
        graph = result.latent.marginal_graph if result.latent else result.graph
        log_likelihood: float | None = None
        if self.data.continuous_values:
            score, log_likelihood = self._evaluator.evaluate_graph(graph)
        else:
            score = compute_bdeu_score(self.data, graph) if result.score is None or result.latent else result.score
            if has_held_out_rows:
                log_likelihood = compute_held_out_log_likelihood(self.data, self.held_out_data, graph)
        return {
            "score": score,
            # Adding 0.0 converts -0.0 to 0.0.
            "score_gap": None if self.true_score is None else round(score - self.true_score, 8) + 0.0,
            "held_out_loglik": log_likelihood if has_held_out_rows else None,
        }

    def get_evaluated_graph(self, result: Result, method: MethodSpec) -> Graph:
        """Return the graph to compare with the truth: the pattern if `method` allows latent variables, or else the DAG.

        Where hidden variables have left edges in the truth, the latent variables of `result` leave edges too.
        """
        if result.latent and self.condition_plan.condition.observed and not self.has_true_dag:
            return build_ancestral_graph(result.latent.result.graph, result.latent.names)
        return result.pattern if result.pattern and _returns_pag(method) else result.graph


def _returns_pag(method: MethodSpec) -> bool:
    """Return whether `method` allows for latent variables, and reports a PAG in `details["pag"]`."""
    if method.program:
        return method.program.returns == "pag"
    return method.kind == "built-in" and find_algorithm(method.use).allows_latent_variables
