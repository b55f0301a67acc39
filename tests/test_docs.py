"""The manual's Python examples run, and its links resolve."""

import pkgutil
import re
from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest

import pyintout as po

ROOT = Path(__file__).parents[1]
MANUAL_PAGES = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL_PAGES]
# A text block directly after an example is its expected output.
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+://|#)([^)#]+)")


def read_page(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [x for x in PAGES if EXAMPLE.search(read_page(x))], ids=lambda x: x.name
)
def test_examples_print_the_documented_output(page, tmp_path, monkeypatch, capsys):
    mpl.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for code, expected_output in EXAMPLE.findall(read_page(page)):
        exec(compile(code, page.name, "exec"), namespace)
        plt.close("all")
        output = capsys.readouterr().out
        assert not expected_output or output.split() == expected_output.split()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_within_the_page_directory(page):
    # The site contains docs/ alone, so a link that leaves it would be broken there.
    links = LINK.findall(read_page(page))
    assert [link for link in links if ".." in link or not (page.parent / link).exists()] == []


def test_readme_and_navigation_list_every_page():
    names = {page.name for page in MANUAL_PAGES}
    assert set(re.findall(r"[\w-]+\.md", read_page(ROOT / "mkdocs.yml"))) == names
    assert set(re.findall(r"docs/([\w-]+\.md)", read_page(ROOT / "README.md"))) == names - {
        "index.md"
    }


def test_api_reference_lists_every_public_name():
    names = re.findall(r"^::: (.+)$", read_page(ROOT / "docs" / "api.md"), re.MULTILINE)
    documented = [pkgutil.resolve_name(name) for name in names]
    missing = [
        name
        for module in (po, po.datasets, po.plots)
        for name in module.__all__
        if callable(value := getattr(module, name)) and value not in documented
    ]
    assert missing == []
