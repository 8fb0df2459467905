"""The results of predicting new rows, and the CSV file that `bnsl predict` writes them to."""

import hashlib
import os
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bnsl_cli.errors import BnslError
from bnsl_cli.export.prediction_csv import format_imputed_table, format_predictions
from bnsl_cli.files.manifest import read_output_manifest
from bnsl_cli.files.outputs import OutputChanges, OutputSet
from bnsl_cli.hints import Hint, Message
from bnsl_cli.inference.evidence import EvidenceTable
from bnsl_cli.model.ensemble import Ensemble

if TYPE_CHECKING:
    import pandas as pd

MANIFEST_OWNER = "predict"


@dataclass(frozen=True, eq=False)
class PredictedTable:
    """The predictions of one variable for each row of `evidence` or, without `target_index`, the rows' scores."""

    ensemble: Ensemble
    evidence: EvidenceTable
    target_index: int | None
    predictions: dict[str, np.ndarray]
    """The output columns, by name."""

    def to_csv(self) -> bytes:
        """Return the passthrough columns and the predictions as CSV."""
        variable = None if self.target_index is None else self.ensemble.variables[self.target_index]
        return format_predictions(self.ensemble, self.evidence, variable, self.predictions)

    def to_frame(self, input_frame: "pd.DataFrame | None") -> "pd.DataFrame":
        """Return a DataFrame with the index and dtypes of `input_frame`, which is None if the input was a file."""
        from bnsl_cli.export.prediction_frames import build_prediction_frame

        return build_prediction_frame(self.ensemble, self.evidence, self.target_index, self.predictions, input_frame)


@dataclass(frozen=True, eq=False)
class ImputedTable:
    """The rows of `evidence`, with their missing values imputed."""

    ensemble: Ensemble
    evidence: EvidenceTable
    imputed_values: dict[int, dict[int, float]]
    """The imputed values, keyed by column index and then by row index."""

    def to_csv(self) -> bytes:
        """Return the imputed table as CSV, in the format of the input file."""
        return format_imputed_table(self.ensemble, self.evidence, self.imputed_values)

    def to_frame(self, input_frame: "pd.DataFrame | None") -> "pd.DataFrame":
        """Return a DataFrame with the index and dtypes of `input_frame`, which is None if the input was a file."""
        from bnsl_cli.export.prediction_frames import build_imputed_frame, build_imputed_frame_from_file

        if input_frame is None:
            return build_imputed_frame_from_file(self.ensemble, self.evidence, self.imputed_values)
        return build_imputed_frame(self.ensemble, self.evidence, self.imputed_values, input_frame)


@dataclass(frozen=True)
class PredictionFile:
    """The output file at `path` for the table in `input_path`, or in one `sheet` of it."""

    path: Path
    input_path: Path
    sheet: str | None

    @classmethod
    def choose_default_file(cls, input_path: Path, sheet: str | None, suffix: str) -> "PredictionFile":
        """Return STEM-SUFFIX.csv, or a longer name if that file holds the output for another table."""
        stem = f"{input_path.stem}-{suffix}"
        long_stem = f"{input_path.expanduser().resolve().parent.name}-{stem}"
        stems = chain((stem, long_stem), (f"{long_stem}-{number}" for number in count(2)))
        manifest = read_output_manifest(Path()).get(MANIFEST_OWNER, {})

        def is_available(candidate: PredictionFile) -> bool:
            name = candidate.path.name
            if name not in manifest or not candidate.path.exists():
                return True
            # An entry whose part equals the file name does not identify its input.
            return manifest[name].part in (name, candidate._manifest_part)

        return next(filter(is_available, (cls(Path(f"{stem}.csv"), input_path, sheet) for stem in stems)))

    def validate_path(self) -> None:
        """Raise BnslError if `path` is not a CSV file, is the input file, or cannot be written."""
        if self.path.suffix.lower() != ".csv":
            message = Message("the output is CSV. Give ", Hint("out"), " a name that ends in .csv.")
            raise BnslError(message, self.path)
        if self.path.resolve() == self.input_path.expanduser().resolve():
            raise BnslError(Message("is the input table. Choose another ", Hint("out"), "."), self.path)
        OutputSet(self.path.parent, MANIFEST_OWNER).check_destinations([self.path.name])

    def write_content(self, content: bytes) -> OutputChanges:
        """Write `content` to `path`, record it in the output manifest, and return the changes."""
        return OutputSet(self.path.parent, MANIFEST_OWNER).replace_parts(
            {self._manifest_part: [(self.path.name, content)]}
        )

    @property
    def _manifest_part(self) -> str:
        """The name under which the output manifest records the file. It identifies the input without its path."""
        input_path = self.input_path.expanduser().resolve()
        output_directory = self.path.resolve().parent
        # A relative path stays the same when the whole project moves.
        if input_path.is_relative_to(output_directory):
            input_path = input_path.relative_to(output_directory)
        digest = hashlib.sha256(os.fsencode(f"{input_path}\0{self.sheet or ''}")).hexdigest()
        return f"{self.path.name} from {digest[:16]}"
