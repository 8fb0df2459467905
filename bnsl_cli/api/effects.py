"""The `estimate_effect` function, which `bnsl effect` also calls."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING, Any

from bnsl_cli.api.learning import learn, load_table
from bnsl_cli.causal.analysis import EffectRequest, analyse_effect
from bnsl_cli.causal.result import EffectResult
from bnsl_cli.core.knowledge import INNATE_NAME_PATTERN, NO_TIER
from bnsl_cli.errors import BnslError
from bnsl_cli.hints import Hint, Message
from bnsl_cli.pipeline.columns import find_variable
from bnsl_cli.reading.knowledge import ExtendedKnowledge, KnowledgeSource
from bnsl_cli.reading.rows.structuring import apply_row_structure, treat_groups_as_units
from bnsl_cli.reading.settings import TableSettings
from bnsl_cli.search.driver import ProgressCallback

if TYPE_CHECKING:
    import pandas as pd


def estimate_effect(
    data: "pd.DataFrame | str | PathLike[str]",
    treatment: str,
    outcome: str,
    *,
    knowledge: KnowledgeSource | ExtendedKnowledge | None = None,
    by: str | None = None,
    level: float = 0.9,
    seed: int = 0,
    jobs: int = 1,
    table: TableSettings | Mapping[str, Any] | None = None,
    progress: ProgressCallback | None = None,
) -> EffectResult:
    """Estimate the average causal effect of one column on another.

    It learns the plausible graphs, derives an adjustment set from them, and applies a doubly robust estimator.

    Parameters
    ----------
    data : DataFrame or path
        The observations. Values may be missing.
    treatment : str
        A binary, categorical or continuous column.
    outcome : str
        A column of numbers, which is compared by its mean, or of states, which are compared by their risks.
    knowledge : dict or path, optional
        Structural constraints, as for `learn`. Tiers say which columns precede the treatment.
    by : str, optional
        A column in whose groups the effect is also estimated.
    level : float, default=0.9
        The confidence level of the intervals.
    seed : int, default=0
        The random seed of the search and the imputations.
    jobs : int, default=1
        The number of threads. The result does not depend on it.
    table : dict, optional
        How to read `data`, as for `learn`.
    progress : callable, optional
        Called with the completed fraction of the search.

    Returns
    -------
    EffectResult
        The keys of `bnsl effect --json`, as attributes.

    Raises
    ------
    BnslError
        If the data, a column or the knowledge is invalid, or the knowledge puts the outcome before the treatment.

    Notes
    -----
    A treatment with up to four values is compared in every pair. With more states, each is compared with the first,
    and a state with fewer than five rows is omitted. With more numbers, the lower quartile is compared with the upper.
    Rows that lack the treatment or the outcome are omitted, and other missing values are imputed. In a time series, the
    effect is that within one step, given the past.

    A covariate is admissible if it is a root, is in an earlier tier, or is no descendant of the treatment in three of
    four plausible graphs. A name such as `age` or `sex` is admissible too, unless `knowledge` says otherwise. The
    adjustment set has the admissible covariates that lead to the outcome. The others are added if they change the
    estimate by more than chance. A latent confounder is adjusted for in place of its indicators.

    In the result, `overlap` is the fraction of rows with a real chance of every treatment. For a continuous treatment,
    it is the fraction of its variance that the adjustment leaves. `heterogeneity_p_value` tests whether the effects
    in the `subgroups` are equal. In JSON, `from_value` and `to_value` are named `from` and `to`.
    """
    if not 0.5 <= level < 1:
        raise BnslError(f"'level' must be from 0.5 to below 1, such as 0.95, but is {level:g}.")
    encoded = load_table(data, table)
    names = encoded.data.names
    treatment_index = find_variable(encoded, treatment, "treatment")
    outcome_index = find_variable(encoded, outcome, "outcome")
    treatment, outcome = names[treatment_index], names[outcome_index]
    by = by and names[find_variable(encoded, by, "grouping column")]
    if len({treatment, outcome, by}) < 3:
        raise BnslError(f"'{by if by in (treatment, outcome) else outcome}' is given twice. Use each column only once.")

    if not isinstance(knowledge, ExtendedKnowledge):
        knowledge = ExtendedKnowledge(knowledge)
    stated = knowledge.read_constraints(encoded.names, encoded.excluded_columns)
    constraints = stated.build_constraints(names)
    is_reversible = constraints.allowed[outcome_index, treatment_index]
    if (
        is_reversible
        and not constraints.allowed[treatment_index, outcome_index]
        and (treatment, outcome) not in stated.forbidden
    ):
        raise BnslError(f"The knowledge puts the outcome '{outcome}' before the treatment '{treatment}'. Swap them.")
    baseline = [
        name
        for index, name in enumerate(names)
        if INNATE_NAME_PATTERN.fullmatch(name)
        and name not in (treatment, outcome)
        and constraints.allowed[treatment_index, index]
        and not constraints.required[:, index].any()
        and (
            constraints.tiers[index] <= constraints.tiers[treatment_index]
            or constraints.tiers[treatment_index] == NO_TIER
        )
    ]
    assumed = [(outcome, treatment), *((cause, name) for name in baseline for cause in (treatment, outcome))]
    extended = stated.model_copy(update={"forbidden": (*stated.forbidden, *assumed)})
    variable_names = {treatment, outcome, by or outcome, *chain(*stated.required)}
    encoded = treat_groups_as_units(encoded, apply_row_structure(encoded, variable_names, allows_lags=True), treatment)
    extended = extended.drop_variables(encoded.excluded_columns)
    learned = learn(encoded, knowledge=extended, seed=seed, jobs=jobs, progress=progress)
    if learned.findings.latent_names and constraints.allowed[treatment_index, outcome_index]:
        # Without this arc, the imputed latent variables would absorb an effect that is too small to be selected.
        extended = extended.model_copy(update={"required": (*extended.required, (treatment, outcome))})
        learned = learn(encoded, knowledge=extended, seed=seed, jobs=jobs, progress=progress)
    result = analyse_effect(learned.findings.models, EffectRequest(treatment, outcome, by, level, baseline))
    notes = [*result.notes, *encoded.notes, *learned.warnings]
    if is_reversible:
        text = f"This assumes that {treatment} comes before {outcome}. If {outcome} comes first, the effect is 0. "
        notes.append(Message(text, "Tiers in ", Hint("knowledge"), " settle which comes first."))
    return replace(result, notes=notes)
