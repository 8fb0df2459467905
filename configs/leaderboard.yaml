# Our best algorithms beside every installed peer, on each kind of data and under one CPU limit.
# A peer is left out where it is not installed, or cannot take the data.
name: leaderboard
seed: 1
networks:
  - {name: discrete, random: {nodes: 15, max_states: 4, max_parents: 3, resample: true}}
  - {name: linear, random: {kind: linear, nodes: 15, resample: true}}
  - {name: dense, random: {kind: linear, nodes: 15, arcs_per_node: 3, min_weight: 0.25, resample: true}}
  - {name: non-gaussian, random: {kind: non-gaussian, nodes: 15, resample: true}}
  - {name: monotone, random: {kind: monotone, nodes: 15, resample: true}}
  - {name: curved, random: {kind: curved, nodes: 15, resample: true}}
  - {name: mixed, random: {kind: mixed, nodes: 15, max_states: 3, resample: true}}
  - {name: product, random: {kind: product, nodes: 15, max_parents: 2, resample: true}}
  - {name: sign-flip, random: {kind: sign-flip, nodes: 15, max_parents: 2, resample: true}}
  - {name: variance, random: {kind: variance, nodes: 15, max_parents: 2, resample: true}}
  - {name: factors, random: {kind: linear, nodes: 15, arcs_per_node: 1, factors: 1, resample: true}}
  - {name: dynamic, random: {kind: dynamic, nodes: 8, lags: 2, resample: true}}
  - child
  - {use: light-tunnel, optional: true}
rows: 800
datasets: 4
cpu_limit: 10
algorithms:
  - posterior
  - {use: boss, label: bnsl-boss}
  - flop
  - dagma
  - causal-learn-pc
  - causal-learn-boss
  - pgmpy-hc
  - pyagrum-miic
  - bnlearn-tabu
  - tigramite-pcmci
report:
  baseline: posterior
  metrics: [cpdag_shd, auroc, cpu_seconds]
