# bnsl beside other libraries, on the same data and the same CPU clock.
# A peer that is not installed is left out, with a message.
name: peers
seed: 1
networks: [asia, alarm]
rows: [1000]
datasets: 10
cpu_limit: 120
algorithms:
  - {use: hc, score: bic, label: bnsl hc}
  - {use: pc, label: bnsl pc}
  - pgmpy-hc
  - pyagrum-hc
  - causal-learn-pc
  - bnlearn-hc
  - random
report:
  metrics: [f1, skeleton_f1, cpdag_shd, score]
