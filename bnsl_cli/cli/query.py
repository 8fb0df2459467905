"""`bnsl query`"""

from typing import TYPE_CHECKING, Annotated

import typer

from bnsl_cli.cli.plain_text import print_line, print_table
from bnsl_cli.errors import BnslError

if TYPE_CHECKING:
    from bnsl_cli.inference.explanation import Explanation
    from bnsl_cli.inference.information import InformationRanking
    from bnsl_cli.inference.query import QueryResult
    from bnsl_cli.model.ensemble import Ensemble

JSON_FORMAT_VERSION = 1
MAX_RANKING_ROWS = 20
MODEL_HELP = "A directory from bnsl learn, a network file, or a bundled network."
GIVEN_HELP = 'What was observed: age=40, "age>60", age=40..60, stage=III,IV, "stage!=I" or test=pos:0.8,neg:0.2.'
GivenOption = Annotated[list[str] | None, typer.Option("--given", metavar="NAME=VALUE", help=GIVEN_HELP)]
DoOption = Annotated[
    list[str] | None, typer.Option("--do", metavar="NAME=VALUE", help="A value that is set by an intervention.")
]


def query(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    targets: Annotated[
        list[str] | None, typer.Argument(help="The variable to ask about, or several for their joint distribution.")
    ] = None,
    given: GivenOption = None,
    do: DoOption = None,
    most_probable: Annotated[
        bool, typer.Option("--most-probable", help="Find the most probable joint state of all unobserved variables.")
    ] = False,
    most_informative: Annotated[
        bool, typer.Option("--most-informative", help="Rank the variables by what they would tell about the target.")
    ] = False,
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="The seed for sampled answers.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Compute the distribution of one or more variables, given observations and interventions."""
    import json

    from bnsl_cli.inference.explanation import Explanation, find_explanation
    from bnsl_cli.inference.information import InformationRanking, rank_variables
    from bnsl_cli.inference.query import run_query
    from bnsl_cli.inference.unrolling import unroll_ensemble
    from bnsl_cli.model.storage import read_ensemble

    targets = targets or []
    _validate_targets(targets, most_probable, most_informative)
    ensemble = unroll_ensemble(read_ensemble(model), (targets, given), do)
    result: QueryResult | Explanation | InformationRanking
    if most_probable:
        result = find_explanation(ensemble, given, do, seed)
    elif most_informative:
        result = rank_variables(ensemble, targets[0], given, do, seed)
    else:
        result = run_query(ensemble, targets, given, do, seed)
    if as_json:
        typer.echo(json.dumps({"format": JSON_FORMAT_VERSION} | result.to_dict(), indent=2))
        return
    clauses = _describe_conditions(ensemble, given, do)
    if isinstance(result, Explanation):
        _print_explanation(result, clauses)
    elif isinstance(result, InformationRanking):
        _print_ranking(result, clauses)
    else:
        _print_query_result(result, clauses)
    for note in result.notes:
        print_line(note, "yellow", wrap=True)


def _validate_targets(targets: list[str], most_probable: bool, most_informative: bool) -> None:
    if most_probable and most_informative:
        raise BnslError("--most-probable and --most-informative are different queries. Omit one of them.")
    if most_probable and targets:
        raise BnslError(
            "--most-probable covers all unobserved variables, so it takes no target. "
            "Omit the targets, or omit --most-probable for their joint distribution."
        )
    if most_informative and len(targets) != 1:
        raise BnslError(f"--most-informative takes one target, not {len(targets)}.")
    if not (targets or most_probable):
        raise BnslError("Name a target variable after the model, or pass --most-probable.")


def _describe_conditions(ensemble: "Ensemble", given: list[str] | None, do: list[str] | None) -> str:
    """Return the end of a heading, with a leading comma before each condition."""
    from bnsl_cli.inference.conditions import describe_condition, list_conditions

    clauses = [f", given {describe_condition(ensemble, entry)}" for entry in list_conditions(ensemble, given, "given")]
    clauses += [f", with {name} set to {value}" for name, value in list_conditions(ensemble, do, "do")]
    return "".join(clauses)


def _print_query_result(result: "QueryResult", clauses: str) -> None:
    subject = result.target if isinstance(result.target, str) else " and ".join(result.target)
    print_line(subject + clauses, "bold", wrap=True)
    _print_distribution(result)
    if result.alternatives:
        _print_alternatives(result.alternatives)
    if result.sampling_error:
        standard_error = format(result.sampling_error, ".2g" if result.probabilities is None else ".2%")
        print_line(f"Sampled, with a standard error of {standard_error}.", "dim")


def _print_explanation(result: "Explanation", clauses: str) -> None:
    print_line(f"The most probable explanation{clauses}", "bold", wrap=True)
    medians = [(name, f"{median:.5g} (median)") for name, median in result.medians.items()]
    print_table(["Variable", "Value"], [*result.states.items(), *medians])
    if result.states:
        probability = f"{result.probability:.1%}" if result.probability >= 0.001 else f"{result.probability:.2g}"
        probability = probability if result.probability else f"exp({result.log_probability:.1f})"
        print_line(f"Together, these states have a probability of {probability}.")
    if result.states and not result.is_exact:
        print_line("Approximate: a more probable combination may exist.", "dim")


def _print_ranking(result: "InformationRanking", clauses: str) -> None:
    print_line(f"What each variable would tell about {result.target}{clauses}", "bold", wrap=True)
    rows = [
        [name, f"{bits:.4f}", *([f"{bits / result.entropy:.1%}"] if result.entropy else [])]
        for name, bits in result.mutual_information.items()
    ]
    print_table(["Variable", ">Bits", *([">Uncertainty removed"] if result.entropy else [])], rows[:MAX_RANKING_ROWS])
    if len(rows) > MAX_RANKING_ROWS:
        print_line(f"--json also lists the other {len(rows) - MAX_RANKING_ROWS:,}.", "dim")
    if not result.is_exact:
        print_line("Estimated from samples.", "dim")


def _print_alternatives(alternatives: dict[str, "QueryResult"]) -> None:
    print_line("\nThe result depends on an arc direction that the data does not determine.", "yellow")
    for condition, result in alternatives.items():
        print_line(f"\nIf {condition}:", "bold", wrap=True)
        _print_distribution(result)
    print_line("\nIf you know the direction, pass --roots or --knowledge to bnsl learn.")


def _print_distribution(result: "QueryResult") -> None:
    if result.probabilities is None:
        _print_continuous_summary(result)
        return
    is_joint = not isinstance(result.target, str)
    headings = [*(result.target if is_joint else ["State"]), ">Probability"]
    rows = {
        state: [*(state if is_joint else [state]), _format_probability(probability)]
        for state, probability in result.probabilities.items()
    }
    if result.intervals:
        headings.append("90% interval")
        for state, interval in result.intervals.items():
            rows[state].append(" to ".join(map(_format_probability, interval)))
    print_table(headings, rows.values())


def _print_continuous_summary(result: "QueryResult") -> None:
    from bnsl_cli.export.formatting import format_to_precision

    lower, _, median, _, upper = (result.quantiles or {}).values()

    def format_value(value: float) -> str:
        return format_to_precision(value, (upper - lower) / 20)

    interval = f" (90% interval {' to '.join(map(format_value, result.intervals['mean']))})" if result.intervals else ""
    print_line(f"The mean is {format_value(result.mean or 0)}{interval}.")
    print_line(
        f"The median is {format_value(median)}, "
        f"and 90% of cases lie between {format_value(lower)} and {format_value(upper)}."
    )


def _format_probability(probability: float) -> str:
    if 0 < probability < 0.001:
        return "<0.1%"
    if 0.999 < probability < 1:
        return ">99.9%"
    return f"{probability:.1%}"
