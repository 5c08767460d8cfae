"""Cells in, and results out: whole or not at all, and over nothing that the user did not give up."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import pandas as pd
import scanpy as sc
from anndata import AnnData

from .spreadsheet import write_csv

ANNDATA = (".h5ad", ".zarr")
CSV = (".csv",)


def read_cells(path: Path, *, backed: bool = False) -> AnnData:
    """`backed` leaves the X of an h5ad file on disk."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist.")
    if suffix not in (*ANNDATA, ".h5") and not path.is_dir():
        raise ValueError(f"{path} is not an .h5ad, a .zarr, a 10x .h5 or the folder of a 10x matrix.")
    # Newer scanpy has its readers in a module of their own.
    readers = getattr(sc, "io", sc)
    try:
        if suffix == ".h5ad":
            return anndata.read_h5ad(path, backed="r" if backed else None)
        if suffix == ".zarr":
            return anndata.read_zarr(path)
        adata = readers.read_10x_h5(path) if suffix == ".h5" else readers.read_10x_mtx(path)
    except MemoryError:
        raise
    except Exception as error:
        kind = suffix[1:] if suffix in ANNDATA else "10x data"
        raise ValueError(f"{path} cannot be read as {kind}: {error}") from error
    # Both 10x formats then name the genes alike.
    adata.var_names_make_unique()
    return adata


@dataclass(frozen=True)
class Output:
    path: Path
    overwrite: bool

    @classmethod
    def checked(
        cls, path: Path, suffixes: Sequence[str], keep: Iterable[Path], *, overwrite: bool
    ) -> "Output":
        """Refuse now what would fail after the work. `keep` are files that must outlive the command."""
        if path.suffix.lower() not in suffixes:
            raise ValueError(f"{path} must end in {' or '.join(suffixes)}.")
        if any(path.resolve() == other.resolve() for other in keep):
            raise ValueError(f"{path} is also another file of this command. Choose another name.")
        if not path.parent.is_dir():
            raise FileNotFoundError(f"The folder {path.parent} does not exist.")
        output = cls(path, overwrite)
        output._refuse_existing()
        output._workspace().cleanup()
        return output

    @property
    def is_csv(self) -> bool:
        return self.path.suffix.lower() in CSV

    def write(self, result: AnnData | pd.DataFrame) -> None:
        place = self.path.resolve()
        with self._workspace() as folder:
            new, old = Path(folder, f"new{self.path.suffix.lower()}"), Path(folder, "old")
            if isinstance(result, pd.DataFrame):
                write_csv(result, new)
            else:
                write = result.write_zarr if new.suffix == ".zarr" else result.write_h5ad
                write(new, convert_strings_to_categoricals=False)
            self._refuse_existing()
            try:
                # A folder cannot replace anything in one step.
                if new.is_dir() and place.exists():
                    place.rename(old)
                new.replace(place)
            finally:
                if old.exists() and not place.exists():
                    old.rename(place)

    def _refuse_existing(self) -> None:
        is_store = any((self.path / name).exists() for name in ("zarr.json", ".zgroup"))
        if self.path.is_dir() and not (is_store and self.path.suffix.lower() == ".zarr"):
            raise FileExistsError(f"{self.path} is a folder, and not a zarr store. Choose another name.")
        if self.path.exists() and not self.overwrite:
            raise FileExistsError(f"{self.path} exists. Choose another name, or pass --overwrite.")

    def _workspace(self) -> TemporaryDirectory[str]:
        """Beside the output, because only a move within one file system is a single step."""
        try:
            return TemporaryDirectory(prefix=".scsemigcn-", dir=self.path.resolve().parent)
        except OSError as error:
            raise OSError(f"{self.path} cannot be written: {error.strerror}.") from error
