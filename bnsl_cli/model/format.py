"""The schema of model.json, which docs/model-format.md describes. Reading it runs no code.

`parts` is a list, in which each entry may refer to earlier ones as {"part": index}. The last is the ensemble.
"""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from bnsl_cli.data.time_scale import TimeScale
from bnsl_cli.data.timeline import Timeline
from bnsl_cli.distributions.catalogue import STORED_CLASSES
from bnsl_cli.distributions.serialisation import StoredType
from bnsl_cli.model.ensemble import Ensemble
from bnsl_cli.networks.network import Network
from bnsl_cli.reading.schema import ColumnSchema

MODEL_FORMAT = 3
ARRAY_DTYPES = ("<f4", "<f8", "<i8")

STORED_TYPES: dict[type, StoredType] = {
    Ensemble: StoredType(
        "ensemble", {"variables": "variables", "members": "members", "is_learned": "is_learned", "timeline": "timeline"}
    ),
    Timeline: StoredType(
        "timeline",
        {key: key for key in ("time_columns", "group_columns", "scale", "lag_count", "periods", "persistent")},
    ),
    TimeScale: StoredType(
        "time_scale", {key: key for key in ("is_date", "skips_weekends", "origin", "step", "date_format")}
    ),
    ColumnSchema: StoredType(
        "variable",
        {
            "name": "name",
            "states": "states",
            "is_continuous": "is_continuous",
            "cuts": "cuts",
            "range": "value_range",
            "spellings": "spellings",
            "missing_markers": "missing_markers",
            "unit": "unit",
            "value_type": "value_type",
            "bin_values": "bin_values",
            "is_latent": "is_latent",
        },
    ),
    Network: StoredType(
        "network", {"names": "names", "states": "states", "parents": "parents", "distributions": "distributions"}
    ),
    **{stored_class: stored_class.STORED_TYPE for stored_class in STORED_CLASSES},
}
CLASSES_BY_TYPE_NAME = {stored_type.name: stored_class for stored_class, stored_type in STORED_TYPES.items()}


def encode_ensemble(ensemble: Ensemble) -> dict[str, Any]:
    """Return the JSON document of `ensemble`. A shared object is stored once."""
    parts: list[Any] = []
    part_indices: dict[int, int] = {}

    def encode_reference(value: Any) -> Any:
        """Return a scalar or a mapping inline, and any other `value` as a reference into `parts`."""
        if isinstance(value, Mapping):
            return {"texts": dict(value)}
        if not (type(value) in STORED_TYPES or isinstance(value, tuple | np.ndarray)):
            return value.item() if isinstance(value, np.generic) else value
        if id(value) not in part_indices:
            parts.append(encode_part(value))
            part_indices[id(value)] = len(parts) - 1
        return {"part": part_indices[id(value)]}

    def encode_part(value: Any) -> Any:
        """Return the entry of `parts` for a tuple, an array or an instance of a stored class."""
        if isinstance(value, tuple):
            return list(map(encode_reference, value))
        if isinstance(value, np.ndarray):
            array = value.astype(f"<f{value.itemsize}" if value.dtype.kind == "f" else "<i8")
            return {"type": array.dtype.str, "shape": array.shape, "base64": base64.b64encode(array.tobytes()).decode()}
        stored_type = STORED_TYPES[type(value)]
        fields = {key: getattr(value, name) for key, name in stored_type.attributes.items()}
        return {"type": stored_type.name} | {key: encode_reference(field) for key, field in fields.items()}

    encode_reference(ensemble)
    return {"format": MODEL_FORMAT, "parts": parts}


def decode_ensemble(document: Mapping[str, Any]) -> Ensemble:
    """Return the ensemble in a `document` of the current format. A corrupt one raises one of DECODING_ERRORS."""
    parts: list[Any] = []

    def decode_value(value: Any) -> Any:
        """Return the object that the JSON `value` encodes or refers to."""
        if isinstance(value, list):
            return tuple(map(decode_value, value))
        if not isinstance(value, dict):
            return value
        if "type" not in value:
            return value["texts"] if "texts" in value else parts[value["part"]]
        if value["type"] in ARRAY_DTYPES:
            return np.frombuffer(base64.b64decode(value["base64"]), value["type"]).reshape(value["shape"])
        stored_class = CLASSES_BY_TYPE_NAME[value["type"]]
        attributes = STORED_TYPES[stored_class].attributes
        return stored_class(**{name: decode_value(value[key]) for key, name in attributes.items() if key in value})

    for part in document["parts"]:
        parts.append(decode_value(part))
    Ensemble.validate_members(parts[-1])
    return parts[-1]


DECODING_ERRORS = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
