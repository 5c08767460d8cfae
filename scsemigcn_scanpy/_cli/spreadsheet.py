"""Text that a spreadsheet must not take for a formula: a quote goes in front, and comes off on reading."""

import re
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """With a byte-order mark, without which Excel does not read UTF-8."""
    table = table.rename(columns=guarded)
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype(object).map(guarded, na_action="ignore")
    table.to_csv(path, index=False, encoding="utf-8-sig", float_format="%.6g")
