"""The paragraph of the methods section that describes the data."""

from pathlib import PurePath
from typing import Any

from bnsl_cli.experiment.store.manifest import ExperimentCondition, NetworkInfo
from bnsl_cli.networks.random_dynamic import AUTOCORRELATION_SPREAD, COEFFICIENT_RANGE
from bnsl_cli.report.continuous_data import describe_preprocessing
from bnsl_cli.report.formatting import format_count, format_distinct_settings, format_list, format_setting
from bnsl_cli.report.grouped_results import GroupedResults

COLUMN_ORDER_PHRASES = {
    "shuffled": "shuffled for each dataset",
    "declared": "kept in their declared order",
    "best": "in the best order, with each parent before its children",
    "worst": "in the worst order, which is the reverse of one with each parent before its children",
}
NOISE_PHRASES = {
    "wrong": "each cell took another of its variable's values with that probability",
    "missing": "each value was missing with that probability, completely at random",
    "merged": "two random states became one in that fraction of the variables, among those with three or more",
    "hidden": "that fraction of the variables was latent, and the truth was the maximal ancestral graph over the rest",
}
SOURCE_PHRASES = {"network": "the network", "random": "the random network", "table": "the table"}
VARIABLE_NOISE_KINDS = ("hidden", "merged")
"""The kinds of noise that affect a subset of the variables. A condition's `design` lists the subset under that key."""


def describe_data(study: GroupedResults) -> str:
    """Return the paragraph on the data sources, preprocessing, noise, column orders and seed of `study`."""
    manifest = study.manifest
    conditions_by_network: dict[str, list[ExperimentCondition]] = {}
    for condition in manifest.cases:
        conditions_by_network.setdefault(condition.network, []).append(condition)
    sentences = [
        _describe_source(manifest.networks[name], conditions) for name, conditions in conditions_by_network.items()
    ]
    if any(condition.sortability for condition in manifest.cases):
        sentences.append(
            "Sortability is the fraction of directed paths along which the variance, or the R² on all other variables, "
            "rises (Reisach et al. 2021, 2023). At 0.5, it does not give the causal order away."
        )
    sentences += _describe_dynamic_networks(study) + _describe_groups(study)
    sentences += describe_preprocessing(manifest) + _describe_noise(study) + _describe_missing_values(study)
    column_orders = dict.fromkeys(condition.column_order or manifest.column_order for condition in manifest.cases)
    order_phrase = format_list([COLUMN_ORDER_PHRASES[order] for order in column_orders])
    sentences.append(
        f"Every algorithm was run once on each of the same datasets, with the columns {order_phrase}. "
        f"All random numbers derive from seed {manifest.seed}."
    )
    return " ".join(sentences)


def _describe_dynamic_networks(study: GroupedResults) -> list[str]:
    """Return sentences on the model and the evaluation of dynamic networks, or none if `study` has none."""
    if not any(network.lagged_variables for network in study.manifest.networks.values()):
        return []
    low, high = COEFFICIENT_RANGE
    return [
        "A dynamic network was a stable structural vector autoregression with standard normal noise, after Runge "
        f"(2020). Coefficients between variables had a random sign and a magnitude uniform from {low} to {high}. Each "
        "variable's coefficient on its previous value was uniform from "
        f"max(0, autocorrelation - {AUTOCORRELATION_SPREAD}) to autocorrelation.",
        "Each of its samples was one stationary series, whose rows also held the values at each lag. The searches were "
        "given these lagged variables as roots, and the held-out rows were an independent series.",
        "Arcs from lagged variables were directed in every CPDAG, pairs of lagged variables were not counted, and "
        "scores and likelihoods were conditional on the lagged variables.",
    ]


def _describe_groups(study: GroupedResults) -> list[str]:
    """Return sentences on grouped rows, or none if `study` has none."""
    if not any("group_size" in condition.design for condition in study.manifest.cases):
        return []
    sentences = [
        "With a group_size, each variable was computed from its parents and from a normal number, of whose variance "
        "the fraction intraclass_correlation was common to a group of rows. Held-out rows came from new groups.",
        "Built-in algorithms were given each row's group, unless ignore_groups was set.",
    ]
    if any(series.algorithm.kind in ("function", "command") for series in study.series):
        sentences.append("Functions got the groups if they declared that argument, and commands did not get them.")
    return sentences


def _describe_noise(study: GroupedResults) -> list[str]:
    """Return sentences on the noise levels of `study` and the affected variables, or none if it has no noise."""
    levels = list(dict.fromkeys(condition.noise for condition in study.manifest.cases))
    definitions = [
        f"With '{kind}', {phrase}." for kind, phrase in NOISE_PHRASES.items() if any(kind in level for level in levels)
    ]
    if not definitions:
        return []
    variable_sentences = dict.fromkeys(
        f"On {condition.network} with {condition.noise}, "
        f"the {kind} variables were {format_list(list(condition.design[kind]))}."
        for condition in study.manifest.cases
        for kind in VARIABLE_NOISE_KINDS
        if kind in condition.design
    )
    return [
        f"The noise levels were {format_list(levels)}. Each was applied to the same clean datasets.",
        *definitions,
        *variable_sentences,
        "Held-out rows got no wrong or missing values.",
    ]


def _describe_missing_values(study: GroupedResults) -> list[str]:
    """Return sentences on the number of missing values in `study` and their imputation, or none if it has none."""
    sentences = [
        f"{network.name} had {format_count(missing_count, 'missing value')}."
        for network in study.manifest.networks.values()
        if (missing_count := network.origin.get("blanks"))
    ]
    if not sentences and not any("missing" in condition.noise for condition in study.manifest.cases):
        return []
    sentences.append(
        "No row was dropped for its missing values. Built-in algorithms searched five imputed datasets, drawn by "
        "stochastic EM under the assumption that values are missing at random, and scores are those of one imputed "
        "dataset."
    )
    if any(series.algorithm.kind in ("function", "command") for series in study.series):
        sentences.append("Functions and commands got the data without imputation.")
    return sentences


def _describe_source(network: NetworkInfo, conditions: list[ExperimentCondition]) -> str:
    """Return sentences on `network`, and on the datasets that `conditions` draw from it."""
    properties = [format_count(len(network.variables) - len(network.lagged_variables), "variable")]
    if network.arcs is not None:
        properties.append(format_count(len(network.arcs), "arc"))
    # The parent directory distinguishes two versions of a network file. The rest of the path is private.
    origin = {
        key: "/".join(PurePath(value).parts[-2:]) if key in ("file", "reference") and isinstance(value, str) else value
        for key, value in network.origin.items()
    }
    column_notes = [note.partition(": ")[2] or note for note in origin.pop("notes", ())]
    properties += _format_assignments(origin | {"blanks": None, "resample": None})
    source = f"{SOURCE_PHRASES[network.kind]} {network.name} ({', '.join(properties)})"
    sentence = f"From {source} we drew {_describe_samples(network, conditions)}"
    if any(condition.held_out_rows for condition in conditions):
        held_out_counts = format_distinct_settings(condition.held_out_rows for condition in conditions)
        sentence += f", with {held_out_counts} further rows held out"
    design_values: dict[str, list[Any]] = {}
    for condition in conditions:
        for key, value in condition.design.items():
            if key not in VARIABLE_NOISE_KINDS:
                design_values.setdefault(key, []).append(value)
    if design := [f"{key} = {format_distinct_settings(values)}" for key, values in design_values.items()]:
        sentence += f" ({format_list(design)})"
    if knowledge := _format_assignments(conditions[0].knowledge or {}):
        sentence += f"; the searches were given {format_list(knowledge)}"
    sentences = [sentence + ".", *column_notes]
    if network.is_resampled:
        sentences.append("Each sample came from a new random network with those settings.")
    if measured := [condition.sortability for condition in conditions if condition.sortability]:
        variance, r2 = (format_distinct_settings(values[key] for values in measured) for key in ("variance", "r2"))
        sentences.append(f"Its varsortability was {variance}, and its R²-sortability {r2}.")
    return " ".join(sentences)


def _describe_samples(network: NetworkInfo, conditions: list[ExperimentCondition]) -> str:
    """Return a noun phrase for the samples of `conditions`, such as '8 forward samples each of 50 and 100 rows'."""
    if network.lagged_variables:
        noun = "sample"
    elif network.kind != "table":
        noun = "forward sample"
    else:
        noun = "training fold" if "folds" in conditions[0].design else "subsample"
    row_counts_by_sample_count: dict[int, list[str]] = {}
    for sample_count, row_count in dict.fromkeys((condition.sample_count, condition.rows) for condition in conditions):
        row_counts_by_sample_count.setdefault(sample_count, []).append(str(row_count))
    phrases = []
    for sample_count, row_counts in row_counts_by_sample_count.items():
        preposition = "each of" if len(row_counts) > 1 else "of"
        phrases.append(f"{format_count(sample_count, noun)} {preposition} {format_list(row_counts)} rows")
    return format_list(phrases)


def _format_assignments(settings: dict[str, Any]) -> list[str]:
    """Return 'name = value' for each item of `settings` that is neither None nor an empty collection."""
    return [f"{name} = {format_setting(value)}" for name, value in settings.items() if value not in (None, [], (), {})]
