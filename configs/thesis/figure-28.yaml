# Figure 28 of Contaldi (2016): how SPaRe's caps on parents adapt. The figure to look at is caps.
name: thesis-figure-28
seed: 1
networks:
  - {use: ../../networks/thesis/alarm.bif, rows: [70, 1000], cpu_limit: 4000}
datasets: 20
column_order: declared
params: {rules: released}
algorithms:
  - {use: spare-dig-sirg, max_parents: 12}
report:
  metrics: [f1, sensitivity, specificity, score]
  correction: none
