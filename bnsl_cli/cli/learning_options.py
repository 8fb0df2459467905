"""The options of the commands that search for a graph."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[Path, typer.Argument(help="A table: CSV, Excel, SPSS, Stata, SAS, ARFF, Parquet and more.")]
KnowledgeFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="A YAML file of tiers, roots, leaves, required and forbidden arcs, and max_parents."
    ),
]
Roots = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Columns that nothing else causes.")]
Latent = Annotated[
    str | None,
    typer.Option(metavar="K|none", help="The number of latent variables to add.", show_default="as the data shows"),
]
Seed = Annotated[int, typer.Option(metavar="S", min=0, help="The same seed gives the same result.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", min=1, help="Cores to use; the result is the same.", show_default="all"),
]
