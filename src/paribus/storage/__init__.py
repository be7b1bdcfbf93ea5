"""Results to files, in the format that the extension names, and JSON files back to results."""

import io
import os
from pathlib import Path
from typing import Any

from paribus.results.base import Result
from paribus.runtime.files import write_atomically
from paribus.storage import documents, tables

FIGURES = (".png", ".svg", ".pdf")
_WRITERS = {
    ".json": documents.to_json,
    ".csv": tables.to_csv,
    ".parquet": tables.to_parquet,
    ".xlsx": tables.to_workbook,
}
TABLES = tuple(_WRITERS)


def save(result: Result, path: str | os.PathLike[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix in FIGURES:
        save_figure(result.plot(), path)
    elif suffix in TABLES:
        write_atomically(path, _WRITERS[suffix](result))
    else:
        raise ValueError(
            f"Cannot save {os.fspath(path)}: the extension chooses the format, so end it in one of "
            f"{', '.join((*TABLES, *FIGURES))}."
        )


def save_figure(figure: Any, path: str | os.PathLike[str]) -> None:
    import matplotlib.pyplot as plt

    image = io.BytesIO()
    try:
        figure.savefig(image, format=Path(path).suffix[1:].lower(), dpi=150)
    finally:
        plt.close(figure)
    write_atomically(path, image.getvalue())


def load(path: str | os.PathLike[str]) -> Result:
    """Open a result that was saved as JSON, by this or any earlier release. It runs no code from the file.

    Parameters
    ----------
    path : str or path
        A file written by a result's `save`, or by the command.

    Returns
    -------
    Result
        Of the kind that was saved, with the same numbers, dtypes and plot. ``provenance.origin`` has the
        date and the versions of the libraries.

    Raises
    ------
    ValueError
        If the file is damaged, too large, or from a later release.

    Examples
    --------
    >>> import numpy as np
    >>> import paribus as pb
    >>> pb.partial_dependence(lambda X: 2 * X[:, 0], np.array([[1.0], [2.0]])).save("q1.json")
    >>> pb.load("q1.json")[0].values
    array([[2., 4.]])
    """
    return documents.read(Path(path).expanduser())
