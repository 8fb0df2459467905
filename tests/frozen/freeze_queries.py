"""Write the reference answers to pyagrum-*.json. Requires pyAgrum: python tests/frozen/freeze_queries.py"""

import json
from functools import reduce
from operator import mul
from pathlib import Path

import numpy as np
import pyagrum

from bnsl_cli import load_network, sample
from bnsl_cli.networks.library import list_bundled_networks

EVIDENCE_COUNTS = (0, 2, 4, 9)
"""The number of observed or intervened variables in each query on a network."""
JOINT_QUERY_NETWORKS = ("asia", "child", "insurance", "alarm", "hepar2", "win95pts", "hailfinder")


def convert_to_pyagrum(network):
    """Return `network` as a pyAgrum BayesNet. The tables are copied, since its BIF reader has single precision."""
    bayes_net = pyagrum.BayesNet()
    for name, states in zip(network.names, network.states, strict=True):
        bayes_net.add(pyagrum.LabelizedVariable(name, "", list(states)))
    for child, parents in enumerate(network.parents):
        for parent in reversed(parents):
            bayes_net.addArc(parent, child)
        bayes_net.cpt(child).fillWith(network.tables[child].ravel().tolist())
    return bayes_net


def generate_queries(network_name, rng):
    """Yield a random query and pyAgrum's posterior for each of EVIDENCE_COUNTS, if the network is categorical."""
    network = load_network(network_name)
    if network.continuous_variables:
        return
    evidence_rows = sample(network, len(EVIDENCE_COUNTS)).to_dict("records")
    for evidence_count, evidence_row in zip(EVIDENCE_COUNTS, evidence_rows, strict=True):
        target, *evidence_names = rng.permutation(network.names)[: evidence_count + 1].tolist()
        intervention_count = evidence_count // 4
        interventions = {name: evidence_row[name] for name in evidence_names[:intervention_count]}
        observations = {name: evidence_row[name] for name in evidence_names[intervention_count:]}
        bayes_net = convert_to_pyagrum(network)
        for name in interventions:
            for parent in bayes_net.parents(name):
                bayes_net.eraseArc(parent, bayes_net.idFromName(name))
            bayes_net.cpt(name).fillWith(1).normalize()
        states_by_name = dict(zip(network.names, network.states, strict=True))
        inference = pyagrum.LazyPropagation(bayes_net)
        inference.setEvidence({name: states_by_name[name].index(evidence_row[name]) for name in evidence_names})
        inference.addTarget(target)
        yield {
            "network": network_name,
            "target": target,
            "given": observations,
            "do": interventions,
            "answer": inference.posterior(target).tolist(),
        }


def compute_explanation_probability(bayes_net, likelihoods):
    """Return the posterior of the most probable explanation, by elimination with pyAgrum's tensors.

    LazyPropagation.mpeLog2Posterior raises "Empty tensor" for these networks in pyAgrum 3.3.1.
    """

    def eliminate_variables(method_name):
        tensors = [pyagrum.Tensor(bayes_net.cpt(node)) for node in bayes_net.nodes()]
        tensors += [
            pyagrum.Tensor().add(bayes_net.variable(name)).fillWith(weights) for name, weights in likelihoods.items()
        ]
        constant = 1.0
        for node in pyagrum.JunctionTreeGenerator().eliminationOrder(bayes_net):
            name = bayes_net.variable(node).name()
            bucket = reduce(mul, (tensor for tensor in tensors if name in tensor.names))
            tensors = [tensor for tensor in tensors if name not in tensor.names]
            if len(bucket.names) > 1:
                tensors.append(getattr(bucket, f"{method_name}Out")([name]))
            else:
                constant *= getattr(bucket, method_name)()
        return constant

    return eliminate_variables("max") / eliminate_variables("sum")


def generate_joint_queries(network_name, rng):
    """Yield random evidence of each kind, with pyAgrum's joint posterior, explanation, likelihood and information."""
    network = load_network(network_name)
    bayes_net = convert_to_pyagrum(network)
    states = dict(zip(network.names, network.states, strict=True))

    def run_inference(evidence, joint_target=None):
        inference = pyagrum.LazyPropagation(bayes_net)
        inference.setEvidence(evidence)
        if joint_target:
            inference.addJointTarget(set(joint_target))
        return inference

    def compute_joint(evidence, names):
        posterior = run_inference(evidence, names).jointPosterior(set(names))
        return posterior.reorganize(names[::-1]).toarray()

    for row in sample(network, 2).to_dict("records"):
        first, second, observed, in_set, soft, *others = rng.permutation(network.names).tolist()
        subset = sorted({row[in_set], *states[in_set][2:]})
        likelihoods = rng.uniform(0.1, 1, len(states[soft])).round(2).tolist()
        evidence = {
            observed: [float(state == row[observed]) for state in states[observed]],
            in_set: [float(state in subset) for state in states[in_set]],
            soft: likelihoods,
        }
        information = {}
        for name in (second, *others[:3]):
            joint = compute_joint(evidence, [first, name])
            ratios = joint[joint > 0] / np.outer(joint.sum(axis=1), joint.sum(axis=0))[joint > 0]
            information[name] = float(joint[joint > 0] @ np.log2(ratios))
        partial_row = {name: row[name] for name in others[::2]}
        partial_evidence = {name: states[name].index(state) for name, state in partial_row.items()}
        yield {
            "network": network_name,
            "given": {observed: row[observed], in_set: subset, soft: dict(zip(states[soft], likelihoods, strict=True))},
            "targets": [first, second],
            "joint": compute_joint(evidence, [first, second]).ravel().tolist(),
            "explanation_probability": compute_explanation_probability(bayes_net, evidence),
            "information": information,
            "row": partial_row,
            "row_probability": run_inference(partial_evidence).evidenceProbability(),
        }


def write_queries(file_name, generate, network_names):
    rng = np.random.default_rng(0)
    lines = [json.dumps(query) for name in network_names for query in generate(name, rng)]
    Path(__file__).with_name(file_name).write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    write_queries("pyagrum-queries.json", generate_queries, list_bundled_networks())
    write_queries("pyagrum-joint-queries.json", generate_joint_queries, JOINT_QUERY_NETWORKS)
