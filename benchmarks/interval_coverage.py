"""Measure how often 90% intervals hold the true value, for each kind of data and each kind of answer.

    python benchmarks/interval_coverage.py [SIMULATION_COUNT [SCENARIO ...]]

A cell has the coverage, and then the mean width as a multiple of a plain baseline's. The baseline of an observed mean
is the sample mean with its standard error. That of an intervention is a linear regression on all covariates in each
arm, whose own coverage is in the table too. The last columns compare the effect's RMSE with that regression's.
"""

import sys
import warnings
from collections import defaultdict

import numpy as np
from causal_scenarios import ARMS, SCENARIOS, compute_true_means, sample_study
from common import print_row
from joblib import Parallel, delayed

import bnsl_cli

ROW_COUNT = 500
Z_SCORE = 1.645
ANSWER_KINDS = ("mean", "given", "do", "arc", "effect")


def summarise_influence(values):
    """Return (estimate, low, high) for the mean of `values`."""
    return values.mean() + Z_SCORE * values.std(ddof=1) / len(values) ** 0.5 * np.array([0, -1, 1])


def compute_baselines(study):
    """Return (estimate, low, high) for each answer of each kind."""
    frame = study.frame
    outcome = frame["outcome"].to_numpy(float)
    design = np.column_stack((np.ones(len(frame)), frame[study.tiers[0]]))
    influences = []
    for arm in ARMS:
        rows = (frame["arm"] == arm).to_numpy()
        pseudo_inverse = np.linalg.pinv(design[rows])
        influence = design @ pseudo_inverse @ outcome[rows]
        influence[rows] += design.sum(axis=0) @ pseudo_inverse * (outcome - influence)[rows]
        influences.append(influence)
    effect = [summarise_influence(influences[1] - influences[0])]
    return {
        "mean": [summarise_influence(outcome)],
        "given": [summarise_influence(outcome[frame["arm"] == ARMS[0]])],
        "do": list(map(summarise_influence, influences)),
        "arc": effect,
        "effect": effect,
    }


def compute_answers(study):
    """Return what bnsl gives for the answers of `compute_baselines`. It omits an arc that is absent or not total."""
    knowledge = {"tiers": study.tiers}
    learned = bnsl_cli.learn(study.frame, knowledge=knowledge)

    def query_outcome(**evidence):
        result = learned.model.query("outcome", **evidence)
        key = "1" if result.probabilities else "mean"
        return (result.probabilities or {key: result.mean})[key], *result.intervals[key]

    arcs = learned.to_frame().query("`from` == 'arm' and to == 'outcome' and lag == 0")
    [contrast] = bnsl_cli.estimate_effect(study.frame, "arm", "outcome", knowledge=knowledge).contrasts
    return {
        "mean": [query_outcome()],
        "given": [query_outcome(given={"arm": ARMS[0]})],
        "do": [query_outcome(do={"arm": arm}) for arm in ARMS],
        "arc": [] if "mediator" in study.frame else arcs[["effect", "effect_low", "effect_high"]].values.tolist(),
        "effect": [(contrast.estimate, contrast.low, contrast.high)],
    }


def run_simulation(scenario, seed):
    warnings.simplefilter("ignore")
    study = sample_study(scenario, ROW_COUNT, seed)
    return compute_answers(study), compute_baselines(study)


def compute_coverage(answers, true_values):
    return np.mean((answers[..., 1] <= true_values) & (true_values <= answers[..., 2]))


def benchmark_scenario(scenario, simulation_count):
    truths = compute_true_means(scenario)
    truths["arc"] = truths["effect"] = np.diff(truths["do"])
    results = defaultdict(list)
    for answers, baselines in Parallel(-1)(
        delayed(run_simulation)(scenario, 1 + seed) for seed in range(simulation_count)
    ):
        for kind in filter(answers.get, ANSWER_KINDS):
            results[kind].append((answers[kind], baselines[kind]))
    cells = []
    for kind in ANSWER_KINDS:
        if not results[kind]:
            cells.append("")
            continue
        answers, baselines = np.swapaxes(results[kind], 0, 1)
        width_ratio = np.diff(answers[..., 1:]).mean() / np.diff(baselines[..., 1:]).mean()
        arc_count = f" ({len(answers)} arcs)" if len(answers) < simulation_count else ""
        cells.append(f"{compute_coverage(answers, truths[kind]):.0%}, {width_ratio:.2f}{arc_count}")
    arms, baseline_arms = np.swapaxes(results["do"], 0, 1)
    estimates = np.diff(arms[..., 0]), np.array(results["effect"])[:, 0, :, 0], np.diff(baseline_arms[..., 0])
    *errors, baseline_error = (np.sqrt(np.mean((estimate - truths["effect"]) ** 2)) for estimate in estimates)
    ratios = (f"{error / baseline_error:.2f}" for error in errors)
    print_row(scenario.capitalize(), *cells, f"{compute_coverage(baseline_arms, truths['do']):.0%}", *ratios)


if __name__ == "__main__":
    headings = (
        "Mean",
        "`--given`",
        "`--do`",
        "`arcs.csv`",
        "`effect`",
        "Regression",
        "RMSE of `--do`",
        "RMSE of `effect`",
    )
    print_row("Data", *headings, header=True)
    for name in sys.argv[2:] or SCENARIOS:
        benchmark_scenario(name, int(sys.argv[1]) if sys.argv[1:] else 40)
