# Figures 16 to 19 of Contaldi (2016): the Standard GA against the site-specific rate variants.
name: thesis-figures-16-19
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
  - {use: sirg, label: sirg-0.9, alpha: 0.9}
  - {use: sirg, label: sirg-0.5, alpha: 0.5}
  - dig-sirg
report:
  metrics: [f1, sensitivity, specificity, score]
  correction: none
