# The parameter study of Larrañaga et al. (1996) on ASIA: 64 settings of their genetic algorithm.
# The figures to look at are against-population, against-order and so on.
name: larranaga-asia
seed: 1
networks:
  - {use: asia, rows: [500, 3000]}
datasets: 20
# This file declares parents first, so `order: columns` gives the search a true ordering.
column_order: declared
algorithms:
  - use: larranaga-ga
    label: "n={population} pc={crossover_rate} pm={mutation_rate} {order} {limiting} {reduction}"
    population: [10, 50]
    crossover_rate: [0.5, 0.9]
    mutation_rate: [0.01, 0.1]
    order: [none, columns]
    limiting: [random, best]
    reduction: [simple, elitist]
    generations: 200
report:
  metrics: [f1, dag_shd, score_gap]
