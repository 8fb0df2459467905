# The built-in searches for categorical data, on the thesis's four networks.
name: field
seed: 1
networks: [asia, insurance, alarm, hepar2]
rows: [100, 1000, 10000]
datasets: 10
cpu_limit: 60
algorithms:
  - posterior
  - {use: memetic, patience: 20}
  - hc
  - tabu
  - annealing
  - ges
  - boss
  - order-search
  - {use: exact, networks: [asia, insurance], max_parents: {asia: 12, insurance: 4}}  # at most 27 variables
  - mmhc
  - sparse-candidate
  - pc
  - gs
  - ic
  - tpda
  - rai
  - cb
  - optimal-reinsertion
  - k2
  - k2ga
  - chain-ga
  - mwst
  - tan
  - ga
  - sirg
  - dig-sirg
  - pare-dig-sirg
  - spare-dig-sirg
  - hsl-ga
  - larranaga-ga
  - carvalho-ccga
  - wong-ccga
  - graph-ga
  - opt0ss
  - opt01ss
report:
  baseline: posterior
  metrics: [f1, cpdag_shd, score]
