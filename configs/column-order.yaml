# In the manner of Kitson and Constantinou: how much does the order of the columns decide?
# The last entry needs R bnlearn. Without it, the entry is left out, with a message.
name: column-order
seed: 1
networks: [alarm, insurance]
rows: [10000]
datasets: 1
column_order: [declared, best, worst, shuffled]
orders: 20
algorithms:
  - {use: hc, score: bic}
  - {use: tabu, score: bic}
  - pc
  - bnlearn-hc
report:
  metrics: [cpdag_f1, f1]
