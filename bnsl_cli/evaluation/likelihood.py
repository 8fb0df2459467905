"""The held-out log-likelihood of a graph over categorical variables."""

import numpy as np

from bnsl_cli.data.dataset import Dataset
from bnsl_cli.distributions.fixed.dirichlet_counts import count_family, select_family_codes
from bnsl_cli.errors import BnslError
from bnsl_cli.graph.dag import list_parents
from bnsl_cli.graph.graph import Graph


def compute_held_out_log_likelihood(train: Dataset, test: Dataset, graph: Graph) -> float:
    """Return the log-likelihood of `test` in nats per row, with the CPTs of the DAG `graph` fitted to `train`.

    The CPTs are posterior means under the BDeu prior with equivalent sample size 1. Variables are matched by name.
    Each family uses the rows in which none of its values is missing.
    """
    train = train.reorder_columns(graph.names)
    test = test.reorder_columns(graph.names)
    for name, train_states, test_states in zip(graph.names, train.states, test.states, strict=True):
        if train_states != test_states:
            raise BnslError(
                "The held-out rows must declare the same states as the training rows, "
                f"but '{name}' has {test_states} in test and {train_states} in train."
            )
    total = 0.0
    for child, parents in enumerate(list_parents(graph.arcs)):
        child_codes, *parent_codes = select_family_codes(test, child, parents)
        log_densities = count_family(train, child, parents).compute_log_density(child_codes, parent_codes)
        row_count = len(child_codes)
        total += log_densities.sum() / row_count if row_count else -np.log(train.state_counts[child])
    return float(total)
