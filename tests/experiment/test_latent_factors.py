CONFIG = """
networks: [{random: {kind: linear, nodes: 12, arcs_per_node: 0.5, factors: 1}}]
rows: 1000
datasets: 1
algorithms: [posterior, {use: posterior, label: arcs only, latent: none}]
"""


def test_factors_are_hidden_from_the_data_and_the_truth(workspace):
    [condition] = workspace.make_plan(CONFIG).conditions
    assert sorted(condition.datasets.make_training_data(1).names) == sorted(f"X{number}" for number in range(1, 13))
    assert len(condition.source.info.arcs) == 6

    with_latents, without = workspace.compute_records(CONFIG).values()
    assert with_latents["details"]["latent_variables"] == 1
    assert with_latents["metrics"]["fp"] <= 1 < 8 < without["metrics"]["fp"]
    assert abs(with_latents["metrics"]["held_out_loglik"] - without["metrics"]["held_out_loglik"]) < 0.1
