"""`bnsl learn`"""

from pathlib import Path
from typing import Annotated

import typer

from bnsl_cli.cli import learning_options, reading_options
from bnsl_cli.cli.assignments import parse_column_settings, parse_parameters
from bnsl_cli.cli.background_compilation import start_background_compilation
from bnsl_cli.cli.plain_text import print_stderr
from bnsl_cli.cli.progress import show_search
from bnsl_cli.cli.reading_options import collect_table_settings, define_reading_option
from bnsl_cli.cpu import count_cores
from bnsl_cli.errors import BnslError
from bnsl_cli.notices import compile_callbacks


def learn(
    data: learning_options.Data,
    algorithm: Annotated[
        str | None,
        typer.Option("--algorithm", "-a", metavar="NAME", help="See 'bnsl algorithms', which marks the default."),
    ] = None,
    parameters: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter of the algorithm.")
    ] = None,
    knowledge: learning_options.KnowledgeFile = None,
    roots: learning_options.Roots = None,
    leaves: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Columns that cause nothing else.")] = None,
    graph: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Fit this DAG in place of a search, and list where the data contradicts it."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Cross-validate the predictions of this column.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="P", help="Keep just the pairs whose probability is above this.")
    ] = None,
    latent: learning_options.Latent = None,
    seed: learning_options.Seed = 0,
    cpu_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop then, with the best graph so far.")
    ] = None,
    bootstrap: Annotated[
        int, typer.Option(metavar="N", min=0, help="Estimate confidences from this many resamples.")
    ] = 0,
    jobs: learning_options.Jobs = None,
    output_directory: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="DIR", help="The output directory.", show_default="results/DATA-learned"),
    ] = None,
    formats: Annotated[
        list[str] | None, typer.Option("--format", metavar="KIND", help="Also write xmlbif, net, xdsl, pdf or png.")
    ] = None,
    missing: reading_options.Missing = None,
    bins: Annotated[int | None, define_reading_option("Search every continuous column as this many bins.", "N")] = None,
    binning: Annotated[
        str | None, define_reading_option("How to bin.", "quantile|width", show_default="quantile")
    ] = None,
    columns: reading_options.Columns = None,
    weights: reading_options.Weights = None,
    sampling_weights: reading_options.SamplingWeights = None,
    time: reading_options.Time = None,
    lags: reading_options.Lags = None,
    group: reading_options.Group = None,
    repeats: reading_options.Repeats = None,
    interventions: Annotated[
        str | None, define_reading_option("The column that names the variables set in each row.", "COLUMN")
    ] = None,
    separator: reading_options.Separator = None,
    decimal: reading_options.Decimal = None,
    encoding: reading_options.Encoding = None,
    sheet: reading_options.Sheet = None,
    header_row: reading_options.HeaderRow = None,
    data_row: reading_options.DataRow = None,
) -> None:
    """Learn a network from a table, and write its arcs, a diagram, a report and a BIF file."""
    from bnsl_cli.api.learning import learn as learn_network
    from bnsl_cli.cli.learn_summary import print_summary
    from bnsl_cli.export.saving import list_output_file_names, make_learn_outputs, save_network
    from bnsl_cli.pipeline.result import check_algorithm_is_directed
    from bnsl_cli.reading.knowledge import ExtendedKnowledge
    from bnsl_cli.registry import DEFAULT_ALGORITHM, find_algorithm

    algorithm = algorithm or DEFAULT_ALGORITHM
    params = parse_parameters(parameters or ())
    table_settings = collect_table_settings(
        missing=",".join(missing) if missing else None,
        bins=bins,
        binning=binning,
        columns=parse_column_settings(columns or ()),
        weights=weights,
        sampling_weights=sampling_weights,
        time=time,
        lags=lags,
        group=group,
        repeats=repeats,
        interventions=interventions,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header_row=header_row,
        data_row=data_row,
    )
    output_directory = (output_directory or Path("results", f"{data.stem}-learned")).expanduser()
    jobs = jobs or count_cores()
    if jobs > 1:
        compile_callbacks.append(start_background_compilation)

    # `save_network` makes the same checks, but only after the search.
    search_algorithm = find_algorithm(algorithm)
    check_algorithm_is_directed(search_algorithm)
    if latent is not None and search_algorithm.name == DEFAULT_ALGORITHM and not graph:
        params["latent"] = latent
    elif latent is not None and latent.lower() != "none":
        raise BnslError(f"--latent needs a search with {DEFAULT_ALGORITHM}, so it takes no --algorithm or --graph.")
    make_learn_outputs(output_directory).check_destinations(list_output_file_names(formats or ()))

    with show_search("Fitting your graph" if graph else f"Searching with {search_algorithm.name}") as progress:
        learned = learn_network(
            data,
            algorithm,
            knowledge=ExtendedKnowledge(knowledge, roots or (), leaves or ()),
            graph=graph or None,
            target=target,
            threshold=threshold,
            seed=seed,
            cpu_limit=cpu_limit,
            bootstrap=bootstrap,
            jobs=jobs,
            table=table_settings,
            progress=progress,
            params=params,
        )
    findings = learned.findings
    if findings.request.target:
        print_stderr(f"Cross-validating the predictions of {findings.request.target}...")
    print_summary(findings, save_network(findings, output_directory, formats or ()))
