# Table X without its assumptions: the repository's own networks, and columns in random order.
name: thesis-stock
seed: 1
networks:
  - {use: alarm, rows: [70, 1000]}
  - {use: insurance, rows: [50, 1000]}
  - {use: hepar2, rows: [100, 1000]}
datasets: 20
algorithms:
  - {use: dig-sirg, label: "dig-sirg {rules}", max_parents: {alarm: 4, insurance: 3, hepar2: 6}}
  - {use: pare-dig-sirg, label: "pare-dig-sirg {rules}", max_parents: {alarm: 4, insurance: 3, hepar2: 6}}
  - {use: spare-dig-sirg, label: "spare-dig-sirg {rules}", max_parents: 12}
  - hc
  - tabu
params: {rules: [released, text]}
report:
  metrics: [f1, cpdag_shd, score, cpu_seconds]
  correction: none
