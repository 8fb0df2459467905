# Figures 22 and 23 of Contaldi (2016): random against elite-guided parent limiting, with a cap of 12.
name: thesis-figures-22-23
seed: 1
networks:
  - {use: ../../networks/thesis/alarm.bif, rows: [70, 1000], cpu_limit: 4000}
  - {use: ../../networks/thesis/insurance.bif, rows: [50, 1000], cpu_limit: 1000}
  - {use: ../../networks/thesis/hepar2.bif, rows: [100, 1000], cpu_limit: 12000}
datasets: 20
column_order: declared
params: {rules: released, max_parents: 12}
algorithms:
  - dig-sirg
  - pare-dig-sirg
report:
  metrics: [f1, sensitivity, specificity, score]
  correction: none
