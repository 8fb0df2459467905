"""`bnsl predict`"""

from pathlib import Path
from typing import Annotated

import typer

from bnsl_cli.cli import reading_options
from bnsl_cli.cli.plain_text import print_line, print_stderr
from bnsl_cli.cli.query import MODEL_HELP
from bnsl_cli.errors import BnslError


def predict(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    data: Annotated[Path, typer.Argument(help="A table of new rows. It may lack values and columns.")],
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The variable to predict.")] = None,
    log_likelihood: Annotated[
        bool, typer.Option("--log-likelihood", help="Score how well each row fits the model, to find outliers.")
    ] = False,
    latent_scores: Annotated[
        bool, typer.Option("--latent-scores", help="Estimate each row's value of each latent variable.")
    ] = False,
    steps: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Forecast this many steps after the last row of a time series."),
    ] = None,
    output_path: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="The CSV file to write.", show_default="DATA-predicted.csv"),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="The seed for sampled answers.")] = 0,
    separator: reading_options.Separator = None,
    decimal: reading_options.Decimal = None,
    encoding: reading_options.Encoding = None,
    sheet: reading_options.Sheet = None,
    header_row: reading_options.HeaderRow = None,
    data_row: reading_options.DataRow = None,
) -> None:
    """Predict a variable for each row of a table. Without --target, impute every missing value."""
    from bnsl_cli.api.model import forecast_rows, load_model, predict_rows, score_latent_variables, score_table
    from bnsl_cli.export.predictions import ImputedTable, PredictionFile
    from bnsl_cli.files.spreadsheet import format_csv
    from bnsl_cli.report.formatting import format_count

    scoring_option = "--latent-scores" if latent_scores else "--log-likelihood" if log_likelihood else None
    if scoring_option and (target is not None or steps):
        raise BnslError(f"{scoring_option} scores whole rows, so it takes no --target or --steps. Omit one of them.")
    if latent_scores and log_likelihood:
        raise BnslError("--latent-scores and --log-likelihood write different tables. Pass one at a time.")
    table_settings = reading_options.collect_table_settings(
        separator=separator, decimal=decimal, encoding=encoding, sheet=sheet, header_row=header_row, data_row=data_row
    )
    if output_path:
        output_file = PredictionFile(output_path.expanduser(), data, sheet)
    else:
        suffix = "forecast" if steps else "filled" if target is None else "predicted"
        suffix = "latent" if latent_scores else "scored" if log_likelihood else suffix
        output_file = PredictionFile.choose_default_file(data, sheet, suffix)
    output_file.validate_path()

    loaded_model = load_model(model)
    if steps:
        header, rows, notes = forecast_rows(loaded_model, data, steps, target, seed, table_settings)
        for note in (*notes, *output_file.write_content(format_csv(header, rows).encode()).notes):
            print_stderr(note, "yellow")
        print_line(f"Forecast {format_count(steps, 'step')} ahead: {output_file.path}")
        return
    score_rows = score_latent_variables if latent_scores else score_table
    output = (
        score_rows(loaded_model, data, seed, table_settings)
        if scoring_option
        else predict_rows(loaded_model, data, target, seed, table_settings)
    )
    changes = output_file.write_content(output.to_csv())
    for note in (*output.evidence.notes, *changes.notes):
        print_stderr(note, "yellow")
    if isinstance(output, ImputedTable):
        imputed_count = sum(map(len, output.imputed_values.values()))
        print_line(f"Filled {format_count(imputed_count, 'blank')}: {output_file.path}")
    else:
        action = (
            "Scored" if output.target_index is None else f"Predicted {output.ensemble.names[output.target_index]} for"
        )
        print_line(f"{action} {format_count(output.evidence.values.shape[1], 'row')}: {output_file.path}")
