name: format-1
seed: 1
networks: [asia]
rows: [100]
datasets: 3
cpu_limit: 60
algorithms:
  - hc
  - {use: spare-dig-sirg, generations: 3, label: spare}
  - opt0ss
report:
  metrics: [f1, score]
