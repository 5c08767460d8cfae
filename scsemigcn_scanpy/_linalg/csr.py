"""Sparse CSR matrices: on a device, from neighbour lists, and pruned."""

import warnings

import numpy as np
import torch
from scipy import sparse


def to_torch(matrix: sparse.spmatrix, device: torch.device) -> torch.Tensor:
    matrix = sparse.csr_matrix(matrix, dtype=np.float32)
    with warnings.catch_warnings():
        # torch calls its CSR support beta, and objects to read-only arrays that we never write to.
        warnings.simplefilter("ignore", UserWarning)
        starts, columns = (torch.as_tensor(part, device=device) for part in (matrix.indptr, matrix.indices))
        values = torch.as_tensor(matrix.data, device=device)
        return torch.sparse_csr_tensor(starts, columns, values, matrix.shape, check_invariants=False)


def product(matrix: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
    """`matrix @ dense`. On a CPU, embedding_bag does this over twice as fast as the CSR kernel."""
    if matrix.layout == torch.strided:
        return matrix @ dense
    return torch.nn.functional.embedding_bag(
        matrix.col_indices(),
        dense.contiguous(),
        matrix.crow_indices(),
        mode="sum",
        per_sample_weights=matrix.values(),
        include_last_offset=True,
    )


def from_neighbours(index: np.ndarray, values: np.ndarray, n_columns: int | None = None) -> sparse.csr_matrix:
    """Row i holds `values[i]` in the columns `index[i]`; zeros are dropped."""
    n, k = index.shape
    matrix = sparse.csr_matrix((values.flatten(), index.flatten(), np.arange(n + 1) * k), (n, n_columns or n))
    matrix.eliminate_zeros()
    return matrix


def strongest(matrix: sparse.csr_matrix, k: int, first_row: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Columns and values of each row's `k` largest entries off the diagonal, padded with zeros.

    `first_row` says where these rows start in a square matrix.
    """
    index = np.zeros((matrix.shape[0], k), np.int32)
    values = np.zeros((matrix.shape[0], k), np.float32)
    for start in range(0, matrix.shape[0], 1024):
        part = matrix[start : start + 1024]
        if not part.nnz:
            continue
        lengths = np.diff(part.indptr)
        diagonal = part.indices == np.repeat(np.arange(len(lengths)) + start + first_row, lengths)
        padded = np.zeros((len(lengths), max(k, lengths.max())), np.float32)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.where(diagonal, 0, part.data)
        top = torch.from_numpy(padded).topk(k, sorted=False)
        index[start : start + 1024] = part.indices.take(
            part.indptr[:-1, None] + top.indices.numpy(), mode="clip"
        )
        values[start : start + 1024] = top.values.numpy()
    return index, values


def normalise_rows(values: np.ndarray) -> np.ndarray:
    sums = values.sum(1, keepdims=True)
    return values / np.where(sums > 0, sums, 1)


def symmetric(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """The mean of a matrix and its transpose."""
    matrix.sort_indices()
    total = matrix + matrix.T.tocsr()
    total.data /= 2
    return total


def averaging(index: np.ndarray, n_columns: int | None = None) -> sparse.csr_matrix:
    """Row i takes the mean over the columns `index[i]`."""
    return from_neighbours(index, np.full(index.shape, 1 / index.shape[1], np.float32), n_columns)


def membership(codes: np.ndarray, n_levels: int | None = None) -> sparse.csr_matrix:
    """Levels by cells, with a 1 where the cell has the level. A code of -1 has none."""
    cells = np.flatnonzero(codes >= 0)
    shape = (codes.max() + 1 if n_levels is None else n_levels, len(codes))
    return sparse.csr_matrix((np.ones(len(cells), np.float32), (codes[cells], cells)), shape)


def normalised(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """With rows that sum to 1, unless they are empty."""
    sums = np.asarray(matrix.sum(1)).ravel()
    return sparse.csr_matrix(sparse.diags(1 / np.where(sums > 0, sums, 1)) @ matrix)
