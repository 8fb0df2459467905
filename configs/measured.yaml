# Measured variables: five kinds of random network and three published ones, beside R bnlearn and Tetrad.
# A peer that is not installed is left out, with a message.
name: measured
seed: 12
networks:
  - {name: linear, random: {kind: linear, nodes: 25, max_parents: 3, seed: [101, 102, 103, 104]}}
  - {name: non-gaussian, random: {kind: non-gaussian, nodes: 25, max_parents: 3, seed: [101, 102, 103, 104]}}
  - {name: monotone, random: {kind: monotone, nodes: 25, max_parents: 3, seed: [101, 102, 103, 104]}}
  - {name: curved, random: {kind: curved, nodes: 25, max_parents: 3, seed: [101, 102, 103, 104]}}
  - {name: mixed, random: {kind: mixed, nodes: 25, max_parents: 3, max_states: 4, seed: [101, 102, 103, 104]}}
  - ecoli70
  - magic-niab
  - magic-irri
rows: [200, 2000]
datasets: 2
algorithms:
  - posterior
  - {use: tabu, score: bic-cg}
  - bnlearn-tabu
  - command: [java, -cp, ../examples/tetrad.jar, ../examples/WithTetrad.java, "{data}", "{out}", "{seed}", "{score}", "{penalty}"]
    label: tetrad-boss
    # On measurements alone, the degenerate Gaussian score is the usual linear one.
    score: [degenerate, basis]
    penalty: [1, 2, 4]
    files: [../examples/tetrad.jar]
    install: install Java 21, and save Tetrad 7.6.8's launch jar as examples/tetrad.jar
report:
  baseline: posterior
  metrics: [cpdag_shd, f1]
