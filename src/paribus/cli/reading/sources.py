"""Which files hold the data, and what the user says of how they are written."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from paribus.cli.messages import InputError

PARQUET, WORKBOOKS = (".parquet", ".parq", ".pq"), (".xlsx", ".xlsm")


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where the data are, and how they are written."""

    name: str
    paths: Sequence[Path]  # the files and folders that are read
    parts: Sequence[str]  # what Dask is given; empty for one file that is read whole
    encoding: str | None
    sheet: str | None
    decimal: str | None

    @classmethod
    def of(cls, data: Sequence[str], options: Mapping[str, Any]) -> "Source":
        """`data` are files, folders or globs, as they were typed."""
        typed = [Path(text).expanduser() for text in data]
        paths = list(dict.fromkeys(match for path in typed for match in _matches(path)))
        partitioned = "scheduler" in options or len(data) > 1 or paths != typed or paths[0].is_dir()
        for path in paths if partitioned else ():
            if not (is_parquet(path) or (path.is_dir() and len(paths) == 1)):
                raise InputError(
                    f"{path} is not Parquet. Several files, and --scheduler, need Parquet files."
                )
        if partitioned and not find_spec("distributed" if "scheduler" in options else "dask"):
            raise InputError("Several Parquet files, and --scheduler, need Dask: pip install 'paribus[dask]'")
        inside = sorted(path for path in paths[0].rglob("*") if path.suffix in PARQUET)
        if paths[0].is_dir() and not inside:
            raise InputError(f"The folder {paths[0]} holds no Parquet files.")
        return cls(
            name=data[0] if len(data) == 1 else "the data",
            paths=paths + inside,
            parts=[str(path.absolute()) for path in paths] if partitioned else [],
            encoding=options.get("encoding"),
            sheet=options.get("sheet"),
            decimal=options.get("decimal"),
        )


def split_challengers(arguments: Sequence[str]) -> tuple[list[Path], Sequence[str]]:
    """The further model files among the arguments that follow the first, and the data.

    Only Parquet comes in several files, so any other file before the last is not data.
    """
    challengers = []
    for text in arguments[:-1]:
        path = Path(text).expanduser()
        if not path.is_file() or is_parquet(path) or path.suffix.lower() in (".csv", ".tsv", *WORKBOOKS):
            break
        challengers.append(path)
    return challengers, arguments[len(challengers) :]


def _matches(path: Path) -> list[Path]:
    found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not found:
        raise InputError(f"The data file {path} does not exist.")
    return found


def is_parquet(path: Path) -> bool:
    if not path.is_file():  # looking into a pipe would consume it
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in PARQUET or file.read(5) == b"PAR1\x15"
