"""`bnsl sample`"""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bnsl_cli.cli.plain_text import print_stderr
from bnsl_cli.cli.query import DoOption, GivenOption
from bnsl_cli.errors import BnslError

if TYPE_CHECKING:
    from bnsl_cli.data.dataset import Dataset

DEFAULT_DIRECTORY = Path("datasets")
DEFAULT_ROW_COUNT = 1000
MAX_DATASETS = 100_000


def sample(
    network: Annotated[str, typer.Argument(help="A directory from bnsl learn, a network, or an experiment's config.")],
    row_count: Annotated[
        int | None, typer.Option("--rows", "-n", metavar="N", min=1, help="Rows in each file.", show_default="1000")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="S", min=0, help="The same seed gives the same rows.", show_default="0")
    ] = None,
    output_path: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="PATH", help="The CSV file, or a directory.", show_default="datasets/"),
    ] = None,
    dataset_count: Annotated[
        int | None,
        typer.Option("--datasets", metavar="N", min=1, max=MAX_DATASETS, help="Write this many independent files."),
    ] = None,
    given: GivenOption = None,
    do: DoOption = None,
) -> None:
    """Draw rows from a network and write them as CSV. Given a config, write the datasets of its experiment."""
    output_path = output_path and output_path.expanduser()
    if not _is_config(network):
        _sample_network(network, row_count or DEFAULT_ROW_COUNT, seed or 0, dataset_count, output_path, given, do)
    elif given or do:
        raise BnslError(f"--given and --do need a model or a network, but '{network}' is a config. Omit them.")
    elif row_count or dataset_count:
        raise BnslError(f"The config '{network}' sets 'rows' and 'datasets'. Omit --rows and --datasets.")
    else:
        _sample_experiment(network, seed, output_path)


def _is_config(name: str) -> bool:
    from bnsl_cli.experiment.config.settings import list_bundled_configs
    from bnsl_cli.networks.library import list_bundled_networks

    return (
        name.lower().endswith((".yaml", ".yml"))
        or name.lower() in list_bundled_configs().keys() - list_bundled_networks()
    )


def _sample_network(
    name: str,
    row_count: int,
    seed: int,
    dataset_count: int | None,
    output_path: Path | None,
    given: list[str] | None,
    do: list[str] | None,
) -> None:
    from bnsl_cli.export.samples import draw_scenario_sample, resolve_sample_path, resolve_sample_source, write_samples
    from bnsl_cli.inference.scenario import encode_scenario
    from bnsl_cli.inference.unrolling import unroll_ensemble
    from bnsl_cli.model.storage import read_ensemble
    from bnsl_cli.networks.library import get_network_name

    source = resolve_sample_source(name)
    scenario = encode_scenario(unroll_ensemble(read_ensemble(source), given, do), given, do)
    notes: dict[str, None] = {}

    @lru_cache(maxsize=1)
    def draw_dataset(dataset_index: int) -> "Dataset":
        data, dataset_notes = draw_scenario_sample(scenario, row_count, seed, dataset_index)
        notes.update(dict.fromkeys(dataset_notes))
        return data

    model_name = source.resolve().name if source.is_dir() else get_network_name(source)
    default_stem = f"{model_name}-{row_count}-seed{seed}{'-given' if given else ''}{'-do' if do else ''}"
    path = resolve_sample_path(output_path or DEFAULT_DIRECTORY, default_stem)
    draw_dataset(0)  # Impossible evidence must raise before a directory is created.
    paths, changes = write_samples(draw_dataset, path, dataset_count)
    for note in notes:
        print_stderr(note, "yellow")
    if not paths:
        return
    destination = paths[0] if len(paths) == 1 else f"each of {len(paths)} files, from {paths[0]} to {paths[-1].name}"
    column_count = scenario.variable_count - len(scenario.ensemble.latent_variables)
    lines = [*changes.notes, f"Wrote {row_count:,} rows of {column_count:,} variables to {destination}"]
    if settings_name := next((file_name for file_name in changes.written if file_name.endswith(".yaml")), None):
        lines.append(f"Keep {settings_name} beside its table: it makes bnsl learn take every state as written.")
    print_stderr("\n".join(lines))


def _sample_experiment(config: str, seed: int | None, output_directory: Path | None) -> None:
    from bnsl_cli.experiment.config.plan import read_plan
    from bnsl_cli.experiment.config.settings import find_config
    from bnsl_cli.experiment.sampling import INDEX_FILE_NAME, write_experiment_datasets

    plan = read_plan(find_config(config), seed)
    output_directory = output_directory or DEFAULT_DIRECTORY / plan.manifest.name
    changes = write_experiment_datasets(plan, output_directory)
    file_count = sum(case.datasets for case in plan.manifest.cases)
    summary = f"Wrote {file_count:,} training files to {output_directory}. {INDEX_FILE_NAME} lists them."
    print_stderr("\n".join((*changes.notes, summary)))
