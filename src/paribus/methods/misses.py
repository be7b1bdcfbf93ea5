"""Where a model's predictions miss the observations: along features, groups, pairs and the prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paribus.diagnostics.misses.residuals import Outcomes
from paribus.diagnostics.misses.search import FALSE_ALARM, Verdict, search
from paribus.diagnostics.misses.segments import Stratified, scans_of
from paribus.diagnostics.strata import Strata
from paribus.methods.observed.outcomes import outcome_family, outcomes, quantile_levels
from paribus.methods.stratified import StratifiedRows
from paribus.results.base import Provenance
from paribus.runtime.progress import progress


@dataclass(frozen=True, eq=False)
class Misses:
    """The outcome of the search. For a quantile model, its means are shares of y at or below the prediction.

    Attributes
    ----------
    verdicts : tuple of Verdict
        One for each output that was searched.
    along : tuple of Strata
        Those of each such output's predictions.
    n_columns : int
        How many features were searched.
    n_segments : int
        How many segments were tried, for the first output.
    has_ratios : bool
        Whether y is never negative, so that a ratio of means makes sense.
    provenance : Provenance
    """

    verdicts: tuple[Verdict, ...]
    along: tuple[Strata, ...]
    n_columns: int
    n_segments: int
    has_ratios: bool
    provenance: Provenance


def find_misses(rows: StratifiedRows, columns: Sequence[Stratified], *, outputs: int | None = None) -> Misses:
    """Search these columns, and the first few of them in pairs, for so many of the outputs or for all."""
    study, block = rows.study, rows.block
    engine, provenance = study.start()
    predictions = engine.predict(block)
    observed, expected = outcomes(study.model, block, predictions)
    family, scans = outcome_family(study, engine), rows.scans(columns)
    verdicts, strata, n_segments = [], [], []
    outputs = outputs or len(predictions)
    for output in progress(range(outputs)):
        along = rows.along(predictions[output], f"the {provenance.quantity}")
        own = Outcomes(
            family=replace(family, mean=family.mean[[output]], bias=np.zeros(1)),
            observed=observed[output],
            predicted=expected[output],
            weights=block.weights_or_ones(),
            along=along,
        )
        tried = [*scans, *scans_of([along])]
        verdicts.append(search(own, tried, false_alarm=FALSE_ALARM / outputs))
        strata.append(along.strata)
        n_segments.append(sum(len(scan.rows) for scan in tried))
    if quantile_levels(study.model) is not None:
        provenance = replace(provenance, quantity="coverage")
    return Misses(
        verdicts=tuple(verdicts),
        along=tuple(strata),
        n_columns=len(columns),
        n_segments=n_segments[0],
        has_ratios=family.kind != "number",
        provenance=replace(provenance, n_rows=rows.n_drawn),
    )
