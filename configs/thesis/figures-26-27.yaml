# Figures 26 and 27 of Contaldi (2016): random against elite-guided parent limiting, with the true
# graph's own largest number of parents as the cap.
name: thesis-figures-26-27
seed: 1
networks:
  - {use: ../../networks/thesis/alarm.bif, rows: [70, 1000], cpu_limit: 4000}
  - {use: ../../networks/thesis/insurance.bif, rows: [50, 1000], cpu_limit: 1000}
  - {use: ../../networks/thesis/hepar2.bif, rows: [100, 1000], cpu_limit: 12000}
datasets: 20
column_order: declared
params: {rules: released}
algorithms:
  - {use: dig-sirg, max_parents: {alarm: 4, insurance: 3, hepar2: 6}}
  - {use: pare-dig-sirg, max_parents: {alarm: 4, insurance: 3, hepar2: 6}}
report:
  metrics: [f1, sensitivity, specificity, score]
  correction: none
