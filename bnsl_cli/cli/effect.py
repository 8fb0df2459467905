"""`bnsl effect`"""

from typing import TYPE_CHECKING, Annotated

import typer

from bnsl_cli.cli import learning_options, reading_options
from bnsl_cli.cli.assignments import parse_column_settings
from bnsl_cli.cli.plain_text import print_line
from bnsl_cli.cli.progress import show_search
from bnsl_cli.cpu import count_cores

if TYPE_CHECKING:
    from bnsl_cli.causal.result import Contrast, EffectResult

JSON_FORMAT_VERSION = 1


def effect(
    data: learning_options.Data,
    treatment: Annotated[str, typer.Option(metavar="COLUMN", help="The cause: binary, categorical or continuous.")],
    outcome: Annotated[str, typer.Option(metavar="COLUMN", help="The column that it may affect.")],
    knowledge: learning_options.KnowledgeFile = None,
    roots: learning_options.Roots = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Also give the effect in each group.")] = None,
    level: Annotated[float, typer.Option(metavar="P", help="The confidence level of the intervals.")] = 0.9,
    seed: learning_options.Seed = 0,
    jobs: learning_options.Jobs = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the text.")] = False,
    missing: reading_options.Missing = None,
    columns: reading_options.Columns = None,
    weights: reading_options.Weights = None,
    sampling_weights: reading_options.SamplingWeights = None,
    time: reading_options.Time = None,
    lags: reading_options.Lags = None,
    group: reading_options.Group = None,
    repeats: reading_options.Repeats = None,
    separator: reading_options.Separator = None,
    decimal: reading_options.Decimal = None,
    encoding: reading_options.Encoding = None,
    sheet: reading_options.Sheet = None,
    header_row: reading_options.HeaderRow = None,
    data_row: reading_options.DataRow = None,
) -> None:
    """Estimate the causal effect of a treatment on an outcome, adjusted for what the learned graphs require."""
    import json

    from bnsl_cli.api.effects import estimate_effect
    from bnsl_cli.hints import format_message, format_option
    from bnsl_cli.reading.knowledge import ExtendedKnowledge

    table_settings = reading_options.collect_table_settings(
        missing=",".join(missing) if missing else None,
        columns=parse_column_settings(columns or ()),
        weights=weights,
        sampling_weights=sampling_weights,
        time=time,
        lags=lags,
        group=group,
        repeats=repeats,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header_row=header_row,
        data_row=data_row,
    )
    with show_search("Learning the graph") as progress:
        result = estimate_effect(
            data,
            treatment,
            outcome,
            knowledge=ExtendedKnowledge(knowledge, roots or ()),
            by=by,
            level=level,
            seed=seed,
            jobs=jobs or count_cores(),
            table=table_settings,
            progress=progress,
        )
    if as_json:
        notes = [format_message(note, format_option) for note in result.notes]
        typer.echo(json.dumps({"format": JSON_FORMAT_VERSION} | result.to_dict() | {"notes": notes}, indent=2))
    else:
        _print_result(result)


def _print_result(result: "EffectResult") -> None:
    treatment = result.treatment
    heading = f"The effect of {treatment} on {result.outcome} in {result.rows:,} rows"
    print_line(f"{heading}, with {100 * result.level:g}% intervals", "bold", wrap=True)
    for contrast in result.contrasts:
        _print_contrast(result, contrast, with_means=True)
    print_line(f"\nAdjusted for {', '.join(result.adjustment_set) or 'nothing'}.", wrap=True)
    if result.excluded:
        print_line(f"Not adjusted for what {treatment} may affect: {', '.join(result.excluded)}.", wrap=True)
    _print_sensitivity(result)
    if result.alternatives:
        text = "\nThe data does not show what comes first, so each interval above also spans these possibilities."
        print_line(text, "yellow", wrap=True)
        for alternative in result.alternatives:
            verb = "comes" if len(alternative.assumed_causes) == 1 else "all come"
            print_line(f"If {', '.join(alternative.assumed_causes)} {verb} before {treatment}:", "bold", wrap=True)
            for contrast in alternative.contrasts:
                _print_contrast(result, contrast)
        text = f"To decide, list the columns in tiers with --knowledge. If {treatment} was randomised, use --roots."
        print_line(text, wrap=True)
    for subgroup in result.subgroups:
        print_line(f"\n{result.by}: {subgroup.value} ({subgroup.rows:,} rows)", "bold", wrap=True)
        for contrast in subgroup.contrasts:
            _print_contrast(result, contrast)
    if result.heterogeneity_p_value is not None:
        print_line(f"\nA test of equal effects in these groups gives {_format_p_value(result.heterogeneity_p_value)}.")
    for note in result.notes:
        print_line(note, "yellow", wrap=True)


def _print_contrast(result: "EffectResult", contrast: "Contrast", with_means: bool = False) -> None:
    from bnsl_cli.export.formatting import format_to_precision

    scale = 100 if result.is_risk else 1

    def format_value(value: float, sign: str = "") -> str:
        return format_to_precision(scale * value, scale * (contrast.high - contrast.low) / 4, sign)

    estimate, low, high = (format_value(value, "+") for value in (contrast.estimate, contrast.low, contrast.high))
    first, second = (
        value if isinstance(value, str) else f"{value:.10g}" for value in (contrast.from_value, contrast.to_value)
    )
    event = "" if contrast.outcome_state is None else f", {result.outcome} = {contrast.outcome_state}"
    size = f"{estimate}{' points' * result.is_risk} ({low} to {high}), {_format_p_value(contrast.p_value)}"
    print_line(f"From {first} to {second}{event}: {size}", wrap=True)
    if with_means:
        before, after = (format_value(mean) + "%" * result.is_risk for mean in (contrast.mean_from, contrast.mean_to))
        print_line(f"    the {'risk' if result.is_risk else 'mean'} goes from {before} to {after}", "dim")


def _print_sensitivity(result: "EffectResult") -> None:
    contrast = min(result.contrasts, key=lambda contrast: contrast.p_value)
    if contrast.low <= 0 <= contrast.high:
        return
    subject = "the effect" if len(result.contrasts) == 1 else "the clearest contrast"
    text = (
        f"To remove {subject}, an unmeasured confounder would have to explain {contrast.robustness_value:.0%} of the "
        f"remaining variance of both {result.treatment} and {result.outcome}"
    )
    e_value = f", or have a risk ratio of {contrast.e_value:.1f} with each (the E-value)" if contrast.e_value else ""
    print_line(f"{text}{e_value}.", wrap=True)


def _format_p_value(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
