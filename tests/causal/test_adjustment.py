import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bnsl_cli.causal.adjustment import assign_covariate_roles
from bnsl_cli.core.knowledge import Knowledge
from bnsl_cli.graph.graph import Graph


def assign_roles(graphs, treatment, outcome, names, **knowledge):
    no_variables = np.zeros(len(names), bool)
    constraints = Knowledge(**knowledge).build_constraints(names)
    return assign_covariate_roles(graphs, constraints, treatment, outcome, no_variables, no_variables)


@given(st.integers(0, 10**6))
def test_every_offered_set_satisfies_the_back_door_criterion(seed):
    rng = np.random.default_rng(seed)
    arcs = np.triu(rng.random((8, 8)) < 0.4, 1)
    treatment, outcome = sorted(rng.choice(8, 2, replace=False).tolist())
    roles = assign_roles([arcs], treatment, outcome, list("abcdefgh"))
    graph = nx.DiGraph(arcs)
    graph.add_edge(treatment, outcome)
    descendants = nx.descendants(graph, treatment)
    graph.remove_edges_from(list(graph.out_edges(treatment)))
    for mask in (roles.essential, roles.essential | roles.optional):
        adjustment_set = set(np.flatnonzero(mask).tolist())
        assert not adjustment_set & descendants
        assert nx.is_d_separator(graph, treatment, outcome, adjustment_set)


def test_each_kind_of_covariate_gets_its_role():
    names = ["t", "y", "confounder", "instrument", "predictor", "mediator", "early collider", "collider", "unknown"]
    pairs = [("confounder", "t"), ("confounder", "y"), ("instrument", "t"), ("predictor", "y"), ("t", "mediator")]
    pairs += [("mediator", "y"), ("instrument", "early collider"), ("predictor", "early collider")]
    pairs += [("t", "collider"), ("y", "collider"), ("unknown", "y")]
    graphs = [Graph.from_pairs(names, [*pairs, arc]).arcs for arc in (("unknown", "t"), ("t", "unknown"))]
    roles = {role: np.array(names)[mask].tolist() for role, mask in vars(assign_roles(graphs, 0, 1, names)).items()}
    assert roles == {
        "essential": ["confounder", "predictor"],
        "optional": ["instrument"],
        "unsettled": ["unknown"],
        "affected": ["mediator", "collider"],
    }


def test_a_later_tier_is_never_adjusted_for_even_without_an_arc():
    names = ["t", "y", "later"]
    graphs = [Graph.from_pairs(names, [("later", "y")]).arcs]
    assert assign_roles(graphs, 0, 1, names).essential[2]
    assert assign_roles(graphs, 0, 1, names, tiers=[["t"], ["later"], ["y"]]).affected[2]
