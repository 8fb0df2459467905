# Figures 20 and 21 of Contaldi (2016): the share of edges present at the start (POI).
# The figure to look at is against-poi.
name: thesis-figures-20-21
seed: 1
networks:
  - {use: ../../networks/thesis/alarm.bif, rows: [70], cpu_limit: 4000}
datasets: 20
column_order: declared
params: {rules: released, poi: [0, 0.25, 0.5, 0.75, 1]}
algorithms:
  - ga
  - {use: sirg, label: sirg-0.9, alpha: 0.9}
  - {use: sirg, label: sirg-0.5, alpha: 0.5}
  - dig-sirg
report:
  metrics: [f1, sensitivity, specificity, score]
  correction: none
