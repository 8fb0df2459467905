# How much of the true network each learner recovers: 14 cases of 10 datasets.
# The last entry runs an R script. Without R it is left out, with a message.
name: accuracy
seed: 2027
networks:
  - {use: alarm, rows: [70, 1000]}
  - {use: insurance, rows: [50, 1000]}
  - hepar2
  - child
  - hailfinder
  - win95pts
  - water
rows: [100, 1000]
datasets: 10
algorithms:
  - posterior
  - {use: hc, score: bic, label: hc-bic}
  - tabu
  - {use: tabu, score: mixture, prior: sparse, label: tabu-mixture}
  - spare-dig-sirg
  - {use: spare-dig-sirg, crossover: parent-set, label: spare-parent-set}
  - {use: spare-dig-sirg, score: mixture, prior: sparse, label: spare-mixture}
  - command: [Rscript, bagged_tabu.R, "{data}", "{out}", "{seed}"]
    label: bnlearn-bagged-tabu
    returns: cpdag
    install: install R, and in it run install.packages("bnlearn")
report:
  baseline: posterior
  metrics: [f1, skeleton_f1, cpdag_shd]
