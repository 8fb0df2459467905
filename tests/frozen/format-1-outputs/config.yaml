name: old
networks: [{random: {nodes: 4}}]
rows: 50
datasets: 2
algorithms: [empty]
report: {metrics: [f1]}
