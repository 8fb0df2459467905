"""Time one Python peer's search: python time_python.py PEER TASK SCORE DATA.csv

For each repeat it prints a line: the CPU seconds, then the arcs as from>to.
"""

import sys
import time

import pandas as pd

MAX_PARENTS = 12
SIGNIFICANCE_LEVEL = 0.01
BIC_PENALTY_FACTOR = 1.0
MAX_REPEATS = 5
MAX_TOTAL_SECONDS = 2


def prepare_pyagrum(task, score, path):
    """Load the data at `path`, and return a function that runs pyAgrum's search `task` and returns its arcs."""
    import pyagrum as gum

    gum.setNumberOfThreads(1)
    data = pd.read_csv(path, dtype="category")

    def run_search():
        learner = gum.BNLearner(data)
        learner.setNumberOfThreads(1)
        if task == "pc":
            learner.usePC().useG2Test().setPCAlpha(SIGNIFICANCE_LEVEL)
        else:
            {"bic": learner.useScoreBIC, "bdeu": learner.useScoreBDeu}[score]()
            learner.useNoPrior().setMaxIndegree(MAX_PARENTS)
            if task == "k2":
                learner.useK2(list(range(learner.nbCols())))
            else:
                {"hc": learner.useGreedyHillClimbing, "tabu": learner.useLocalSearchWithTabuList}[task]()
        return [tuple(map(learner.nameFromId, arc)) for arc in learner.learnDAG().arcs()]

    return run_search


def prepare_flop(_task, _score, path):
    """Load the data at `path`, and return a function that runs FLOP without restarts and returns its arcs."""
    from flopsearch import flop

    data = pd.read_csv(path)
    return lambda: zip(
        *(data.columns[ends] for ends in flop(data.to_numpy(), BIC_PENALTY_FACTOR, restarts=0).nonzero()), strict=True
    )


def prepare_pgmpy(task, score, path):
    """Load the data at `path`, and return a function that runs pgmpy's search `task` and returns its arcs."""
    from pgmpy.causal_discovery import GES, HillClimbSearch
    from pgmpy.estimators import TreeSearch
    from pgmpy.structure_score import BIC, BDeu

    data = pd.read_csv(path, dtype="category")
    if task in ("mwst", "tan"):
        options = {"estimator_type": "tan", "class_node": data.columns[0]} if task == "tan" else {}
        return lambda: TreeSearch(data, data.columns[1], 1).estimate(show_progress=False, **options).edges()

    def run_search():
        scorer = BIC(data) if score == "bic" else BDeu(data, equivalent_sample_size=1)
        if task == "ges":
            return GES(scoring_method=scorer, return_type="dag").fit(data).causal_graph_.edges()
        options = {"tabu_length": 100 if task == "tabu" else 0, "max_indegree": MAX_PARENTS, "show_progress": False}
        return HillClimbSearch(scoring_method=scorer, return_type="dag", **options).fit(data).causal_graph_.edges()

    return run_search


def prepare_causal_learn(task, _, path):
    """Load the data at `path`, and return a function that runs causal-learn's search `task` and returns its arcs."""
    from causallearn.search.ConstraintBased.PC import pc
    from causallearn.search.ScoreBased.ExactSearch import bic_exact_search
    from causallearn.search.ScoreBased.GES import ges

    if task == "exact":
        frame = pd.read_csv(path)
        centred = (frame - frame.mean()).to_numpy()
        return lambda: zip(*(frame.columns[ends] for ends in bic_exact_search(centred)[0].nonzero()), strict=True)
    data = pd.read_csv(path, dtype="category")
    codes = data.apply(lambda column: column.cat.codes).to_numpy()
    learn_graph = {
        "pc": lambda: pc(codes, SIGNIFICANCE_LEVEL, "gsq", show_progress=False).G,
        "ges": lambda: ges(codes, "local_score_BDeu")["G"],
    }[task]
    # An edge has -1 at each end without an arrowhead.
    return lambda: zip(*(data.columns[ends] for ends in (learn_graph().graph == -1).nonzero()), strict=True)


def main(peer, *arguments):
    prepare_search = {
        "pyAgrum": prepare_pyagrum,
        "pgmpy": prepare_pgmpy,
        "causal-learn": prepare_causal_learn,
        "FLOP": prepare_flop,
    }[peer]
    total_seconds = 0
    for _ in range(MAX_REPEATS):
        run_search = prepare_search(*arguments)
        start = time.process_time()
        arcs = list(run_search())
        seconds = time.process_time() - start
        print("timed", seconds, *(f"{parent}>{child}" for parent, child in arcs), flush=True)
        total_seconds += seconds
        if total_seconds > MAX_TOTAL_SECONDS:
            break


if __name__ == "__main__":
    main(*sys.argv[1:])
