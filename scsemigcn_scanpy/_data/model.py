"""What every stored model has: a format number, the genes it reads, and the map to its reduced space."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .reduction import Reducer

FORMAT = 1


def model_record(reducer: Reducer, genes: pd.Index) -> dict[str, Any]:
    return {"format": FORMAT, "genes": np.array(genes.astype(str), dtype=object), "reducer": reducer.to_arrays()}


def check_format(model: Mapping[str, Any]) -> None:
    if model["format"] > FORMAT:
        raise ValueError(
            f"The model has format {model['format']}, and this release reads formats up to {FORMAT}. "
            "Upgrade scsemigcn-scanpy."
        )
