"""Parquet files as a Dask frame, and the cluster that works through them."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from paribus.cli.messages import InputError

_CONNECT_SECONDS = 10


def _dask(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            "Several Parquet files, and --scheduler, need Dask: pip install 'paribus[dask]'"
        ) from error


def read_partitions(parts: Sequence[str]) -> Any:
    # Dask cannot read a folder that is split by a category column unless it is told to convert none.
    paths = parts[0] if len(parts) == 1 else list(parts)
    return _dask("dask.dataframe").read_parquet(paths, index=False, categories=[])


def connect(address: str) -> Any:
    """A client that is Dask's default until it is closed."""
    try:
        return _dask("distributed").Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: no Dask scheduler answers at {address}.") from error
