import numpy as np


def inputs(rng, n, row_length, band):
    """Rows of uneven length, each with rising columns."""
    lengths = rng.integers(row_length // 2, row_length + row_length // 2 + 1, n)
    rows = np.repeat(np.arange(n), lengths)
    reach = min(band, n)
    columns = (rows + rng.integers(-reach, reach + 1, rows.size)) % n
    entries = np.sort(rows * n + columns)
    rows, columns = np.divmod(entries[np.diff(entries, prepend=-1) > 0], n)
    starts = np.searchsorted(rows, np.arange(n + 1))
    return {"nnz": rows.size, "starts": starts, "columns": columns}
