"""The result of an effect analysis. The field names are the keys of `bnsl effect --json`."""

from dataclasses import asdict, dataclass, field
from typing import Any

RENAMED_KEYS = {"from_value": "from", "to_value": "to"}


@dataclass(frozen=True)
class Contrast:
    """The change in the outcome's mean, or in the risk of `outcome_state`, between two values of the treatment."""

    from_value: str | float
    to_value: str | float
    outcome_state: str | None
    estimate: float
    low: float
    high: float
    standard_error: float
    p_value: float
    mean_from: float
    mean_to: float
    """The mean or the risk if every row had that value."""
    robustness_value: float
    """The fraction of the remaining variance of both treatment and outcome that a confounder must explain."""
    e_value: float | None
    """For a risk, the least risk ratio that a confounder must have with both."""


@dataclass(frozen=True)
class Alternative:
    """The result if the variables in `assumed_causes` precede the treatment."""

    assumed_causes: list[str]
    contrasts: list[Contrast]
    adjustment_set: list[str]


@dataclass(frozen=True)
class Subgroup:
    """The result in the rows that have one `value` of the column `by`."""

    value: str
    rows: int
    contrasts: list[Contrast]


@dataclass(frozen=True)
class EffectResult:
    """The estimated effect of `treatment` on `outcome`."""

    treatment: str
    outcome: str
    rows: int
    is_risk: bool
    """Whether the contrasts are differences of probabilities."""
    level: float
    """The confidence level of every interval."""
    contrasts: list[Contrast]
    """If there are `alternatives`, each interval spans theirs too."""
    adjustment_set: list[str]
    excluded: list[str]
    """The variables that are not adjusted for because the treatment may affect them."""
    overlap: float
    alternatives: list[Alternative] = field(default_factory=list)
    by: str | None = None
    subgroups: list[Subgroup] = field(default_factory=list)
    heterogeneity_p_value: float | None = None
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as `bnsl effect --json` prints them."""
        return asdict(self, dict_factory=lambda items: {RENAMED_KEYS.get(key, key): value for key, value in items})
