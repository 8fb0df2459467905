# Sparse networks of 25 variables, with up to three latent factors that each drive seven of them.
name: latent
seed: 1
networks:
  - {name: linear, random: {kind: linear, nodes: 25, arcs_per_node: 1, factors: [0, 1, 2, 3], seed: [1, 2, 3, 4, 5]}}
  - {name: mixed, random: {kind: mixed, nodes: 25, arcs_per_node: 1, factors: [0, 1, 2, 3], seed: [1, 2, 3, 4, 5]}}
rows: 1000
datasets: 1
algorithms:
  - posterior
  - {use: posterior, label: without latents, latent: none}
metrics: [details.latent_variables]
report:
  baseline: posterior
  metrics: [skeleton_f1, fp, fn, latent_variables, cpu_seconds]
