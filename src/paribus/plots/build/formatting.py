"""What a plot says of its outputs, weights and rows."""

from collections.abc import Iterable

from paribus.data.axes import Axis
from paribus.diagnostics.words import spell_share
from paribus.results.base import Provenance


def output_name(provenance: Provenance, output: int) -> str:
    """For a title or a legend; empty where there is only one."""
    label = provenance.outputs[output]
    if len(provenance.outputs) == 1:
        return ""
    return label if isinstance(label, str) else f"{'class' if provenance.of_classes else 'output'} {label}"


def weight_label(provenance: Provenance) -> str:
    return {None: "rows", "weights": "weight"}.get(provenance.weights, str(provenance.weights))


def trimming(axes: Iterable[Axis]) -> list[str]:
    """A remark on how much of the data lies beyond these grids, if any does."""
    shares = [axis.trimmed for axis in axes]
    if max(shares, default=0) < 1e-9:
        return []
    bound = " at most" if max(shares) >= 0.001 else ""  # below that, the share is spelled with "under"
    subject = "the axis leaves out" if len(shares) == 1 else f"each axis leaves out{bound}"
    return [f"{subject} {spell_share(max(shares))} of the data"]


def own_notes(part: Provenance, whole: Provenance) -> list[str]:
    """What one feature's record says that the footer, which has the whole result's, does not."""
    rows = [str(part).split("; ")[0]] if part.n_rows != whole.n_rows else []
    return rows + [note for note in part.notes if note not in whole.notes]
