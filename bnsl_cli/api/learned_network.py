"""The result of `learn`."""

import warnings
from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bnsl_cli.api.model import Model
from bnsl_cli.networks.network import Network
from bnsl_cli.pipeline.cross_validation import CrossValidationResult
from bnsl_cli.pipeline.latent import LatentVariable
from bnsl_cli.pipeline.result import LearningResult
from bnsl_cli.pipeline.user_graph import GraphViolation

if TYPE_CHECKING:
    import pandas as pd


class LearnedNetwork:
    """A learned graph, with the models that are fitted to it on first use. A notebook displays it as a diagram.

    It can be pickled, and the pickle includes the training data.

    Attributes
    ----------
    names : tuple of str
        The variable names, in the order of the columns, and then those of any latent variables.
    table : EncodedTable
        The training data. Its `decisions` say how each column was encoded.
    params : Params
        The algorithm's parameters, including defaults.
    result : Result
        The search's `status`, `cpu_seconds`, `trace` and `details`, and its `graph` over the observed variables.
    warnings : list of str
        Problems that may make the graph unreliable.
    findings : LearningResult
        The pipeline's state, which `bnsl learn` prints. It is not part of the stable interface.
    """

    def __init__(self, findings: LearningResult) -> None:
        self.findings = findings
        self.names = findings.names
        self.table = findings.table
        self.params = findings.request.params
        self.result = findings.result
        self.warnings = findings.warnings

    @cached_property
    def model(self) -> Model:
        """The model for queries and predictions. It holds no training data."""
        return Model(self.findings.ensemble)

    @property
    def validation(self) -> CrossValidationResult | None:
        """The cross-validation metrics of `target`, or None if `learn` had no target."""
        return self.findings.validation

    @property
    def latent_variables(self) -> list[LatentVariable]:
        """The latent variables that the learner added, each with its `name`, `children` and `correlations`."""
        return self.findings.latent_variables

    @property
    def objections(self) -> list[GraphViolation]:
        """The missing and unsupported arcs of `graph`, or an empty list if `learn` searched for the graph."""
        return self.findings.objections

    @property
    def network(self) -> Network:
        """The network with fitted probability tables, in which continuous variables are discretised."""
        return self.findings.discretised_network

    @property
    def arcs(self) -> list[tuple[str, str]]:
        """The (from, to) names of every arc, sorted. A lagged parent is named like `price[t-1]`."""
        design = self.table.data.design
        calendar = design.calendar if design and design.lag_count else ()
        return [(parent, child) for parent, child in self.findings.full_result.graph.pairs() if parent not in calendar]

    @property
    def score(self) -> float | None:
        """The graph's BDeu score with ess=1, whichever score the search maximised, or None for a skeleton."""
        return self.result.score

    def to_frame(self) -> "pd.DataFrame":
        """Convert the arcs to a table.

        Returns
        -------
        DataFrame
            The rows and columns of arcs.csv.
        """
        import pandas as pd

        from bnsl_cli.export.saving import ARC_COLUMNS, build_arc_rows

        frame = pd.DataFrame(build_arc_rows(self.findings), columns=list(ARC_COLUMNS))
        return frame.astype({"confidence": float, "direction_confidence": float})

    def to_pgmpy(self) -> Any:
        """Convert `network` for pgmpy.

        Returns
        -------
        pgmpy.models.DiscreteBayesianNetwork
            The fitted network, with the original variable and state names.

        Raises
        ------
        BnslError
            If pgmpy is not installed, or a probability table is too large.
        """
        from bnsl_cli.networks.formats.to_pgmpy import convert_to_pgmpy

        return convert_to_pgmpy(self.network)

    def to_networkx(self) -> Any:
        """Convert the graph for networkx.

        Returns
        -------
        networkx.DiGraph
            The graph, with the columns of arcs.csv as edge attributes.
        """
        import networkx

        from bnsl_cli.export.saving import ARC_COLUMNS, build_arc_rows

        graph = networkx.DiGraph()
        graph.add_nodes_from(self.findings.column_names)
        for arc, (_, _, *values) in zip(self.findings.arc_table, build_arc_rows(self.findings), strict=True):
            attributes = {key: value for key, value in zip(ARC_COLUMNS[2:], values, strict=True) if value is not None}
            graph.add_edge(arc.parent, arc.child, **attributes)
        return graph

    def save(self, folder: str | PathLike[str], formats: str | Iterable[str] = ()) -> list[Path]:
        """Write the files of `bnsl learn`.

        Parameters
        ----------
        folder : str or path
            The output directory, which is created if needed.
        formats : str or iterable of str, default=()
            Additional formats: "xmlbif", "net", "xdsl", "pdf" or "png".

        Returns
        -------
        list of Path
            The files that were written.

        Raises
        ------
        BnslError
            If a format is unknown, the graph is a skeleton, or a file that bnsl did not write would be overwritten.

        Warns
        -----
        UserWarning
            If a file is omitted, or an edited file is kept under another name.
        """
        from bnsl_cli.export.saving import save_network

        saved = save_network(self.findings, Path(folder).expanduser(), formats)
        for warning in saved.warnings[len(self.warnings) :]:
            warnings.warn(warning, stacklevel=2)
        return saved.files

    def _repr_svg_(self) -> str | None:
        from bnsl_cli.export.network_diagram import draw_network

        return None if self.result.graph.kind == "skeleton" else draw_network(self.findings)

    def __repr__(self) -> str:
        score = "" if self.score is None else f", score {self.score:.2f}"
        counts = f"{len(self.findings.column_names)} variables, {len(self.arcs)} arcs"
        return f"<LearnedNetwork by {self.findings.request.algorithm.name}: {counts}{score}>"
