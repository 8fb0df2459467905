# Table X and Figures 29 and 30 of Contaldi (2016): the final comparison.
name: thesis-table-x
seed: 1
networks:
  - {use: ../../networks/thesis/alarm.bif, rows: [70, 1000], cpu_limit: 4000}
  - {use: ../../networks/thesis/insurance.bif, rows: [50, 1000], cpu_limit: 1000}
  - {use: ../../networks/thesis/hepar2.bif, rows: [100, 1000], cpu_limit: 12000}
datasets: 20
column_order: declared
params: {rules: released, population: 100, generations: 100}
algorithms:
  - {use: dig-sirg, max_parents: {alarm: 4, insurance: 3, hepar2: 6}}
  - {use: pare-dig-sirg, max_parents: {alarm: 4, insurance: 3, hepar2: 6}}
  - {use: spare-dig-sirg, max_parents: 12}
report:
  metrics: [f1, sensitivity, specificity, score]
  correction: none
  published:
    file: published.csv
    table: X
    runs: 20
    credit: Carlo Contaldi, M.S. thesis, University of Illinois at Chicago, 2016, Table X
