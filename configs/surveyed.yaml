# What the authors of TPDA, CB, RAI and Carvalho's coevolution reported on ALARM. docs/measurements.md has the figures.
name: surveyed
seed: 1
networks: [alarm]
rows: [3000, 10000]
datasets: 20
algorithms:
  - tpda
  - {use: tpda, label: tpda-mi, test: mi, mi_threshold: 0.01}
  - cb
  - {use: cb, label: cb-partial, order: partial}
  - rai
  - pc
  - {use: carvalho-ccga, score: bdeu}
  - k2
report:
  metrics: [fn, fp, cpdag_shd, calls, score_gap]
