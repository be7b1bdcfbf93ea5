"""Which files hold the data, and what the user says of how they are written."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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

    @property
    def is_parquet(self) -> bool:
        return bool(self.parts) or _is_parquet(self.paths[0])

    @classmethod
    def of(cls, data: Sequence[str], options: Mapping[str, Any]) -> "Source":
        """`data` are files, folders or globs, as they were typed."""
        paths: list[Path] = []
        partitioned = "scheduler" in options or len(data) > 1
        for text in data:
            path = Path(text).expanduser()
            found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
            if not found:
                raise InputError(f"The data file {text} does not exist.")
            partitioned |= found != [path] or path.is_dir()
            paths += [path for path in found if path not in paths]
        for path in paths if partitioned else ():
            if not (_is_parquet(path) or (path.is_dir() and len(paths) == 1)):
                raise InputError(
                    f"{path} is not Parquet. Several files, and --scheduler, need Parquet files."
                )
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
        if not path.is_file() or _is_parquet(path) or path.suffix.lower() in (".csv", ".tsv", *WORKBOOKS):
            break
        challengers.append(path)
    return challengers, arguments[len(challengers) :]


def _is_parquet(path: Path) -> bool:
    if not path.is_file():  # looking into a pipe would consume it
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in PARQUET or file.read(5) == b"PAR1\x15"
