from itertools import combinations

import numpy as np
from matplotlib.text import Text

from paribus.plots.build import builder_for

COLOURS = {"red": 0.0, "green": 2.0, "blue": 1.0}
SIZES = {"low": 0.5, "mid": 0.0, "high": 1.0}


def model(X):
    colour = np.nan_to_num(X["colour"].map(COLOURS).to_numpy(float, na_value=np.nan), nan=3)
    size = X["size"].map(SIZES).to_numpy(float)
    a, d, gappy = (X[name].to_numpy() for name in ("a", "d", "gappy"))
    return 10 + np.tanh(a) * (1 + 2 * (d > 0.6)) + np.nan_to_num(gappy, nan=-1) + colour + size


def sheet(result, **options):
    return builder_for(result)(result, **options)


def panel(result, **options):
    (only,) = sheet(result, **options).panels
    return only


def layers(panel, kind):
    return [layer for layer in panel.layers if isinstance(layer, kind)]


def _unused_ticks(axis):
    low, high = sorted(axis.get_view_interval())
    places = axis.get_majorticklocs()
    return [t for n, t in enumerate(axis.majorTicks) if n >= len(places) or not low <= places[n] <= high]


def texts(figure):
    """Every piece of text that is drawn."""
    if figure.stale:
        figure.draw_without_rendering()
    ticks = {
        label
        for ax in figure.findobj(lambda artist: hasattr(artist, "get_major_ticks"))
        for tick in _unused_ticks(ax)
        for label in (tick.label1, tick.label2)
    }
    return [t for t in figure.findobj(Text) if t.get_visible() and t.get_text().strip() and t not in ticks]


def words(figure):
    """The text as it is read: matplotlib draws an escaped dollar as a dollar."""
    return " ".join(" ".join(text.get_text().split()) for text in texts(figure)).replace("\\$", "$")


def faults(figure):
    """Text that is cut off, or that overlaps other text. Slanted names are compared by their spacing."""
    boxes = [(text, text.get_window_extent().padded(-0.5)) for text in texts(figure)]
    found = [
        f"cut off: {text.get_text()}"
        for text, box in boxes
        if not (figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1))
    ]
    for (one, box), (other, other_box) in combinations(boxes, 2):
        slanted = one.get_rotation() == other.get_rotation() == 45
        spaced = slanted and abs(box.x1 - other_box.x1) * 0.71 >= one.get_size() * figure.dpi / 72
        if not spaced and box.overlaps(other_box):
            found.append(f"overlap: {one.get_text()} / {other.get_text()}")
    return found
