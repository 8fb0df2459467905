"""The name, definition and optimisation sense of each metric. The names are columns of runs.csv."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from bnsl_cli.errors import BnslError, suggest_choice


@dataclass(frozen=True)
class Metric:
    """The description of a metric. Its field names are stored in experiment.json."""

    name: str
    title: str
    sense: Literal[-1, 0, 1]
    """1 if higher values are better, -1 if lower values are, and 0 if neither."""
    decimals: int
    definition: str
    """A noun phrase that distinguishes this variant of the metric from others in the literature."""


METRICS = {
    metric.name: metric
    for metric in (
        Metric("f1", "F1", 1, 3, "the harmonic mean of precision and sensitivity over directed arcs"),
        Metric("precision", "Precision", 1, 3, "the fraction of learned arcs that are true, direction included"),
        Metric("sensitivity", "Sensitivity", 1, 3, "the fraction of true arcs learned in the right direction"),
        Metric("specificity", "Specificity", 1, 3, "the fraction of truly unjoined pairs that are left unjoined"),
        Metric("skeleton_f1", "Skeleton F1", 1, 3, "F1 over joined pairs, with direction ignored"),
        Metric("cpdag_f1", "CPDAG F1", 1, 3, "F1 over the edges of the two CPDAGs, whose marks must agree"),
        Metric("dag_shd", "DAG SHD", -1, 1, "the number of pairs on which the DAGs differ, a reversal being 1"),
        Metric("cpdag_shd", "CPDAG SHD", -1, 1, "the number of pairs on which the two CPDAGs differ"),
        Metric("sid", "SID", -1, 1, "the structural intervention distance between the DAGs, from gadjid"),
        Metric("arcs", "Arcs", 0, 1, "the number of pairs that the learned graph joins"),
        Metric("edges_kept_pct", "Edges kept (%)", 0, 1, "the joined pairs as a percentage of all pairs"),
        Metric(
            "score",
            "BDeu score",
            1,
            1,
            "the log BDeu score with equivalent sample size 1 and no structure prior, on the training data",
        ),
        Metric("score_gap", "Score gap", 1, 1, "the learned graph's BDeu score minus the true graph's"),
        Metric(
            "held_out_loglik",
            "Held-out log-likelihood",
            1,
            3,
            "the mean log-probability in nats of an unseen row, under posterior-mean tables (BDeu prior, "
            "equivalent sample size 1)",
        ),
        Metric("cpu_seconds", "CPU (s)", -1, 3, "the CPU time of the search in seconds, without compiling"),
        Metric("tp", "TP", 1, 1, "the number of true arcs learned in the right direction"),
        Metric("fp", "FP", -1, 1, "the number of joined pairs that the true graph does not join"),
        Metric("fn", "FN", -1, 1, "the number of truly joined pairs that are left unjoined"),
        Metric("reversed", "Reversed", -1, 1, "the number of truly joined pairs that are joined in another way"),
        Metric(
            "bsf",
            "BSF",
            1,
            3,
            "the balanced scoring function (Constantinou 2019), in which a reversed arc is half a hit",
        ),
        Metric("scaled_shd", "Scaled SHD", -1, 3, "the CPDAG SHD divided by the number of true arcs"),
        Metric("parent_aid", "Parent AID", -1, 1, "the adjustment identification distance with parents, from gadjid"),
        Metric(
            "ancestor_aid", "Ancestor AID", -1, 1, "the adjustment identification distance with ancestors, from gadjid"
        ),
        Metric("oset_aid", "Oset AID", -1, 1, "the adjustment identification distance with optimal sets, from gadjid"),
        Metric("calls", "Calls", -1, 0, "the number of families scored and tests made, without those found in a cache"),
        Metric(
            "peak_memory_mb", "Peak memory (MB)", -1, 1, "the peak resident memory of the process that ran the search"
        ),
        Metric("auroc", "AUROC", 1, 3, "the area under the ROC curve of the ordered pairs, ranked by arc score"),
        Metric("auprc", "AUPRC", 1, 3, "the average precision of the ordered pairs, ranked by arc score"),
        Metric(
            "calibration_error",
            "Calibration error",
            -1,
            3,
            "the expected calibration error of the arc probabilities, in ten bins of equal width",
        ),
        Metric(
            "adjacency_precision", "Adjacency precision", 1, 3, "the fraction of joined pairs that are truly joined"
        ),
        Metric("adjacency_recall", "Adjacency recall", 1, 3, "the fraction of truly joined pairs that are joined"),
        Metric(
            "arrowhead_precision",
            "Arrowhead precision",
            1,
            3,
            "the fraction of the learned PAG's arrowheads that the true PAG has",
        ),
        Metric(
            "arrowhead_recall",
            "Arrowhead recall",
            1,
            3,
            "the fraction of the true PAG's arrowheads that the learned PAG has",
        ),
        Metric("arrowhead_f1", "Arrowhead F1", 1, 3, "F1 over the arrowheads of the two PAGs"),
        Metric(
            "tail_precision", "Tail precision", 1, 3, "the fraction of the learned PAG's tails that the true PAG has"
        ),
        Metric("tail_recall", "Tail recall", 1, 3, "the fraction of the true PAG's tails that the learned PAG has"),
        Metric("tail_f1", "Tail F1", 1, 3, "F1 over the tails of the two PAGs"),
        Metric("pag_shd", "PAG SHD", -1, 1, "the number of pairs on which the two PAGs differ, in the edge or a mark"),
    )
}

CONTINUOUS_METRICS = {
    name: replace(METRICS[name], title=title, definition=definition)
    for name, title, definition in (
        ("score", "Score", "the graph's log score on the training data, with no structure prior"),
        ("score_gap", "Score gap", "the learned graph's score minus the true graph's"),
        ("held_out_loglik", "Held-out log-likelihood", "the mean log-density in nats of an unseen row"),
    )
}
"""The entries that override METRICS if an experiment has continuous variables, to which BDeu does not apply."""


def find_metric(name: str, catalogue: Mapping[str, Metric] = METRICS) -> Metric:
    """Return the metric in `catalogue` whose name or title matches `name` case-insensitively."""
    folded_name = name.strip().casefold()
    identifier = folded_name.replace("-", "_").replace(" ", "_")
    for metric in catalogue.values():
        if metric.name == identifier or metric.title.casefold() == folded_name:
            return metric
    raise BnslError(f"There is no metric '{name}'. {suggest_choice(name, catalogue)}")
