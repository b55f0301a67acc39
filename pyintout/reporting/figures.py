"""Render plots as SVG without changing rcParams or warning filters, which all threads share.

Matplotlib offers text elements and reproducible ids only through rcParams, so the renderer here
overrides the methods that read them.
"""

import base64
import hashlib
import io
import threading
import unicodedata
from collections.abc import Callable
from typing import Any, override

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.image import imsave
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.text import Text

from pyintout.reporting.page import EmbeddedFigure

_MIN_WIDE_INCHES = 7
_POINTS_PER_INCH = 72
_RASTER_DPI = 150
# Matplotlib's text layout caches and mathtext parser are not thread-safe.
_RENDER_LOCK = threading.Lock()


def render_figure(
    plot: Callable[..., object],
    size: tuple[float, float],
    description: str,
    /,
    *args: object,
    **options: object,
) -> EmbeddedFigure:
    """Render ``plot(*args, **options)`` on a figure of `size` inches, independently of pyplot."""
    with _RENDER_LOCK:
        # For one Axes, this engine gives the margins of "constrained" in one pass instead of two.
        figure = Figure(size, _POINTS_PER_INCH, layout=TightLayoutEngine(pad=0.4))
        canvas = _SvgCanvas(figure)
        plot(*args, **options, ax=figure.add_subplot())
        # The browser cannot typeset TeX, which the caller's style may have enabled.
        for text in figure.findobj(Text):
            text.set_usetex(False)
        svg = canvas.render_svg()
    source = _encode_data_uri("image/svg+xml", svg.encode())
    return EmbeddedFigure(source, description, is_wide=size[0] >= _MIN_WIDE_INCHES)


class _SvgRenderer(RendererSVG):
    """Writes text as text elements, which the browser draws in its own fonts."""

    def _make_id(self, type: str, content: object) -> str:
        # The base class adds a random salt, so equal results would give different files.
        return type + hashlib.sha256(str(content).encode()).hexdigest()[:10]

    def _draw_text_as_path(self, *args: Any) -> None:
        self._draw_text_as_text(*args)  # type: ignore[no-untyped-call]

    @override
    def draw_image(self, gc: Any, x: float, y: float, im: Any, transform: Any = None) -> None:
        # The base class writes a separate file if rcParams["svg.image_inline"] is False.
        png = io.BytesIO()
        imsave(png, im[::-1], format="png", origin="upper", metadata={"Software": "pyintout"})
        height, width = (size * _POINTS_PER_INCH / _RASTER_DPI for size in im.shape[:2])
        box = {"x": x, "y": self.height - y - height, "width": width, "height": height}
        attributes = {name: f"{value:.3f}" for name, value in box.items()}
        attributes["xlink:href"] = _encode_data_uri("image/png", png.getvalue())
        self.writer.element("image", attrib=attributes)  # type: ignore[no-untyped-call]

    @override
    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        if not s.isascii():
            s = _replace_missing_glyphs(s, prop)
        return super().get_text_width_height_descent(s, prop, ismath)  # type: ignore[no-untyped-call, no-any-return]


class _SvgCanvas(FigureCanvasBase):
    """Makes the layout engine measure text with `_SvgRenderer` too."""

    def __init__(self, figure: Figure) -> None:
        super().__init__(figure)
        width, height = figure.get_size_inches()
        self._buffer = io.StringIO()
        svg_renderer = _SvgRenderer(  # type: ignore[no-untyped-call]
            width * _POINTS_PER_INCH,
            height * _POINTS_PER_INCH,
            self._buffer,
            image_dpi=_RASTER_DPI,
            metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]),
        )
        self._renderer: Any = MixedModeRenderer(  # type: ignore[no-untyped-call]
            figure, width, height, _RASTER_DPI, svg_renderer
        )

    def get_renderer(self) -> Any:
        return self._renderer

    def render_svg(self) -> str:
        self.figure.draw(self._renderer)
        self._renderer.finalize()
        return self._buffer.getvalue()


def _encode_data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _replace_missing_glyphs(text: str, properties: FontProperties) -> str:
    """Substitute characters of similar width, since measuring a missing glyph issues a warning."""
    font = get_font(findfont(properties))
    return "".join(
        character
        if font.get_char_index(ord(character))
        else ("W" if unicodedata.east_asian_width(character) in "WF" else "n")
        for character in text
    )
