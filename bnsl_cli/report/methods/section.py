"""The assembly of the methods section, and its paragraphs on the analysis and the software."""

from bnsl_cli.evaluation.catalogue import CONTINUOUS_METRICS
from bnsl_cli.report.aggregates import AggregatesBySeries
from bnsl_cli.report.captions import format_confidence_level
from bnsl_cli.report.continuous_data import describe_evaluation
from bnsl_cli.report.formatting import format_list
from bnsl_cli.report.grouped_results import GroupedResults, select_competitors
from bnsl_cli.report.methods.algorithms import describe_algorithms
from bnsl_cli.report.methods.data import describe_data


def build_methods_section(study: GroupedResults, aggregates: AggregatesBySeries) -> list[str]:
    """Return the paragraphs on the data, the algorithms, the analysis and the software of `study`."""
    analysis = " ".join([*_describe_metrics(study), *_describe_tests(study)])
    return [describe_data(study), describe_algorithms(study), analysis, _describe_software(study, aggregates)]


def _describe_metrics(study: GroupedResults) -> list[str]:
    """Return sentences that define the reported metrics of `study`."""
    sentences = [f"{metric.title} is {metric.definition}." for metric in study.metrics]
    if any(metric.name in CONTINUOUS_METRICS for metric in study.metrics):
        sentences += describe_evaluation(study.manifest)
    if any(series.algorithm.undirected for series in study.series):
        sentences.append("Super-structures were judged with direction ignored.")
    return sentences


def _describe_tests(study: GroupedResults) -> list[str]:
    """Return sentences on the significance tests, ranks, corrections and confidence intervals of `study`."""
    settings = study.settings
    sentences = [
        "Tables give the mean and sample standard deviation of the runs that gave a graph. "
        "Algorithms were compared on each case and metric by the two-sided Wilcoxon signed-rank test, "
        "paired by dataset, with zeros dropped, mid-ranks for ties and exact p-values up to 1,000 pairs, "
        f"at level {settings.significance:g}."
    ]
    if any(condition.network.kind == "table" for condition in study.conditions):
        sentences.append(
            "A table's datasets share rows, so there the test and its intervals were Student's, with the variance "
            "of the mean multiplied by 1 + Jr for J datasets (after Nadeau and Bengio, 2003). For the held-out "
            "likelihood of a fold, r is the held-out rows over the training rows; for other measures it is the "
            "training rows over the rest. Where all J differences were equal, p is the sign test's on J / (1 + Jr) "
            "samples."
        )
    if any(condition.spec.order_count > 1 for condition in study.conditions):
        sentences.append("For tests and intervals, each dataset's runs were first averaged over its column orders.")
    if len(study.conditions) > 1:
        sentences.append(
            "Ranks over all cases count each independent sample once: a dataset with all its noise levels and column "
            "orders, or a whole table."
        )
    competitors = select_competitors(study.series)
    unranked_labels = [label for label in study.labels if label not in competitors]
    if unranked_labels:
        sentences.append(f"The ranks and the choice of the best leave out {format_list(unranked_labels)}.")
    if settings.correction == "none":
        sentences.append("P-values were not corrected for multiple comparisons.")
    else:
        clause = f", and separately over the pairs with {format_list(unranked_labels)}" if unranked_labels else ""
        sentences.append(f"P-values were corrected by Holm's method over all pairs of algorithms{clause}.")
        if settings.baseline:
            sentences.append(
                f"Those against the baseline, {settings.baseline}, were instead corrected among themselves."
            )
    sentences.append(
        "An underline or a dagger marks the best mean. "
        "Bold marks it and those not significantly different from it. Effect sizes are "
        "matched-pairs rank-biserial correlations, and intervals are uncorrected "
        f"{format_confidence_level(settings)} Student intervals."
    )
    return sentences


def _describe_software(study: GroupedResults, aggregates: AggregatesBySeries) -> str:
    """Return the paragraph on the package versions, and on the versions that external algorithms printed."""
    packages = [f"{name} {version}" for name, version in study.manifest.versions.items()]
    versions_by_family: dict[str, set[str]] = {}
    for series in study.series:
        if series.algorithm.kind == "command" or aggregates[series].versions:
            versions_by_family.setdefault(series.algorithm.family, set()).update(aggregates[series].versions)
    # experiment/store/report_files.py identifies report files by the start of this sentence.
    sentences = [f"The software was {format_list(packages)}."]
    sentences += [
        f"{family} used {format_list(sorted(versions))}." if versions else f"{family} printed no version."
        for family, versions in versions_by_family.items()
    ]
    return " ".join(sentences)
