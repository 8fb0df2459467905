# Small networks, and networks with many states.
# The last entry needs R bnlearn. Without it, the entry is left out, with a message.
name: held-out
seed: 2027
networks: [asia, sachs, survey, barley, mildew, pathfinder, munin1]
rows: [100, 1000]
datasets: 3
algorithms:
  - posterior
  - {use: tabu, score: [bdeu, k2, fnml], prior: [uniform, sparse]}
  - bnlearn-hc
report:
  baseline: posterior
  metrics: [f1, skeleton_f1, cpdag_shd]
