# Figures 12 to 15 of Contaldi (2016): the Standard GA against five baselines.
name: thesis-figures-12-15
seed: 1
networks:
  - {use: asia, rows: [50, 1000], cpu_limit: 200}
  - {use: ../../networks/thesis/alarm.bif, rows: [30, 50, 70, 100, 1000], cpu_limit: 4000}
  - {use: ../../networks/thesis/hepar2.bif, rows: [100, 1000], cpu_limit: 12000}
datasets: 20
column_order: declared
params: {rules: released}
algorithms:
  - ga
  - hc
  - mwst
  - k2
  - tan
  - {use: pc, df: declared}
report:
  metrics: [f1, sensitivity, specificity, score]
  correction: none
