"""The style that all plots share. It is set on each artist, so no rcParam changes."""

from collections.abc import Callable, Sequence
from typing import Any, override

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import SubplotParams
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine
from matplotlib.ticker import NullLocator
from matplotlib.transforms import ScaledTranslation
lazy import matplotlib.pyplot as plt

from pyintout.exceptions import InputTypeError, Parameter
from pyintout.plots.text import FONT_SIZE, get_text_properties

type LegendEntry = tuple[Artist, str]

# The Okabe-Ito palette and three colors by Paul Tol; all are distinct under color blindness.
COLORS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    *("#332288", "#882255", "#999933"),
)
BLUE = COLORS[0]
OUTLIER_COLOR = COLORS[5]
GRAY = "#8C8C8C"
LIGHT_GRAY = "#D0D0D0"
DIVERGING_COLORMAP = "RdBu_r"
DISTANCE_LABEL = "Squared distance d²"
SHAPLEY_LABEL = "Shapley value (contribution to d²)"

# The length of a logarithmic axis from 0 to its threshold, in decades.
LINEAR_DECADES = 0.5
# A vector file with more markers is slow to open, so they are rasterized.
MAX_VECTOR_MARKERS = 2_000


def prepare_axes(ax: Axes | None, size: tuple[float, float], projection: str | None = None) -> Axes:
    """Style `ax`, or the axes of a new figure of `size` inches if it is None."""
    if ax is None:
        # A new figure is registered with pyplot so that `plt.show` and notebooks display it.
        ax = plt.figure(figsize=size, layout="constrained").add_subplot(projection=projection)
    elif not isinstance(ax, Axes):
        raise InputTypeError(
            t"{Parameter('ax')} must be one Matplotlib Axes; got {type(ax).__name__}"
        )
    elif _has_default_layout(ax):
        # Prevents clipped labels and legends. Unlike "constrained", it allows `tight_layout()`.
        ax.figure.figure.set_layout_engine("tight")
    for side in ax.spines.keys() & {"top", "right"}:
        ax.spines[side].set_visible(False)
    ax.tick_params(labelsize=FONT_SIZE)
    return ax


def get_text_color() -> Any:
    """Return the text color of the active style, which a dark theme changes."""
    return mpl.rcParams["text.color"]


def add_legend(
    ax: Axes, entries: Sequence[LegendEntry], gap: float = 0, **legend_options: Any
) -> None:
    """Add a legend `gap` inches to the right of `ax`; inside it if there is no layout engine."""
    if not entries:
        return
    engine = ax.figure.figure.get_layout_engine()
    if not legend_options and isinstance(engine, ConstrainedLayoutEngine | TightLayoutEngine):
        legend_options = {
            "loc": "upper left",
            "bbox_to_anchor": (1, 1),
            "bbox_transform": ax.transAxes + ScaledTranslation(gap, 0, ax.figure.dpi_scale_trans),
            "frameon": False,
        }
    # Matplotlib drops a label that starts with an underscore, so the text is set afterwards.
    legend = ax.legend(
        [handle for handle, _ in entries],
        [" "] * len(entries),
        fontsize=FONT_SIZE,
        **(legend_options or {"loc": "best"}),
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **get_text_properties(label))


def add_note(ax: Axes, *notes: str) -> None:
    """Append `notes`, which state what the plot omits, to the right-hand title of `ax`."""
    text = "; ".join(filter(None, [ax.get_title("right"), *notes]))
    ax.set_title(text, loc="right", y=1, size=FONT_SIZE - 1, color=get_text_color(), alpha=0.65)


def add_title(ax: Axes, title: str) -> None:
    """Set the left-hand title of `ax`, without parsing `title` as mathtext."""
    # An explicit `y` skips the automatic positioning, which measures every tick label.
    ax.set_title(title, loc="left", y=1, fontsize=FONT_SIZE + 2, **get_text_properties(title))


def set_log_scale(ax: Axes, axis_name: str, threshold: float) -> None:
    """Make the axis ``"x"`` or ``"y"`` logarithmic above `threshold`, so that it can show 0."""
    getattr(ax, f"set_{axis_name}scale")("symlog", linthresh=threshold, linscale=LINEAR_DECADES)
    axis = getattr(ax, f"{axis_name}axis")
    axis.set_major_formatter(_format_log_tick)
    axis.set_minor_locator(NullLocator())


class DrawCallback(Artist):
    """Calls `callback` at draw time, when the figure size and the axis scales are final."""

    def __init__(self, callback: Callable[[RendererBase], None], zorder: float = 0) -> None:
        super().__init__()
        self._callback = callback
        self.set(in_layout=False, zorder=zorder)

    @override
    def draw(self, renderer: RendererBase) -> None:
        self._callback(renderer)


def _format_log_tick(tick: float, _index: int) -> str:
    return f"{tick:,g}".replace("e+0", "e").replace("e+", "e").replace("-", "−")


def _has_default_layout(ax: Axes) -> bool:
    """Return whether `ax` comes from a plain ``plt.subplots()`` and was not positioned since."""
    figure = ax.figure.figure
    return (
        figure.axes == [ax]
        and figure.get_layout_engine() is None
        and ax.get_subplotspec() is not None
        and ax.get_in_layout()
        and vars(figure.subplotpars) == vars(SubplotParams())
    )
