"""Several models on one frame, though each may spell its columns and levels in its own way."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from paribus.cli.matching.conversion import Converters, MatchedModel, convert
from paribus.cli.matching.levels import Recoding, is_blank
from paribus.cli.reading.cells import CellParser
from paribus.cli.reading.tables import RawTable
from paribus.models import compose
from paribus.models.dependencies import Dependencies
from paribus.models.model import Model
from paribus.models.structure import Step


def share_frame(
    matched: Sequence[MatchedModel], table: RawTable, parser: CellParser
) -> tuple[list[Model], Converters]:
    """The models as they take one frame with the file's names, and the converters for that frame.

    A column whose levels the models take differently stays as the file spells it, and each recodes its own.
    """
    shared: Converters = {}
    differing = []
    for name in dict.fromkeys(name for one in matched for name in one.names):
        own = [one.converters.get(name) for one in matched if name in one.names]
        if any(isinstance(converter, Recoding) for converter in own) and own.count(own[0]) < len(own):
            differing.append(name)
        elif any(own):
            shared[name] = next(filter(None, own))
    if not table.is_parquet:
        for name, counts in table.counts(differing).items():
            as_spelled = {value: value for value in counts.index if not is_blank(value, parser)}
            shared[name] = Recoding(as_spelled, object)
    return [_with_own_conversion(one, differing) for one in matched], shared


def _with_own_conversion(one: MatchedModel, differing: Collection[str]) -> Model:
    own = {name: converter for name, converter in one.converters.items() if name in differing}
    if not own and all(old == new for old, new in one.names.items()):
        return one.model
    step = Step("the file's columns", partial(convert, own, one.names))
    return replace(
        compose.prefixed(step, Dependencies.one_each(range(len(one.names))), one.model),
        columns=tuple(one.names),
        n_columns=len(one.names),
        categorical=one.model.categorical | {j for j, name in enumerate(one.names) if name in differing},
        missing_codes=one.model.missing_codes,
    )
