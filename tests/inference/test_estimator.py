import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from bnsl_cli import NetworkClassifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@parametrize_with_checks([NetworkClassifier()])
def test_classifier_passes_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_cross_validation_accepts_text_and_missing_values(clinic):
    features = clinic.drop(columns="diabetes")
    scores = cross_val_score(NetworkClassifier(), features, clinic.diabetes, cv=3, scoring="roc_auc")
    # The table was simulated with a logistic regression on these two columns.
    true_parents = clinic[["glucose", "bmi"]]
    true_parents = true_parents.fillna(true_parents.mean())
    expected = cross_val_score(LogisticRegression(), true_parents, clinic.diabetes, cv=3, scoring="roc_auc")
    assert scores == pytest.approx(expected, abs=0.02)


def test_knowledge_refers_to_the_target_by_its_series_name(clinic):
    fitted = NetworkClassifier(knowledge={"roots": ["diabetes"]}).fit(clinic[["glucose"]], clinic.diabetes)
    assert fitted.arcs_ == [("diabetes", "glucose")]


def test_classifier_accepts_date_and_boolean_features(clinic):
    features = pd.DataFrame({"old": clinic.age > 50, "seen": pd.date_range("2020", periods=len(clinic))})
    assert NetworkClassifier().fit(features, clinic.diabetes).arcs_ in ([("old", "diabetes")], [("diabetes", "old")])


def test_a_date_feature_does_not_make_predictions_depend_on_other_rows():
    walk = np.random.default_rng(0).normal(size=200).cumsum()
    features = pd.DataFrame({"day": np.arange(200), "level": walk})
    classifier = NetworkClassifier().fit(features, walk > np.median(walk))
    assert classifier.predict_proba(features[100:101]) == pytest.approx(classifier.predict_proba(features)[100:101])
