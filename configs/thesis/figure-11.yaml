# Figure 11 of Contaldi (2016): the Opt0SS super-structure against Opt01SS.
name: thesis-figure-11
seed: 1
networks:
  - {use: ../../networks/thesis/insurance.bif, rows: [50, 100, 1000], cpu_limit: 1000}
  - {use: ../../networks/thesis/alarm.bif, rows: [30, 50, 70, 100, 1000], cpu_limit: 4000}
datasets: 30
column_order: declared
algorithms:
  - opt0ss
  - opt01ss
report:
  metrics: [f1, sensitivity, specificity]
  correction: none
