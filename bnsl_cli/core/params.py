"""Parameters: one model per algorithm validates YAML, the command line and Python alike."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from bnsl_cli.graph.graph import Graph

LatentRequest = Literal["auto"] | int | Graph
"""The latent variables to add: as many as the data shows, a fixed number, or those of a graph that the data lacks."""
ScoreName = Literal["bdeu", "k2", "bic", "aic", "loglik", "fnml", "mixture", "bic-g", "bge", "bic-cg", "bic-dg"]
Superstructure = Literal["none", "opt0ss", "opt01ss", "pc", "mmpc"]
DegreesOfFreedom = Literal["declared", "observed"]
TestName = Literal["g2", "chi2", "mi", "fisher-z", "mixed-lr", "gcm"]
BIC_SCORES = ("bic", "bic-g", "bic-cg", "bic-dg")
GAUSSIAN_SCORES = ("bic-g", "bge")
CONTINUOUS_SCORES_AND_TESTS = (*GAUSSIAN_SCORES, "bic-cg", "bic-dg", "mixture", "fisher-z", "mixed-lr", "gcm")


class Params(BaseModel):
    """The base class of an algorithm's parameters: an immutable pydantic model that rejects unknown keys.

    Declare each parameter as an annotated field with a default. The docstring below a field is its description in
    `bnsl algorithms`. A field named `score` selects the score of `Problem.family_score`.

    Examples
    --------
    >>> class ChainParams(Params):
    ...     length: int = 3
    >>> ChainParams(length="1e1").length
    10
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _coerce_string(cls, value: Any, info: ValidationInfo) -> Any:
        """Accept a choice in any letter case, an integer in exponent notation such as 1e3, and YAML's nulls."""
        if not isinstance(value, str):
            return value
        annotation = cls.model_fields[str(info.field_name)].annotation
        field_types = (annotation, *get_args(annotation))
        choices = [
            choice for field_type in field_types if get_origin(field_type) is Literal for choice in get_args(field_type)
        ]
        if value.lower() in choices:
            return value.lower()
        if int in field_types and re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d{1,2}", value):
            return float(value)
        return None if type(None) in field_types and value in ("", "~", "null") else value

    @property
    def uses_continuous_values(self) -> bool:
        """Whether the search uses the values of continuous variables instead of their bins."""
        return any(getattr(self, key, None) in CONTINUOUS_SCORES_AND_TESTS for key in ("score", "test"))

    def get_inactive_parameters(self) -> dict[str, str]:
        """Return a mapping from the name of each inactive parameter to the condition that activates it."""
        return {}

    def get_latent_request(self) -> LatentRequest:
        """Return the latent variables that are to be added to the data before the search."""
        return 0

    def reduce_effort(self) -> Self:
        """Return the parameters for a search whose graphs serve only to predict. It may do less work."""
        return self

    def choose_default_columns(self, columns: Sequence[str]) -> dict[str, str]:
        """Return a default for each unset parameter that names a variable. `columns` is in the user's order."""
        return {}


class IndependenceParams(Params):
    """The parameters of a conditional independence test."""

    test: TestName = "g2"
    """The independence test: G², Pearson's χ², a threshold on mutual information, Fisher's z for continuous data,
    a likelihood ratio for mixed data, or the generalised covariance measure for nonlinear dependence."""
    significance: float = Field(0.01, gt=0, lt=1)
    """The level (often called alpha) of the test."""
    mi_threshold: float = Field(0.01, ge=0)
    """With test 'mi', variables with less mutual information than this, in nats, are independent."""
    df: DegreesOfFreedom = "declared"
    """Count degrees of freedom from all declared states, as the thesis does, or from those observed."""
    rows_per_df: float | None = Field(None, ge=0)
    """With fewer rows per declared degree of freedom, a pair is taken as dependent, untested.
    By default 10 for 'declared' and 1 for 'observed'."""

    def get_inactive_parameters(self) -> dict[str, str]:
        if self.test == "fisher-z":
            return dict.fromkeys(("mi_threshold", "df", "rows_per_df"), "test counts states")
        if self.test != "mi":
            return {"mi_threshold": "test is mi"}
        return {"significance": "test is not mi"} | ({} if self.rows_per_df is None else {"df": "test is not mi"})


class ObservedDfParams(IndependenceParams):
    """The parameters for large conditioning sets, where tests with declared degrees of freedom have little power."""

    df: DegreesOfFreedom = "observed"
    """Count degrees of freedom from all declared states, as the thesis does, or from those observed."""


class SearchParams(IndependenceParams):
    """The parameters of a score-based search, optionally restricted to a superstructure."""

    score: ScoreName = "bdeu"
    """The score to maximise."""
    ess: float = Field(1.0, ge=1e-6, le=1e6)
    """BDeu's equivalent sample size."""
    penalty_discount: float = Field(1.0, gt=0, le=1e6)
    """The factor of the BIC penalty, as in Tetrad. A higher one gives fewer arcs."""
    max_parents: int = Field(12, ge=0)
    """The maximum number of parents of a variable."""
    superstructure: Superstructure = "none"
    """The independence tests that choose which pairs the search may join."""

    @model_validator(mode="after")
    def _select_default_test(self) -> Self:
        if self.score in GAUSSIAN_SCORES and self.superstructure != "none" and "test" not in self.model_fields_set:
            object.__setattr__(self, "test", "fisher-z")
        return self

    def get_inactive_parameters(self) -> dict[str, str]:
        all_test_parameters = dict.fromkeys(
            IndependenceParams.model_fields, "there is a superstructure, such as opt0ss"
        )
        inactive = all_test_parameters if self.superstructure == "none" else super().get_inactive_parameters()
        if self.score != "bdeu":
            inactive["ess"] = "score is bdeu"
        if self.score not in BIC_SCORES:
            inactive["penalty_discount"] = f"score is one of {', '.join(BIC_SCORES)}"
        return inactive


class ScoreParams(SearchParams):
    """The parameters of a search that maximises one score."""

    prior: Literal["uniform", "sparse"] = "uniform"
    """The prior over graphs. 'sparse' makes each number of parents equally likely."""


class BootstrapParams(Params):
    """The parameters of bootstrap aggregation."""

    bootstrap: int = Field(0, ge=0)
    """The number of bootstrap resamples whose graphs are aggregated."""
    threshold: float = Field(0.5, ge=0, lt=1)
    """An edge is kept if more than this fraction of the resamples' graphs have it."""

    def get_inactive_parameters(self) -> dict[str, str]:
        return super().get_inactive_parameters() | ({} if self.bootstrap else {"threshold": "bootstrap is above 0"})


@cache
def add_bootstrap_params(params: type[Params]) -> type[Params]:
    """Return a subclass of `params` that also has the fields of `BootstrapParams`."""
    return type(params.__name__, (BootstrapParams, params), {"__module__": __name__})
