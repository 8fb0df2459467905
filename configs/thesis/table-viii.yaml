# Table VIII of Contaldi (2016): the share of pairs that the Opt0SS super-structure keeps.
name: thesis-table-viii
seed: 1
networks:
  - {use: ../../networks/thesis/insurance.bif, rows: [50, 100, 1000], cpu_limit: 1000}
  - {use: ../../networks/thesis/alarm.bif, rows: [30, 50, 70, 100, 1000], cpu_limit: 4000}
# The thesis has 30. Over only eight cells, the noise of so few would fail the check for about one seed in
# 35. More datasets end those false alarms, and make a real difference stand out more.
datasets: 300
column_order: declared
algorithms:
  - opt0ss
report:
  metrics: [edges_kept_pct, f1, sensitivity, specificity]
  correction: none
  published:
    file: published.csv
    table: VIII
    runs: 30
    credit: Carlo Contaldi, M.S. thesis, University of Illinois at Chicago, 2016, Table VIII
