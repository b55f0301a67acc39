"""Labels as literal text: truncated to fit, with fallback fonts, and never parsed as mathtext."""

import math
import textwrap
from contextlib import suppress
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.ft2font import FT2Font

from pyintout._utils.messages import format_label, measure_width

FONT_SIZE = 9
MAX_LABEL_WIDTH = 24
MAX_TICK_LABELS = 40
# The mean width of a character, as a fraction of the font size.
CHARACTER_WIDTH = 0.62


def wrap_text(text: str, max_width: int) -> str:
    """Break `text` into lines of at most `max_width` characters."""
    return textwrap.fill(text, max(1, max_width * len(text) // (measure_width(text) or 1)))


def format_number(value: float) -> str:
    """Format a value on the scale of d² with about three digits."""
    magnitude = abs(value)
    if magnitude >= 99_999.5:
        text = f"{value:.1e}".replace("e+0", "e").replace("e+", "e")
    else:
        decimals = 0 if magnitude >= 99.95 else 1 if magnitude >= 9.995 else 2
        text = f"{value:z.{decimals}f}"
    return text.replace("-", "−")


def describe_subset(count: int, total_count: int, noun: str, template: str = "{}") -> str:
    """Return a note such as ``3 of 8 rows``, with `count` in `template`; empty for all of them."""
    text = f"{template.format(f'{count:,}')} of {total_count:,} {noun}"
    return text if count < total_count else ""


def describe_omitted(count: int | np.integer, reason: str = "not judged") -> str:
    """Return the note for `count` rows that are not drawn; empty if there are none."""
    return f"{count:,} {reason}" if count else ""


def get_text_properties(*texts: str) -> dict[str, Any]:
    """Return the `Text` properties that draw `texts` literally, in fonts that have their glyphs."""
    properties: dict[str, Any] = {"parse_math": False, "usetex": False}
    if characters := frozenset(x for text in texts for x in text if not x.isascii()):
        default_font_path = font_manager.findfont(font_manager.FontProperties())
        fallback_families = _find_fallback_fonts(default_font_path, characters)
        properties["fontfamily"] = [*mpl.rcParams["font.family"], *fallback_families]
    return properties


def get_size_in_points(ax: Axes) -> tuple[float, float]:
    """Return the width and height of `ax`."""
    points_per_pixel = 72 / ax.figure.dpi
    return ax.bbox.width * points_per_pixel, ax.bbox.height * points_per_pixel


def label_x_ticks(
    ax: Axes, labels: pd.Index, max_width: int = MAX_LABEL_WIDTH, rotate: bool = True
) -> None:
    """Label x = 0, 1, 2, …; labels that would overlap are rotated, wrapped or skipped."""
    # A legend that is added later takes some of the width.
    tick_spacing = 0.9 * get_size_in_points(ax)[0] / len(labels)
    min_spacing = FONT_SIZE * (1.15 if rotate else 3)
    step = _compute_tick_step(len(labels), min_spacing / tick_spacing)
    texts = [format_label(label, max_width) for label in labels[::step]]
    available_width = max(1, int(tick_spacing * step / (FONT_SIZE * CHARACTER_WIDTH)))
    rotation: dict[str, Any] = {}
    if max(map(measure_width, texts)) > available_width:
        if not rotate:
            texts = [wrap_text(text, available_width) for text in texts]
        elif tick_spacing * step > 1.8 * FONT_SIZE:
            rotation = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        else:
            rotation = {"rotation": 90}
    ticks = np.arange(0, len(labels), step)
    ax.set_xticks(ticks, texts, **rotation, **get_text_properties(*texts))


def label_y_ticks(ax: Axes, labels: pd.Index, max_width: int = MAX_LABEL_WIDTH) -> None:
    """Label y = 0, 1, 2, …; labels that would overlap are skipped."""
    tick_spacing = get_size_in_points(ax)[1] / len(labels)
    step = _compute_tick_step(len(labels), 1.15 * FONT_SIZE / tick_spacing)
    texts = [format_label(label, max_width) for label in labels[::step]]
    ax.set_yticks(np.arange(0, len(labels), step), texts, **get_text_properties(*texts))


def set_axis_labels(ax: Axes, x: object = None, y: object = None) -> None:
    """Set the labels of the x and y axes; None leaves a label unchanged."""
    for axis, label, max_width in ((ax.xaxis, x, 60), (ax.yaxis, y, 36)):
        if label is not None:
            text = format_label(label, max_width)
            axis.set_label_text(text, fontsize=FONT_SIZE + 1, **get_text_properties(text))


def _compute_tick_step(label_count: int, min_step: float) -> int:
    """Return `min_step` rounded up, or a step that leaves 12 labels if most must be skipped."""
    return math.ceil(min_step if min_step <= 2 else max(min_step, label_count / 12))


@lru_cache(maxsize=256)
def _find_fallback_fonts(default_font_path: str, characters: frozenset[str]) -> tuple[str, ...]:
    """Return installed font families that cover the `characters` missing from the default font."""
    missing = characters - _find_supported_characters(default_font_path, characters)
    families = []
    for font in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.name):
        is_regular = font.style == "normal" and font.weight in (400, "normal")
        # The Last Resort font maps every character to a placeholder box.
        if missing and is_regular and not font.name.startswith("Last Resort"):
            supported = _find_supported_characters(font.fname, missing)
            families += [font.name] if supported else []
            missing -= supported
    return tuple(families)


def _find_supported_characters(font_path: str, characters: frozenset[str]) -> frozenset[str]:
    # Matplotlib's font cache can list a file that has been deleted.
    with suppress(OSError):
        font = FT2Font(font_path)
        return frozenset(x for x in characters if font.get_char_index(ord(x)))
    return frozenset()
