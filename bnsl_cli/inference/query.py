"""One query: the distribution of one or more variables under observations and interventions."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.inference.alternatives import select_hypothesis_pair
from bnsl_cli.inference.conditions import Conditions
from bnsl_cli.inference.engine.marginal import PosteriorMarginal
from bnsl_cli.inference.engine.parameter_uncertainty import draw_posterior_expectations
from bnsl_cli.inference.engine.posterior import compute_marginals
from bnsl_cli.inference.engine.pruning import Query
from bnsl_cli.inference.extrapolation import estimate_clipping_error
from bnsl_cli.inference.joint import append_joint_target
from bnsl_cli.inference.scenario import encode_scenario
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.reading.schema import ColumnSchema

QUANTILE_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
INTERVAL_LEVELS = (0.05, 0.95)
INITIAL_SAMPLE_COUNT = 64_000
MAX_SAMPLE_COUNT = 2_000_000
TARGET_ESS = 40_000
"""The sample count, which is a total over all members, is raised until the effective sample size reaches this."""
MIN_RELIABLE_ESS = 200


@dataclass(frozen=True)
class JsonResult:
    """A result that `bnsl query --json` can print."""

    def to_dict(self) -> dict[str, Any]:
        """Return the non-empty fields, as `bnsl query --json` prints them."""
        return {key: value for key, value in asdict(self).items() if value not in (None, {}, [])}


@dataclass(frozen=True)
class QueryResult(JsonResult):
    """A query's result: `probabilities` for a categorical target, or `mean` and `quantiles` for a continuous one.

    For several targets, `target` is a tuple of names, and the keys of `probabilities` are tuples of states.
    """

    target: str | tuple[str, ...]
    probabilities: dict[Any, float] | None = None
    mean: float | None = None
    quantiles: dict[str, float] | None = None
    intervals: dict[Any, tuple[float, float]] | None = None
    """For a learned model, the 90% credible interval of each state's probability, or of "mean"."""
    sampling_error: float = 0.0
    """The standard error of the probabilities or the mean. It is 0 for exact inference."""
    alternatives: dict[str, "QueryResult"] = field(default_factory=dict)
    """If the result depends on an undetermined arc direction, the result under each causal hypothesis."""
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Return the non-empty fields, as `bnsl query --json` prints them."""
        fields = JsonResult.to_dict(self)
        if self.alternatives:
            fields["alternatives"] = {name: result.to_dict() for name, result in self.alternatives.items()}
        if isinstance(self.target, str):
            return fields
        intervals = fields.pop("intervals", {})
        joint = [
            {"states": dict(zip(self.target, states, strict=True)), "probability": probability}
            | ({"interval": intervals[states]} if intervals else {})
            for states, probability in fields.pop("probabilities").items()
        ]
        return {"targets": list(fields.pop("target")), "joint": joint} | fields


def run_query(
    ensemble: Ensemble, target: str | Sequence[str], given: Conditions, do: Conditions, seed: int
) -> QueryResult:
    """Return the distribution of `target` under the observations `given` and the interventions `do`."""
    names = target if isinstance(target, Iterable) and not isinstance(target, str) else [target]
    targets = list(map(ensemble.get_variable_index, names))
    if not 0 < len(set(targets)) == len(targets):
        raise BnslError(f"'target' must name one or more distinct variables, not {list(names)}.")
    scenario = encode_scenario(ensemble, given, do, targets)
    configurations = None
    if len(targets) > 1:
        scenario, configurations = append_joint_target(scenario, targets)
    ensemble = scenario.ensemble
    query = Query(len(scenario.values) - 1 if configurations else targets[0], scenario.values, scenario.intervened)
    marginals = _compute_member_marginals(ensemble, query, seed)
    mixture = PosteriorMarginal.from_mixture(marginals)
    inverse_ess = float(mixture.inverse_ess[0])
    if np.isnan(mixture.expectations).any():
        raise scenario.build_impossibility_error(is_exact=inverse_ess == 0)
    notes = list(scenario.notes)
    if inverse_ess > 1 / MIN_RELIABLE_ESS:
        notes.append("Few of the samples fit this evidence. The answer is imprecise.")
    posterior_draws = np.array([marginal.expectations for marginal in marginals])
    clipping_error = np.zeros(1)
    if ensemble.is_learned:
        posterior_draws = draw_posterior_expectations(ensemble.members, query, posterior_draws[:, 0])
        clipping_error = estimate_clipping_error(scenario, query, mixture, notes)

    def summarise_members(member_mask: np.ndarray) -> QueryResult:
        selected = [marginal for marginal, is_selected in zip(marginals, member_mask, strict=True) if is_selected]
        bounds = None
        if ensemble.is_learned:
            bounds = np.nanquantile(np.vstack(posterior_draws[member_mask]), INTERVAL_LEVELS, 0, method="weibull")
            bounds += np.minimum(clipping_error, 0), np.maximum(clipping_error, 0)
        variable = ensemble.variables[query.target]
        result = _summarise_marginal(variable, PosteriorMarginal.from_mixture(selected), bounds, configurations)
        return replace(result, target=tuple(ensemble.names[index] for index in targets)) if configurations else result

    hypotheses = select_hypothesis_pair(ensemble, query, marginals, posterior_draws)
    alternatives = {hypothesis: summarise_members(member_mask) for hypothesis, member_mask in hypotheses.items()}
    return replace(summarise_members(np.ones(len(marginals), bool)), alternatives=alternatives, notes=notes)


def _compute_member_marginals(ensemble: Ensemble, query: Query, seed: int) -> list[PosteriorMarginal]:
    """Return each member's posterior, with more samples until TARGET_ESS or MAX_SAMPLE_COUNT is reached."""
    # A network file may have zero probabilities anywhere, so even d-separated evidence can be impossible.
    keep_all_evidence = not ensemble.is_learned
    sample_count = INITIAL_SAMPLE_COUNT
    while True:
        rng = np.random.default_rng(seed)
        marginals = compute_marginals(ensemble.members, query, sample_count, rng, keep_all_evidence)
        inverse_ess = float(PosteriorMarginal.from_mixture(marginals).inverse_ess[0])
        if inverse_ess <= 1 / TARGET_ESS or sample_count == MAX_SAMPLE_COUNT:
            return marginals
        required_count = 1.3 * sample_count * inverse_ess * TARGET_ESS
        sample_count = MAX_SAMPLE_COUNT if np.isnan(inverse_ess) else int(min(required_count, MAX_SAMPLE_COUNT))


def _summarise_marginal(
    variable: ColumnSchema,
    marginal: PosteriorMarginal,
    bounds: np.ndarray | None,
    configurations: Sequence[tuple[str, ...]] | None,
) -> QueryResult:
    """Return the result for the target `variable`, with intervals from `bounds[(lower, upper), state or mean]`."""
    expectations = marginal.expectations[0]
    keys = ("mean",) if variable.is_continuous else configurations or variable.states
    intervals = None
    if bounds is not None:
        lower, upper = bounds if variable.is_continuous else bounds.clip(0, 1)
        ends = zip(np.fmin(lower, expectations).tolist(), np.fmax(upper, expectations).tolist(), strict=True)
        intervals = dict(zip(keys, ends, strict=True))
    sampling_error = float(marginal.standard_deviations[0] * marginal.inverse_ess[0] ** 0.5)
    result = QueryResult(variable.name, intervals=intervals, sampling_error=sampling_error)
    if not variable.is_continuous:
        return replace(result, probabilities=dict(zip(keys, expectations.tolist(), strict=True)))
    quantiles = marginal.compute_quantiles(QUANTILE_LEVELS)[0].tolist()
    quantiles_by_level = dict(zip(map(str, QUANTILE_LEVELS), quantiles, strict=True))
    return replace(result, mean=float(expectations[0]), quantiles=quantiles_by_level)
