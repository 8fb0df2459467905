# Figures 24 and 25 of Contaldi (2016): each way of limiting parents, with a cap of 12 and with the
# true graph's own largest number of parents (tight).
name: thesis-figures-24-25
seed: 1
networks:
  - {use: ../../networks/thesis/alarm.bif, rows: [70, 1000], cpu_limit: 4000}
  - {use: ../../networks/thesis/hepar2.bif, rows: [100, 1000], cpu_limit: 12000}
datasets: 20
column_order: declared
params: {rules: released}
algorithms:
  - {use: dig-sirg, label: dig-sirg 12, max_parents: 12}
  - {use: dig-sirg, label: dig-sirg tight, max_parents: {alarm: 4, hepar2: 6}}
  - {use: pare-dig-sirg, label: pare-dig-sirg 12, max_parents: 12}
  - {use: pare-dig-sirg, label: pare-dig-sirg tight, max_parents: {alarm: 4, hepar2: 6}}
report:
  metrics: [f1, sensitivity, specificity, score]
  correction: none
