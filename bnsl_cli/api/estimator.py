"""A scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bnsl_cli.api.learning import learn
from bnsl_cli.reading.formats.frames import convert_frame
from bnsl_cli.reading.settings import TableSettings
from bnsl_cli.reading.tables.table import encode_observations
from bnsl_cli.registry import DEFAULT_ALGORITHM


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that learns a Bayesian network over the features and the class.

    Features may be numeric or categorical, and may have missing values. Rows count as independent.
    The class needs the `scikit-learn` extra.

    Parameters
    ----------
    algorithm : str, default="posterior"
        The structure learning algorithm.
    knowledge : dict, optional
        Structural constraints, as in `learn`. The class variable has the name of `y`, or else the name "y".
    params : dict, optional
        The algorithm's parameters.
    random_state : int, RandomState, Generator or None, default=0
        The random seed, or a generator to draw it from. None is the same as 0.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    arcs_ : list of (str, str)
        The learned arcs.
    model_ : Model
        The fitted model.
    target_ : str
        The name of the class variable in `arcs_` and `model_`.
    seed_ : int
        The seed for learning and prediction.
    """

    def __init__(
        self,
        algorithm: str = DEFAULT_ALGORITHM,
        *,
        knowledge: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = 0,
    ) -> None:
        self.algorithm = algorithm
        self.knowledge = knowledge
        self.params = params
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the network.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,)
            The class labels.

        Returns
        -------
        self : NetworkClassifier
            The fitted estimator.

        Raises
        ------
        ValueError
            If the data or a parameter is invalid.
        """
        target = str(getattr(y, "name", None) or "y")
        feature_array, y = validate_data(self, _cast_mixed_dtypes(X), y, dtype=None, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, class_codes = np.unique(y, return_inverse=True)
        frame = self._build_frame(X, feature_array)
        while target in frame:
            target += "_"
        frame[target] = pd.Categorical.from_codes(class_codes, pd.Index(list(map(str, self.classes_))))
        # An estimator must predict each row alone, whatever the other rows are.
        table = encode_observations(convert_frame(frame), TableSettings(time=("none",), group=("none",)), {}, "")
        self.target_ = target
        self.seed_ = self._draw_seed()
        learned = learn(table, self.algorithm, knowledge=self.knowledge, params=self.params, seed=self.seed_)
        self.arcs_ = learned.arcs
        self.model_ = learned.model
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Compute the posterior probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        check_is_fitted(self)
        feature_array = validate_data(
            self, _cast_mixed_dtypes(X), dtype=None, ensure_all_finite="allow-nan", reset=False
        )
        predictions = self.model_.predict(self._build_frame(X, feature_array), self.target_, self.seed_)
        return predictions[[f"p_{label}" for label in self.classes_]].to_numpy()

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples,)
            The class labels.
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def _draw_seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            return int.from_bytes(self.random_state.bytes(4), "little")
        return self.random_state or 0

    def _build_frame(self, features: Any, feature_array: np.ndarray) -> pd.DataFrame:
        """Return the features as a DataFrame with the training column names. A DataFrame keeps its dtypes."""
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(feature_array.shape[1])])
        frame = features if isinstance(features, pd.DataFrame) else pd.DataFrame(feature_array).infer_objects()
        return frame.set_axis(list(names), axis=1).reset_index(drop=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def _cast_mixed_dtypes(features: Any) -> Any:
    """Cast a DataFrame with non-numeric columns to object, since some dtypes have no common numpy type."""
    if not isinstance(features, pd.DataFrame) or all(dtype.kind in "fiu" for dtype in features.dtypes):
        return features
    return features.astype(object).where(features.notna(), np.nan)
