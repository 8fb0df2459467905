"""The contract of every class that model.json stores."""

from dataclasses import fields, replace

import numpy as np
import pytest

from bnsl_cli.distributions.base import ConditionalDistribution
from bnsl_cli.distributions.catalogue import STORED_CLASSES, read_javascript
from bnsl_cli.distributions.design.fit import summarise_continuous_columns
from bnsl_cli.distributions.discretised.distribution import DiscretisedDistribution
from bnsl_cli.distributions.mixture.fit import DistributionFitter
from bnsl_cli.distributions.tilted.fit import TiltFitter
from bnsl_cli.scores.catalogue import make_score
from tests.helpers import simulate_random_network

DISTRIBUTION_CLASSES = [cls for cls in STORED_CLASSES if issubclass(cls, ConditionalDistribution)]


@pytest.fixture(scope="module")
def examples():
    """For each class of distribution, a fitted instance and the values of its parents in one row."""
    _, data = simulate_random_network("mixed", 300)
    name, values = next(iter(data.continuous_values.items()))
    data = replace(data, continuous_values=data.continuous_values | {name: np.maximum(values, 0.3)})
    fitter = DistributionFitter(make_score(data, "mixture"), summarise_continuous_columns(data))
    tilt_fitter = TiltFitter(fitter.context, 1 - np.eye(data.variable_count), max_parents=data.variable_count)
    examples = {}
    for child in range(data.variable_count):
        for parents in (
            np.random.default_rng(child).permutation(np.delete(range(data.variable_count), child))[:8].reshape(-1, 2)
        ):
            distribution = fitter.fit_family(child, tuple(parents.tolist()))
            for instance in (distribution, *getattr(distribution, "components", ())):
                examples[type(instance)] = instance, [data.columns[parent][0] for parent in parents]
        is_permitted = np.arange(data.variable_count) != child
        tilted, parents = tilt_fitter.add_weak_parents(fitter.fit_family(child, ()), child, (), is_permitted)
        examples[type(tilted)] = tilted, [data.columns[parent][0] for parent in parents]
    return examples


@pytest.mark.parametrize("stored_class", STORED_CLASSES)
def test_every_field_has_a_stored_key(stored_class):
    assert sorted(stored_class.STORED_TYPE.attributes.values()) == sorted(field.name for field in fields(stored_class))


@pytest.mark.parametrize("distribution_class", DISTRIBUTION_CLASSES)
def test_the_page_registers_a_class_of_the_same_name(distribution_class):
    registration = f"STORED_CLASSES.{distribution_class.STORED_TYPE.name} = {distribution_class.__name__};"
    assert registration in read_javascript()


@pytest.mark.parametrize("distribution_class", DISTRIBUTION_CLASSES)
def test_samples_follow_the_log_density(examples, distribution_class):
    distribution, parent_values = examples[distribution_class]

    def repeat_parents(row_count):
        return [np.full(row_count, value) for value in parent_values]

    sample_count = 40_000
    samples = distribution.sample(repeat_parents(sample_count), sample_count, np.random.default_rng(0))
    if isinstance(distribution, DiscretisedDistribution):
        grid = np.append(samples.min(), distribution.level_starts)
        thresholds = np.append(np.nextafter(distribution.level_starts, -np.inf), np.inf)
        cell_width = 1
    elif samples.dtype == np.uint8:
        grid = thresholds = np.arange(samples.max() + 1)
        cell_width = 1
    else:
        grid, cell_width = np.linspace(samples.min() - 3, samples.max() + 3, 10_000, retstep=True)
        thresholds = grid
    cdf = (np.exp(distribution.compute_log_density(grid, repeat_parents(len(grid)))) * cell_width).cumsum()
    empirical_cdf = np.sort(samples).searchsorted(thresholds, "right") / sample_count
    # Continuous samples are clipped to the training range, which moves the tails' mass to its ends.
    is_compared = (thresholds >= samples.min()) & (thresholds < samples.max())
    assert is_compared.any()
    assert cdf[-1] == pytest.approx(1, abs=0.01)
    assert empirical_cdf[is_compared] == pytest.approx(cdf[is_compared], abs=0.01)
