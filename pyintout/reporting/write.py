"""Render the page of a result, and write the HTML file."""

from collections.abc import Callable, Iterable, Mapping
from importlib import resources
from os import PathLike
from pathlib import Path

import jinja2
import pandas as pd

from pyintout._utils.files import write_atomically
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.ranking.result import Ranking
from pyintout.reporting.explanation import build_explanation_page
from pyintout.reporting.page import Page, describe_file, format_sentence, list_versions
from pyintout.reporting.ranking import build_ranking_page, build_table_page
from pyintout.shapley.explanation import Explanation
from pyintout.shapley.group_results import GroupedExplanation
from pyintout.tables.frames import to_pandas
lazy from pyintout.parity.audit import Audit
lazy from pyintout.parity.verification import Verification
lazy from pyintout.reporting.verification import build_verification_page


def report(
    result: Explanation | GroupedExplanation | Ranking | pd.DataFrame | Audit | Verification,
    path: str | PathLike[str],
    *,
    inputs: Iterable[str | PathLike[str]] | str | PathLike[str] = (),
    command: str | None = None,
    warnings: Iterable[str | Warning] = (),
    settings: Mapping[str, str] | None = None,
    format_message: Callable[[Warning], str] = str,
) -> Path:
    """Write a result as one HTML file, with no script and nothing to fetch.

    It has the verdicts or the ranking, plots, and what is needed to reproduce them. It explains
    the ten farthest outliers and tabulates 200; all rows of an explanation are listed up to 20,000.

    Parameters
    ----------
    result : Explanation, GroupedExplanation, Ranking, DataFrame, Audit or Verification
        From `explain`, `explain_groups`, `outliers_ranking`, `outliers_ranking_by`,
        `rank_by_neighbors`, `verify` or `compare_results`. Kept columns are shown, and so are a
        ranking table's other columns. A verification lists every call.
    path : str or path-like
        Replaced only once the whole report is written.
    inputs : path or paths, optional
        The files that the data came from, to be named with their SHA-256.
    command : str, optional
        The command or call that gave the result.
    warnings : iterable of str or Warning, optional
        Shown at the top, after those that `result` carries; for example, the reader's.
    settings : mapping of str to str, optional
        More entries for the section on reproducing the result, such as the file schema.
    format_message : callable, default str
        Converts a warning to text. The command line uses it to name flags instead of parameters.

    Returns
    -------
    pathlib.Path
        The file written.

    Examples
    --------
    >>> import tempfile, pyintout as po
    >>> result = po.explain(po.datasets.load_creditcard().int_data)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     po.report(result, f"{directory}/cards.html").name
    'cards.html'
    """
    output_path = Path(path)
    input_paths = [Path(x) for x in ([inputs] if isinstance(inputs, str | PathLike) else inputs)]
    if output_path.exists() and any(map(output_path.samefile, input_paths)):
        raise InputError(f"the report would overwrite its input {output_path}; choose another path")
    with write_atomically(output_path) as temporary_path:
        provenance = [("Command", command)] if command else []
        provenance += [("Input file", describe_file(input_path)) for input_path in input_paths]
        page = build_page(result, format_message)
        provenance += [*(settings or {}).items(), *page.settings.items()]
        provenance.append(("Versions", list_versions()))
        extra_notes = [warnings] if isinstance(warnings, str) else warnings
        # Keyed by the default text, so a warning that `result` also carries is listed once.
        messages = {str(message): message for message in [*page.notes, *extra_notes]}
        notes = [
            format_sentence(format_message(message) if isinstance(message, Warning) else text)
            for text, message in messages.items()
            if text
        ]
        source = resources.files(__package__).joinpath("template.html").read_text("utf-8")
        template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        html = template.render(page=page, notes=notes, settings=provenance)
        # A file name can contain surrogates, which UTF-8 cannot encode.
        temporary_path.write_text(html, "utf-8", errors="replace")
    return output_path


def build_page(result: object, format_message: Callable[[Warning], str]) -> Page:
    """Dispatch on the type of `result`."""
    if isinstance(result, Explanation | GroupedExplanation):
        return build_explanation_page(result, format_message)
    if isinstance(result, Ranking):
        return build_ranking_page(result)
    if isinstance(result, Audit | Verification):
        return build_verification_page(result)
    table = to_pandas(result)
    if isinstance(table, pd.DataFrame) and {"score", "rank"} <= set(table.columns):
        return build_table_page(table)
    raise InputTypeError(
        t"{Parameter('result')} must come from explain, explain_groups, outliers_ranking, "
        t"outliers_ranking_by or rank_by_neighbors (a DataFrame with score and rank; compute a "
        t"Dask one first), verify or compare_results; got {type(result).__name__}"
    )
