# An experiment: every algorithm runs on the same datasets, sampled from each network at each size.
# `bnsl run FILE --dry-run` checks this file. Run it again after an edit, and only what is new is computed.

seed: 1
rows: [100, 1000]            # the dataset sizes
datasets: 10                 # repeats of each size; fewer than 6 cannot show a significant difference
cpu_limit: 60                # CPU seconds a run; at the cap, a run gives its best graph so far

networks:                    # `bnsl networks` lists the bundled ones
  - asia
  # - {use: alarm, rows: [70, 1000], cpu_limit: 600}    # settings for one network
  # - mine.bif                                          # paths are relative to this file
  # - {use: mine.csv, rows: [200]}                      # subsamples of a table
  # - {random: {nodes: 20, arcs_per_node: 1.5, states: 3, seed: 1}}

algorithms:                  # `bnsl algorithms` lists them, and `bnsl algorithms tabu` one's parameters
  - posterior
  - hc
  - {use: tabu, score: [bdeu, bic]}                     # a list makes a grid
  - random                                              # a control; so are `empty` and `truth`
  # - {use: sirg, label: sirg-0.5, alpha: 0.5}
  # - {use: "mine.py:learn", label: mine}               # your function: a DataFrame in, (from, to) pairs out
  # - {command: [Rscript, mine.R, "{data}", "{out}", "{seed}"], label: mine-in-r}

# report:
#   metrics: [f1, cpdag_shd, sid, held_out_loglik]
#   baseline: hc
