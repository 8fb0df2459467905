# Figure 10 of Contaldi (2016): Pearson's χ² against G² in the Opt0SS super-structure.
name: thesis-figure-10
seed: 1
networks:
  - {use: ../../networks/thesis/insurance.bif, rows: [50, 100, 1000], cpu_limit: 1000}
  - {use: ../../networks/thesis/alarm.bif, rows: [30, 50, 70, 100, 1000], cpu_limit: 4000}
datasets: 30
column_order: declared
algorithms:
  - {use: opt0ss, label: chi2, test: chi2}
  - {use: opt0ss, label: g2, test: g2}
report:
  metrics: [f1, sensitivity, specificity]
  correction: none
