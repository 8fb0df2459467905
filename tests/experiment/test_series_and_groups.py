import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from bnsl_cli.errors import BnslError
from bnsl_cli.evaluation.metrics import graph_metrics
from bnsl_cli.experiment.sampling import write_experiment_datasets
from bnsl_cli.graph.graph import Graph
from bnsl_cli.reading.rows.structuring import apply_row_structure
from bnsl_cli.reading.tables.loading import read_table
from bnsl_cli.report.grouped_results import GroupedResults
from bnsl_cli.report.methods.data import describe_data

DYNAMIC_NETWORK = "{name: var, random: {kind: dynamic, nodes: 4, lags: 2, autocorrelation: 0.95}}"
DYNAMIC_CONFIG = f"networks: [{DYNAMIC_NETWORK}]\nrows: 300\ndatasets: 1\n"


def get_records_by_label(workspace, config):
    return {label: record for (label, *_), record in workspace.compute_records(config).items()}


def read_sampled_table(workspace, plan):
    """Write the datasets of `plan`, and return the first as `bnsl learn` reads it, and the path of its true graph."""
    write_experiment_datasets(plan, workspace.output_directory)
    paths = pd.read_csv(workspace.output_directory / "datasets.csv").iloc[0]
    table = apply_row_structure(read_table(workspace.output_directory / paths["data"]), (), allows_lags=True)
    return table.data, workspace.output_directory / paths["truth"]


def test_a_sampled_series_is_read_as_the_algorithms_got_it(workspace):
    plan = workspace.make_plan(DYNAMIC_CONFIG + "algorithms: [hc]")
    expected = plan.conditions[0].datasets.make_training_data(1)
    data, truth_path = read_sampled_table(workspace, plan)
    assert set(data.names) - set(data.design.calendar) == set(expected.names)
    assert np.allclose(data.reorder_columns(expected.names).columns, expected.columns)
    assert expected.row_count == 300 and data.design.lag_count == expected.design.lag_count == 2
    assert expected.persistent and data.persistent & set(expected.names) == expected.persistent & set(expected.names)
    assert np.array_equal(expected.continuous_values["X1[t-2]"][2:], expected.continuous_values["X1"][:-2])
    arcs = set(pd.read_csv(truth_path)[["lag", "from", "to"]].itertuples(index=False, name=None))
    indices = np.argwhere(plan.conditions[0].source.network.coefficients)
    assert arcs == {(lag, f"X{parent + 1}", f"X{child + 1}") for lag, parent, child in indices}


def test_algorithms_and_controls_keep_lagged_variables_as_roots(workspace):
    workspace.write_file("def learn(data, knowledge):\n    return [knowledge['forbidden'][0]]\n", "mine.py")
    config = DYNAMIC_CONFIG + "algorithms: [tabu, random, truth, empty, 'mine.py:learn']"
    records = get_records_by_label(workspace, config)
    assert "forbidden arc" in records.pop("mine.py:learn")["reason"]
    for record in records.values():
        assert not any("[" in child for _, child in record["arcs"]) and "sid" not in record["metrics"]
    assert records["tabu"]["metrics"]["skeleton_f1"] > 0.75
    assert len(records["random"]["arcs"]) == len(records["truth"]["arcs"]) == 10
    assert records["truth"]["metrics"]["edges_kept_pct"] == pytest.approx(100 * 10 / (6 + 8 * 4))


def test_knowledge_about_a_variable_covers_its_lags(workspace):
    def list_children(config):
        arcs = get_records_by_label(workspace, DYNAMIC_CONFIG + config + "algorithms: [tabu]")["tabu"]["arcs"]
        return {child for parent, child in arcs if parent.startswith("X1")}

    assert list_children("") > {"X1"} == list_children("knowledge: {leaves: [X1]}\n")


def test_the_held_out_likelihood_is_conditional_on_the_past(workspace):
    config = DYNAMIC_CONFIG.replace("300", "3000") + "standardise: false\nalgorithms: [truth]"
    log_likelihood = get_records_by_label(workspace, config)["truth"]["metrics"]["held_out_loglik"]
    assert log_likelihood == pytest.approx(-4 * norm.entropy(), abs=0.2)


def test_time_directs_the_arcs_of_a_cpdag():
    names = ("A", "B", "A[t-1]", "B[t-1]")
    truth = Graph.from_pairs(names, [("A[t-1]", "A"), ("A", "B")])
    learned = Graph.from_pairs(names, [("A", "B")])
    assert graph_metrics(learned, truth)["cpdag_shd"] == 1
    # The lagged arc compels A -> B, which is undirected without it.
    assert graph_metrics(learned, truth, lagged=names[2:])["cpdag_shd"] == 2
    learned = Graph.from_pairs(names, [*truth.pairs(), ("B[t-1]", "B"), ("A[t-1]", "B[t-1]")])
    metrics = graph_metrics(learned, truth, lagged=names[2:])
    assert (metrics["fp"], metrics["specificity"], metrics["bsf"]) == pytest.approx((1, 2 / 3, 2 / 3))


@pytest.mark.parametrize("kind", ["linear", "non-gaussian"])
@pytest.mark.parametrize("correlation", [0, 0.3, 0.8])
def test_groups_have_the_intraclass_correlation(workspace, kind, correlation):
    plan = workspace.make_plan(
        f"networks: [{{random: {{kind: {kind}, nodes: 4}}}}]\nrows: 20000\nheld_out_rows: 20000\nalgorithms: [hc]\n"
        f"group_size: 5\nintraclass_correlation: {correlation}\nstandardise: false\ncolumn_order: declared"
    )
    datasets = plan.conditions[0].datasets
    data, held_out_data = datasets.make_training_data(1), datasets.make_held_out_data(1)
    assert data.design.groups.tolist() == np.repeat(range(4000), 5).tolist()
    for values, held_out_values in zip(data.columns, held_out_data.columns, strict=True):
        assert values.var() == pytest.approx(1, abs=0.2)
        assert np.corrcoef(values[::5], values[1::5])[0, 1] == pytest.approx(correlation, abs=0.06)
        assert np.corrcoef(held_out_values[::5], held_out_values[1::5])[0, 1] == pytest.approx(correlation, abs=0.06)
        assert abs(np.corrcoef(values, held_out_values)[0, 1]) < 0.06


def test_categorical_groups_keep_the_marginal_and_are_sampled_with_a_group_column(workspace):
    plan = workspace.make_plan("networks: [asia]\nrows: 8000\ndatasets: 1\ngroup_size: 2\nalgorithms: [hc]")
    data, _ = read_sampled_table(workspace, plan)
    assert data.design.group_count == 4000 and data.variable_count == 8
    smoke = data.codes[data.names.index("smoke")]
    assert smoke.mean() == pytest.approx(0.5, abs=0.03)
    # Two normal numbers with correlation 1/2 have the same sign with probability 2/3.
    assert (smoke[::2] == smoke[1::2]).mean() == pytest.approx(2 / 3, abs=0.03)


def test_ignoring_the_groups_gives_false_arcs(workspace):
    workspace.write_file("def learn(data, groups=None):\n    return [], {'count': len(set(groups))}\n", "mine.py")
    records = get_records_by_label(
        workspace,
        """
        networks: [{random: {kind: linear, nodes: 8, arcs_per_node: 0}, group_size: 15, intraclass_correlation: 0.8}]
        rows: 600
        datasets: 1
        algorithms: [{use: hc, ignore_groups: [false, true]}, "mine.py:learn"]
        """,
    )
    assert records["hc ignore_groups=false"]["metrics"]["fp"] <= 2
    assert records["hc ignore_groups=true"]["metrics"]["fp"] >= 8
    assert records["mine.py:learn"]["details"] == {"count": 40}


def test_the_methods_describe_series_and_groups(workspace):
    config = f"networks: [{DYNAMIC_NETWORK}, {{use: asia, group_size: 5}}]\nrows: 50\ndatasets: 1\nalgorithms: [empty]"
    results = workspace.run_experiment(config)
    text = describe_data(GroupedResults(results, results.manifest.report))
    for phrase in ("var (4 variables, 10 arcs", "lags = 2", "vector autoregression", "group_size = 5", "new groups"):
        assert phrase in text


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        *(
            (f"{{use: table.csv, {key}: {value}}}", f"'{key}' is set for table.csv")
            for key, value in {"time": "t", "lags": 1, "group": "t", "sampling_weights": "t"}.items()
        ),
        ("{use: table.csv, group_size: 5}", "Groups cannot be simulated"),
        ("{use: asia, intraclass_correlation: 0.5}", "needs groups"),
        ("{random: {nodes: 4, lags: 2}}", "'lags' has no effect on a discrete network"),
        ("{random: {kind: dynamic, nodes: 4, max_parents: 2}}", "'max_parents' has no effect on a dynamic network"),
        *(
            (f"{{random: {{kind: dynamic, nodes: 4}}, {key}: {value}}}", f"'{key}' does not apply to the dynamic")
            for key, value in {"noise": "{wrong: 0.1}", "interventions": 0.5, "group_size": 5, "sid": "true"}.items()
        ),
    ],
)
def test_settings_that_do_not_apply_are_rejected(workspace, entry, message):
    workspace.write_file("t,a,b\n" + "".join(f"{step + 1},{step % 2},{step % 3}\n" for step in range(30)), "table.csv")
    with pytest.raises(BnslError, match=message):
        workspace.make_plan(f"networks: [{entry}]\nrows: 20\nalgorithms: [hc]")
