# The parameter study of Larrañaga et al. (1996) on ALARM: 64 settings of their genetic algorithm.
# The figures to look at are against-population, against-order and so on.
name: larranaga-alarm
seed: 1
networks:
  - {use: ../../networks/thesis/alarm.bif, rows: [3000]}
datasets: 20
# This file declares parents first, so `order: columns` gives the search a true ordering.
column_order: declared
algorithms:
  - use: larranaga-ga
    label: "n={population} pc={crossover_rate} pm={mutation_rate} {order} {limiting} {reduction}"
    population: [10, 50]
    crossover_rate: [0.5, 0.9]
    mutation_rate: [0.001, 0.01]
    order: [none, columns]
    limiting: [random, best]
    reduction: [simple, elitist]
    generations: 200
report:
  metrics: [f1, dag_shd, score_gap]
