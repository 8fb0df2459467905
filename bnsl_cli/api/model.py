"""The `Model` class for queries and predictions, which `bnsl query` and `bnsl predict` also use."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from bnsl_cli.export.predictions import ImputedTable, PredictedTable
from bnsl_cli.export.samples import draw_scenario_sample
from bnsl_cli.files.validation import validate_values
from bnsl_cli.inference.conditions import Conditions
from bnsl_cli.inference.evidence import EvidenceTable, encode_evidence, read_evidence
from bnsl_cli.inference.explanation import Explanation, find_explanation
from bnsl_cli.inference.filling import impute_missing
from bnsl_cli.inference.forecasting import forecast_series
from bnsl_cli.inference.information import InformationRanking, rank_variables
from bnsl_cli.inference.outliers import score_rows
from bnsl_cli.inference.prediction import predict_latent_scores, predict_target
from bnsl_cli.inference.query import QueryResult, run_query
from bnsl_cli.inference.scenario import encode_scenario
from bnsl_cli.inference.unrolling import unroll_ensemble
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.model.storage import read_ensemble
from bnsl_cli.reading.settings import TableSettings

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """A fitted model that answers queries and predicts new rows. It holds no training data, and can be pickled.

    Variable names and values are written as in the training data.

    Attributes
    ----------
    names : tuple of str
        The variable names, with those of any latent variables last.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self.names = ensemble.names

    def __contains__(self, name: object) -> bool:
        """Return whether `name` identifies a variable. Letter case and word separators may differ."""
        return self._ensemble.find_variable_index(str(name)) is not None

    def query(
        self, target: str | Sequence[str], given: Conditions = None, do: Conditions = None, seed: int = 0
    ) -> QueryResult:
        """Compute the distribution of one variable, or of several jointly, under observations and interventions.

        Parameters
        ----------
        target : str or list of str
            The variable to query, or several.
        given : dict or list of str, optional
            The evidence on each variable: a value, a range such as ">60" or "40..60", a list, set or tuple of states,
            or a dict with each state's likelihood. A list holds texts as for `--given`, such as "40<age<=60".
        do : dict or list of str, optional
            The value that each intervened variable is set to.
        seed : int, default=0
            The random seed for approximate inference.

        Returns
        -------
        QueryResult
            The keys of `bnsl query --json`, as attributes.

        Raises
        ------
        BnslError
            If a variable or a value is unknown, or the evidence has probability zero.

        Notes
        -----
        Several targets may have 2,048 joint states. A continuous one is split into the bins that `learn` chose or, in
        a network file, at its tertiles. `--json` then prints `targets`, and a list `joint` with the `states`,
        `probability` and `interval` of each joint state.

        A text that equals a state always means that state. A likelihood must list every state, and only its ratios
        matter. "40..60" includes both ends, and "!=I" selects all other states. The meaning of a range depends on the
        variable:

        - Continuous: the numbers in the range. ">" and ">=" differ only at a point mass, so write ">60.5" for whole
          years over 60.
        - Binned: whole bins, and a fraction of a bin that a bound splits.
        - Numeric states, or labels such as "18-39": the states in the range. A bound inside a label is an error.
        - Other states: those before or after the named state, on a known scale or else in the model's order.

        Inference is exact if every relevant unobserved variable is categorical and no factor exceeds 50 million
        cells. It is also exact in a linear Gaussian network, for one target and no range. A learned model is sampled
        if exact inference would be slow.
        """
        return run_query(unroll_ensemble(self._ensemble, (target, given), do), target, given, do, seed)

    def most_probable(self, given: Conditions = None, do: Conditions = None, seed: int = 0) -> Explanation:
        """Find the most probable explanation: the most probable joint state of all unobserved variables.

        Parameters
        ----------
        given, do, seed
            As for `query`.

        Returns
        -------
        Explanation
            The keys of `bnsl query --most-probable --json`, as attributes.

        Raises
        ------
        BnslError
            If a variable or a value is unknown, or the evidence has probability zero.

        Notes
        -----
        Continuous variables are integrated out. The result is exact for one categorical network whose elimination
        needs at most a billion cells, and for a learned categorical model with at most 20,000 joint states.
        Otherwise it comes from hill climbing.
        """
        return find_explanation(unroll_ensemble(self._ensemble, given, do), given, do, seed)

    def most_informative(
        self, target: str, given: Conditions = None, do: Conditions = None, seed: int = 0
    ) -> InformationRanking:
        """Rank the unobserved variables by their mutual information with `target`, given the evidence.

        Parameters
        ----------
        target : str
            The variable to learn about.
        given, do, seed
            As for `query`.

        Returns
        -------
        InformationRanking
            The keys of `bnsl query --most-informative --json`, as attributes.

        Raises
        ------
        BnslError
            If a variable or a value is unknown, or the evidence has probability zero.

        Notes
        -----
        Each variable is evaluated alone, so rank them again after observing one. Unless `is_exact`, the values are
        estimated from 100,000 samples, with continuous variables in 32 quantile bins. That limits them to about 5 bits.
        """
        return rank_variables(unroll_ensemble(self._ensemble, (target, given), do), target, given, do, seed)

    def sample(self, rows: int, given: Conditions = None, do: Conditions = None, seed: int = 0) -> "pd.DataFrame":
        """Draw rows from the model, under observations and interventions.

        Parameters
        ----------
        rows : int
            The number of rows.
        given, do
            As for `query`.
        seed : int, default=0
            The random seed. `bnsl sample` writes the same rows for the same seed.

        Returns
        -------
        DataFrame
            A float column for each continuous or binned variable, and a categorical column for each other one.

        Raises
        ------
        BnslError
            If an argument is invalid, or the evidence has probability zero.

        Warns
        -----
        UserWarning
            For clipped values, and for evidence so rare that rows repeat.

        Notes
        -----
        Each row of a learned model comes from one of its networks, chosen at random. Latent variables are omitted.
        The rows are independent if the unobserved ancestors of the evidence are categorical and can be eliminated.
        Otherwise they are resampled from a larger weighted sample.
        """
        from bnsl_cli.export.prediction_frames import convert_categories
        from bnsl_cli.reading.formats.frames import to_frame

        ensemble = unroll_ensemble(self._ensemble, given, do)
        data, notes = draw_scenario_sample(encode_scenario(ensemble, given, do), rows, seed)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return convert_categories(ensemble, to_frame(data))

    def predict(
        self,
        data: "pd.DataFrame | str | PathLike[str]",
        target: str | None = None,
        seed: int = 0,
        table: Mapping[str, Any] | None = None,
    ) -> "pd.DataFrame":
        """Predict `target` for each row or, without a target, impute every missing value.

        Parameters
        ----------
        data : DataFrame or path
            The new rows. A DataFrame keeps its index and its dtypes.
        target : str, optional
            The variable to predict.
        seed : int, default=0
            The random seed for approximate inference.
        table : dict, optional
            How to read a file, with keys of a settings file such as `encoding` and `sheet`.

        Returns
        -------
        DataFrame
            The table that `bnsl predict` writes.

        Raises
        ------
        BnslError
            If `target` is unknown, or `data` cannot be read or has none of the model's variables.

        Warns
        -----
        UserWarning
            For absent columns, unknown values and rows with probability zero.

        Notes
        -----
        With `target`, the columns that the model does not use come first, and then `prediction`. A categorical target
        also gets `p_STATE` for each state, and a continuous one gets the 90% range from `low` to `high`. A cell such
        as ">60" counts as exactly 60.

        Without `target`, each missing value becomes its most probable state or its mean, such that the whole row is
        possible. If a learned model has continuous variables, all missing values of a row come from one joint sample.
        """
        return _convert_output(predict_rows(self, data, target, seed, table), data)

    def log_likelihood(
        self, data: "pd.DataFrame | str | PathLike[str]", seed: int = 0, table: Mapping[str, Any] | None = None
    ) -> "pd.DataFrame":
        """Compute each row's log-likelihood, with missing values integrated out. Outliers have the lowest.

        Parameters
        ----------
        data, seed, table
            As for `predict`.

        Returns
        -------
        DataFrame
            The columns that the model does not use, then `log_likelihood` and `most_surprising`.

        Raises
        ------
        BnslError
            If `data` cannot be read or has none of the model's variables.

        Warns
        -----
        UserWarning
            For absent columns, unknown values, numbers far outside the training range and sampled results.

        Notes
        -----
        Compare only rows that have the same columns observed. An impossible row or an invalid value gives -inf.
        Numbers are not clipped to the training range, and a binned variable counts with the probability of its bin.

        `most_surprising` is the column whose replacement would raise the likelihood most. It is approximate, and
        every row has one, so read it only for the outliers.
        """
        return _convert_output(score_table(self, data, seed, table), data)

    def latent_scores(
        self, data: "pd.DataFrame | str | PathLike[str]", seed: int = 0, table: Mapping[str, Any] | None = None
    ) -> "pd.DataFrame":
        """Estimate each row's value of each latent variable, in standard deviations.

        Parameters
        ----------
        data, seed, table
            As for `predict`.

        Returns
        -------
        DataFrame
            The columns that the model does not use, then each latent variable's mean and the ends of its 90% interval.

        Raises
        ------
        BnslError
            If the model has no latent variables, or `data` cannot be read or has none of the model's variables.

        Warns
        -----
        UserWarning
            For absent columns and unknown values.
        """
        return _convert_output(score_latent_variables(self, data, seed, table), data)

    def forecast(
        self,
        data: "pd.DataFrame | str | PathLike[str]",
        steps: int,
        target: str | None = None,
        seed: int = 0,
        table: Mapping[str, Any] | None = None,
    ) -> "pd.DataFrame":
        """Forecast the steps that follow the last row of each series in `data`, with a dynamic model.

        Parameters
        ----------
        data : DataFrame or path
            The history, with the time column and any group column of the training data.
        steps : int
            The number of steps ahead.
        target : str, optional
            The only variable to forecast.
        seed, table
            As for `predict`.

        Returns
        -------
        DataFrame
            The table that `bnsl predict --steps` writes, with a row for each series, `step` and `variable`.
            A continuous `prediction` has a 90% range from `low` to `high`, and a categorical one has its `probability`.

        Raises
        ------
        BnslError
            If the model has no lags, or `data` cannot be read or has no times.

        Warns
        -----
        UserWarning
            For absent columns and unknown values.
        """
        import pandas as pd

        header, rows, notes = forecast_rows(self, data, steps, target, seed, table)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return pd.DataFrame(rows, columns=header).astype({"low": float, "high": float, "probability": float})

    def __repr__(self) -> str:
        return f"<Model of {len(self.names)} variables>"


def load_model(name_or_path: str | PathLike[str]) -> Model:
    """Load a model to query and predict with.

    Parameters
    ----------
    name_or_path : str or path
        An output directory of `bnsl learn`, its model.json, a network file, or the name of a bundled network.

    Returns
    -------
    Model
        The model.

    Raises
    ------
    BnslError
        If there is no such model, or a file is corrupt or in a newer format.
    """
    return Model(read_ensemble(str(name_or_path)))


def predict_rows(
    model: Model,
    data: "pd.DataFrame | str | PathLike[str]",
    target: str | None,
    seed: int,
    table: Mapping[str, Any] | None,
) -> PredictedTable | ImputedTable:
    """Return the result of `Model.predict` before its conversion to a DataFrame or to CSV."""
    ensemble = model._ensemble
    target_index = None if target is None else ensemble.get_variable_index(target)
    evidence = _load_evidence(ensemble, data, target_index, table)
    if target_index is None:
        return ImputedTable(ensemble, evidence, impute_missing(ensemble, evidence, seed))
    return PredictedTable(ensemble, evidence, target_index, predict_target(ensemble, evidence, target_index, seed))


def forecast_rows(
    model: Model,
    data: "pd.DataFrame | str | PathLike[str]",
    step_count: int,
    target: str | None,
    seed: int,
    table: Mapping[str, Any] | None,
) -> tuple[list[str], list[list[Any]], list[str]]:
    """Return the header, the rows and the notes of `Model.forecast`."""
    ensemble = model._ensemble
    target_index = None if target is None else ensemble.get_variable_index(target)
    history = _load_evidence(ensemble, data, None, table)
    return *forecast_series(ensemble, history, step_count, target_index, seed), history.notes


def score_table(
    model: Model, data: "pd.DataFrame | str | PathLike[str]", seed: int, table: Mapping[str, Any] | None
) -> PredictedTable:
    """Return the result of `Model.log_likelihood` before its conversion to a DataFrame or to CSV."""
    evidence = _load_evidence(model._ensemble, data, None, table, is_scoring=True)
    return PredictedTable(model._ensemble, evidence, None, score_rows(model._ensemble, evidence, seed))


def score_latent_variables(
    model: Model, data: "pd.DataFrame | str | PathLike[str]", seed: int, table: Mapping[str, Any] | None
) -> PredictedTable:
    """Return the result of `Model.latent_scores` before its conversion to a DataFrame or to CSV."""
    evidence = _load_evidence(model._ensemble, data, None, table)
    return PredictedTable(model._ensemble, evidence, None, predict_latent_scores(model._ensemble, evidence, seed))


def _load_evidence(
    ensemble: Ensemble,
    data: "pd.DataFrame | str | PathLike[str]",
    target_index: int | None,
    table: Mapping[str, Any] | None,
    is_scoring: bool = False,
) -> EvidenceTable:
    settings = validate_values(TableSettings, table or {})
    if isinstance(data, str | PathLike):
        return read_evidence(ensemble, data, target_index, settings, is_scoring)
    from bnsl_cli.reading.formats.frames import convert_frame, expose_time_index

    raw_table = convert_frame(data)
    index_columns = convert_frame(expose_time_index(data)).columns[: -data.shape[1]] if ensemble.timeline else []
    return encode_evidence(ensemble, raw_table, target_index, settings, None, is_scoring, index_columns)


def _convert_output(
    output: PredictedTable | ImputedTable, data: "pd.DataFrame | str | PathLike[str]"
) -> "pd.DataFrame":
    """Return `output` as a DataFrame, and issue its notes as warnings for the caller of the Model method."""
    frame = output.to_frame(None if isinstance(data, str | PathLike) else data)
    for note in output.evidence.notes:
        warnings.warn(note, stacklevel=3)
    return frame
