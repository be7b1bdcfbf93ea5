"""A new figure that is shown once wherever figures are shown, and is freed like any object elsewhere."""

import sys
import threading
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.backends import BackendFilter, backend_registry
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


class SheetFigure(Figure):
    def tight_layout(self, **_: Any) -> None:
        """The layout is tight already."""

    def _repr_png_(self) -> bytes:
        buffer = BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()

    def _ipython_display_(self) -> None:
        """Shown as a cell's value, it leaves pyplot, which would show it again when the cell ends."""
        import matplotlib.pyplot as plt
        from IPython.display import Image, display

        display(Image(self._repr_png_()))
        if "ipykernel" in sys.modules:
            plt.close(self)


def new_figure(size: tuple[float, float]) -> Figure:
    if _may_be_shown():
        import matplotlib.pyplot as plt

        return plt.figure(figsize=size, FigureClass=SheetFigure)
    figure = SheetFigure(size)
    FigureCanvasAgg(figure)
    return figure


def _may_be_shown() -> bool:
    """Whether `plt.show()` or a notebook would show it. pyplot keeps its figures until they are closed."""
    expected = "matplotlib.pyplot" in sys.modules or "ipykernel" in sys.modules
    if not expected or threading.current_thread() is not threading.main_thread():
        return False
    return matplotlib.get_backend().lower() not in backend_registry.list_builtin(
        BackendFilter.NON_INTERACTIVE
    )
