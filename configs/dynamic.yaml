# Structural vector autoregressions, beside PCMCI+. A peer that is not installed is left out, with a message.
name: dynamic
seed: 1
networks:
  - name: dynamic
    random: {kind: dynamic, nodes: 10, lags: 2, autocorrelation: [0.5, 0.95], seed: [1, 2, 3, 4, 5]}
rows: [200, 1000]
datasets: 2
algorithms:
  - posterior
  - tabu
  - {use: boss, score: bic-g, penalty_discount: 2}
  - {use: tigramite-pcmci, label: pcmci+, alpha: [0.001, 0.005, 0.01, 0.02, 0.05]}
metrics:
  - {use: "link_errors.py:wrong_links", better: lower}
report:
  baseline: posterior
  metrics: [wrong_links, fp, fn, cpdag_shd]
