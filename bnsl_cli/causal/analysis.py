"""One effect analysis: from the learned graphs to adjustment sets, estimates and diagnostics."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from bnsl_cli.causal.adjustment import CovariateRoles, assign_covariate_roles
from bnsl_cli.causal.contrasts import AdjustmentSet, ContrastDesign, ContrastEstimates
from bnsl_cli.causal.result import Alternative, Contrast, EffectResult, Subgroup
from bnsl_cli.core.knowledge import NO_TIER, Constraints
from bnsl_cli.data.dataset import MISSING
from bnsl_cli.data.disclosure import MIN_GROUP_SIZE
from bnsl_cli.errors import BnslError
from bnsl_cli.fitting.models import FittedModels
from bnsl_cli.hints import Hint, Message

RESIDUAL_ASSOCIATION_THRESHOLD = 3.84
"""The z² of a two-sided test at 5%."""
HAUSMAN_THRESHOLD = 2.71
"""The optional covariates are kept if they change the estimates by a mean z² above this, which is a test at 10%."""
MIN_ALTERNATIVE_SHIFT = 0.5
"""An alternative is reported if it moves an estimate by this many standard errors."""
MIN_VARIANCE_RATIO = 1e-3
"""Variables that lower the variance further determine the outcome, so they cannot all precede the treatment."""
MAX_TRIED_ALTERNATIVES = 12
MAX_SINGLE_ALTERNATIVES = 3
MIN_OVERLAP = 0.9
MIN_FREE_DOSE_VARIANCE = 0.2


@dataclass(frozen=True)
class EffectRequest:
    """The variables are given by name. Those in `baseline` are assumed to precede the treatment."""

    treatment: str
    outcome: str
    by: str | None
    level: float
    baseline: Collection[str]


def analyse_effect(models: FittedModels, request: EffectRequest) -> EffectResult:
    """Return the effect that `request` names, in the rows that have both the treatment and the outcome."""
    data = models.data
    names = data.names
    treatment, outcome = names.index(request.treatment), names.index(request.outcome)
    is_complete = (data.codes[[treatment, outcome]] != MISSING).all(axis=0)
    _require_estimable(request, is_complete.any())
    datasets = [dataset.take_rows(np.flatnonzero(is_complete)) for dataset in models.imputed_datasets]
    design = ContrastDesign.from_datasets(datasets, treatment, outcome)
    _require_estimable(request, design.is_estimable)
    roles = assign_covariate_roles(
        *_relax_latent_directions(models, treatment),
        treatment,
        outcome,
        np.isin(names, list(request.baseline)),
        models.residual_scores[treatment] > RESIDUAL_ASSOCIATION_THRESHOLD,
    )
    covariates, estimates = _select_covariates(design, roles)
    alternatives = [
        Alternative(
            sorted(names[index] for index in causes),
            design.summarise_contrasts(alternative, request.level),
            sorted(names[index] for index in (*covariates.variables, *causes)),
        )
        for causes, alternative in _estimate_alternatives(design, covariates, estimates, roles.unsettled)
    ]
    result = EffectResult(
        request.treatment,
        request.outcome,
        design.row_count,
        design.is_risk,
        request.level,
        _span_intervals(design.summarise_contrasts(estimates, request.level), alternatives),
        adjustment_set=sorted(names[index] for index in covariates.variables),
        excluded=sorted(names[index] for index in np.flatnonzero(roles.affected | roles.unsettled)),
        overlap=estimates.overlap,
        alternatives=alternatives,
        notes=_write_notes(models, request, design, covariates, estimates.overlap),
    )
    return result if request.by is None else _add_subgroups(result, design, covariates, names.index(request.by), roles)


def _relax_latent_directions(models: FittedModels, treatment: int) -> tuple[list[np.ndarray], Constraints]:
    """Return the graphs and constraints, with the treatment as a cause of its latent parents in every other graph.

    The learner takes a well-correlated child of a latent variable for its effect, which a treatment need not be.
    Only an earlier tier settles that.
    """
    tiers = models.constraints.tiers
    is_earlier = (tiers != NO_TIER) & (tiers < tiers[treatment])
    is_reversible = np.isin(models.data.names, models.latent_names) & ~is_earlier
    graphs = [arcs.copy() for arcs in models.ensemble_graphs]
    for arcs in graphs[::2]:
        is_reversed = arcs[:, treatment] & is_reversible
        arcs[is_reversed, treatment] = False
        arcs[treatment, is_reversed] = True
    allowed = models.constraints.allowed.copy()
    allowed[treatment] |= is_reversible
    return graphs, replace(models.constraints, allowed=allowed)


def _require_estimable(request: EffectRequest, is_estimable: bool) -> None:
    if not is_estimable:
        raise BnslError(
            f"The treatment '{request.treatment}' needs two values that each have at least {MIN_GROUP_SIZE} rows "
            f"in which the outcome '{request.outcome}' is not missing."
        )


def _select_covariates(design: ContrastDesign, roles: CovariateRoles) -> tuple[AdjustmentSet, ContrastEstimates]:
    """Return the adjustment set and its estimates.

    Weak confounders are absent from the graphs one by one, but can matter together. So the optional covariates are
    dropped only if that changes the estimates within chance (Hausman 1978), and the change then counts as error.
    """
    essential = AdjustmentSet(np.flatnonzero(roles.essential).tolist(), [])
    sparse = design.estimate_contrasts(essential)
    if not roles.optional.any():
        return essential, sparse
    covariates = AdjustmentSet(essential.strong, np.flatnonzero(roles.optional).tolist())
    full = design.estimate_contrasts(covariates)
    squared_changes = (full.differences - sparse.differences) ** 2
    change_variances = ((full.influences - sparse.influences) ** 2).sum(axis=1)
    if np.mean(squared_changes / (change_variances + 1e-300)) > HAUSMAN_THRESHOLD:
        return covariates, full
    return essential, replace(sparse, variances=sparse.variances + squared_changes)


def _estimate_alternatives(
    design: ContrastDesign, covariates: AdjustmentSet, estimates: ContrastEstimates, is_unsettled: np.ndarray
) -> list[tuple[list[int], ContrastEstimates]]:
    """Return the unsettled variables, singly and all together, whose addition to `covariates` matters most."""
    unsettled = np.flatnonzero(is_unsettled).tolist()

    def estimate_with(causes: list[int]) -> tuple[float, list[int], ContrastEstimates]:
        alternative = design.estimate_contrasts(AdjustmentSet(covariates.strong + causes, covariates.weak))
        shifts = np.abs(alternative.differences - estimates.differences) / np.sqrt(estimates.variances + 1e-300)
        determines_outcome = (alternative.variances < MIN_VARIANCE_RATIO * estimates.variances).all()
        return 0.0 if determines_outcome else float(shifts.max()), causes, alternative

    if len(unsettled) > MAX_TRIED_ALTERNATIVES:
        columns = np.array(design.datasets[0].codes[[design.treatment, design.outcome, *unsettled]], float)
        columns += 1e-9 * np.arange(design.row_count)  # so that no column is constant
        strengths = np.abs(np.corrcoef(columns)[:2, 2:].prod(axis=0))
        unsettled = [unsettled[index] for index in np.argsort(-strengths, kind="stable")]
    singles = [estimate_with([variable]) for variable in unsettled[:MAX_TRIED_ALTERNATIVES]]
    candidates = sorted(singles, key=lambda candidate: -candidate[0])[:MAX_SINGLE_ALTERNATIVES]
    if len(unsettled) > 1:
        candidates.append(estimate_with(unsettled))
    return [(causes, alternative) for shift, causes, alternative in candidates if shift >= MIN_ALTERNATIVE_SHIFT]


def _span_intervals(contrasts: list[Contrast], alternatives: Sequence[Alternative]) -> list[Contrast]:
    """Return `contrasts` with intervals and p-values that hold under every alternative."""
    return [
        replace(
            versions[0],
            low=min(version.low for version in versions),
            high=max(version.high for version in versions),
            p_value=max(
                version.p_value if version.estimate * versions[0].estimate >= 0 else 1.0 for version in versions
            ),
        )
        for versions in zip(contrasts, *(alternative.contrasts for alternative in alternatives), strict=True)
    ]


def _add_subgroups(
    result: EffectResult, design: ContrastDesign, covariates: AdjustmentSet, by: int, roles: CovariateRoles
) -> EffectResult:
    """Return `result` with the effect in each state or bin of `by`, and Cochran's test of their equality."""
    data = design.datasets[0]
    name = data.names[by]
    if roles.affected[by]:
        raise BnslError(
            f"'{name}' comes after the treatment '{result.treatment}', so effects within its groups would be biased. "
            "Choose a column that the treatment cannot affect, and put it in an earlier tier."
        )
    notes = list(result.notes)
    if not (roles.essential[by] or roles.optional[by]):
        notes.append(
            f"The effects by {name} are valid only if neither {result.treatment} nor {result.outcome} affects it."
        )
    subgroups = []
    for code, state in enumerate(data.states[by]):
        if not (is_member := data.codes[by] == code).any():
            continue
        if (part := design.select_rows(is_member)).is_estimable:
            contrasts = part.summarise_contrasts(part.estimate_contrasts(covariates), result.level)
            subgroups.append(Subgroup(state, part.row_count, contrasts))
        else:
            notes.append(f"{name} = {state} has fewer than {MIN_GROUP_SIZE} rows in one arm, and is omitted.")
    p_value = _test_heterogeneity(subgroups) if len(subgroups) > 1 else None
    return replace(result, by=name, subgroups=subgroups, heterogeneity_p_value=p_value, notes=notes)


def _test_heterogeneity(subgroups: list[Subgroup]) -> float:
    """Return the least p-value of Cochran's Q over the contrasts, with Bonferroni's correction."""
    estimates, errors = np.transpose(
        [[(contrast.estimate, contrast.standard_error) for contrast in subgroup.contrasts] for subgroup in subgroups]
    )
    precisions = 1 / (errors**2 + 1e-100)
    pooled = (precisions * estimates).sum(axis=1, keepdims=True) / precisions.sum(axis=1, keepdims=True)
    p_values = chdtrc(len(subgroups) - 1, (precisions * (estimates - pooled) ** 2).sum(axis=1))
    return min(float(p_values.min()) * len(p_values), 1.0)


def _write_notes(
    models: FittedModels, request: EffectRequest, design: ContrastDesign, covariates: AdjustmentSet, overlap: float
) -> list[str]:
    treatment, outcome = request.treatment, request.outcome
    notes: list[str] = []
    if design.is_dose and overlap < MIN_FREE_DOSE_VARIANCE:
        notes.append(
            f"Overlap is poor: the adjustment set explains {1 - overlap:.0%} of the variance of {treatment}, so the "
            "estimate rests on extrapolation."
        )
    if not design.is_dose and overlap < MIN_OVERLAP:
        notes.append(
            f"Overlap is poor: {1 - overlap:.0%} of the rows had almost no chance of one value of {treatment}, so the "
            "estimate for them rests on extrapolation."
        )
    if (sampling_design := models.data.design) and sampling_design.lag_count:
        parents = np.array(models.data.names)[models.arcs[:, design.outcome]].tolist()
        lags = [name for name in parents if name != treatment and sampling_design.split_name(name)[0] == treatment]
        later = f" The graph also shows an effect of {', '.join(sorted(lags))}." if lags else ""
        notes.append(f"This is the effect within one time step.{later} For later steps, query a learned model with do.")
    if latent_names := [name for name in models.latent_names if models.data.names.index(name) in covariates.variables]:
        notes.append(
            f"{', '.join(latent_names)} is not in the table, but stands for a common cause of several columns. "
            "The estimate rests on the model of those columns, which `bnsl learn` shows."
        )
    if omitted_count := models.data.row_count - design.row_count:
        notes.append(
            f"{omitted_count:,} row(s) lack {treatment} or {outcome}, or have a rare {treatment}, and are omitted."
        )
    if assumed := sorted(set(request.baseline) & {models.data.names[index] for index in covariates.variables}):
        notes.append(
            Message(
                f"Judging by their names, {treatment} cannot affect {', '.join(assumed)}. If it can, say so with ",
                Hint("knowledge"),
                ".",
            )
        )
    return notes
