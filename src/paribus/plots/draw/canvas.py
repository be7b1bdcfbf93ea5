"""A new figure that is shown once wherever figures are shown, and is freed like any object elsewhere."""

import sys
import threading
from io import BytesIO
from typing import Any

from matplotlib import get_backend, rcParams
from matplotlib.backends import BackendFilter, backend_registry
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


class SheetFigure(Figure):
    def tight_layout(self, **_: Any) -> None:
        """Do nothing: scripts call this out of habit, and it would draw the panels over the legend."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        """Lay out here and save without the engine, with which matplotlib would draw everything twice."""
        engine = self.get_layout_engine()
        # Under these settings, taking the engine away would bring in another.
        if engine is None or rcParams["figure.autolayout"] or rcParams["figure.constrained_layout.use"]:
            return super().savefig(*args, **kwargs)
        engine.execute(self)
        self.set_layout_engine(None)
        try:
            return super().savefig(*args, **kwargs)
        finally:
            self.set_layout_engine(engine)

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
    return get_backend().lower() not in backend_registry.list_builtin(BackendFilter.NON_INTERACTIVE)
