"""Draw docs/images from the examples in the manual: ``python scripts/make_gallery.py``."""

import contextlib
import io
import re
import tempfile
from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
from PIL import Image

DOCS_DIRECTORY = Path(__file__).resolve().parents[1] / "docs"
PAGE_NAMES = ("gallery.md", "tutorial-intervals.md")
# An image directly after an example is the figure that the example draws.
EXAMPLE_PATTERN = re.compile(
    r"^```python\n(.*?)^```\n(?:\n!\[[^]]*\]\((.*?)\))?", re.DOTALL | re.MULTILINE
)


def main() -> None:
    """Draw the images of each page in Matplotlib's default style."""
    mpl.use("agg")
    mpl.rcdefaults()
    for name in PAGE_NAMES:
        draw_images(DOCS_DIRECTORY / name)


def draw_images(page_path: Path) -> None:
    """Run a page's examples in order, and save their figures."""
    namespace: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for code, image_path in EXAMPLE_PATTERN.findall(page_path.read_text(encoding="utf-8")):
            exec(code, namespace)
            if image_path:
                plt.savefig(png := io.BytesIO(), dpi=100)
                # An indexed palette reduces the file to about a third of its size.
                quantized = Image.open(png).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
                quantized.save(page_path.parent / image_path, optimize=True)
            plt.close("all")


if __name__ == "__main__":
    main()
