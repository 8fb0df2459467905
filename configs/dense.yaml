# Dense and scale-free linear Gaussian networks, beside FLOP. A peer that is not installed is left out, with a message.
name: dense
seed: 1
networks:
  - name: 50 nodes, degree 8
    random: {kind: linear, min_weight: 0.25, nodes: 50, arcs_per_node: 4, seed: [1, 2, 3, 4, 5]}
    rows: 1000
  - name: 40 nodes, degree 6
    random: {kind: linear, min_weight: 0.25, nodes: 40, arcs_per_node: 3, seed: [1, 2, 3, 4, 5]}
    rows: 150
  - name: 100 nodes, degree 4
    random: {kind: linear, min_weight: 0.25, nodes: 100, arcs_per_node: 2, seed: [1, 2, 3, 4, 5]}
    rows: 1000
  - name: 50 nodes, scale-free
    random: {kind: linear, min_weight: 0.25, topology: scale-free, nodes: 50, arcs_per_node: 3, seed: [1, 2, 3, 4, 5]}
    rows: 1000
datasets: 1
algorithms:
  - posterior
  - {use: memetic, score: bic-g, penalty_discount: 2, patience: 10}
  - {use: boss, score: bic-g, penalty_discount: 2, restarts: [0, 20]}
  - {use: flop, restarts: [0, 20]}
report:
  baseline: posterior
  metrics: [cpdag_shd, f1, score]
