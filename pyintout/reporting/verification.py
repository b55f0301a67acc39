"""The page for an auditor: every recorded call, and how it compares with R."""

import platform
import shlex
from collections.abc import Iterator, Sequence

import pandas as pd

from pyintout._utils.messages import format_count, format_label
from pyintout.parity.audit import (
    Audit,
    describe_chain,
    format_location,
    get_chain_steps,
    list_failures,
    summarize_conclusions,
)
from pyintout.parity.known_differences import KNOWN_DIFFERENCES
from pyintout.parity.recording import Source
from pyintout.parity.replay import TOP_RANK_COUNT
from pyintout.parity.verification import Verification, describe_mismatches
from pyintout.reporting.page import Page, Section, Table, list_versions

# Further calls that differ appear in the table of all calls only.
_MAX_DETAILED_CALLS = 20
_MAX_LISTED_NUMBERS = 30
_METHOD = (
    "Each call was replayed in Python on the arguments and the random state that R recorded. "
    "Subsets, flags, merge tables, orderings and labels must be identical. A relative difference "
    "is the absolute difference divided by the entry's own scale: that of its row, or of its "
    "variables. It must not exceed the tolerance. ∞ means that a label, a shape "
    "or a missing value differs, or that only one side returned a result."
)


def build_verification_page(result: Audit | Verification) -> Page:
    """Build the page of a result of `verify` or `compare_results`."""
    audit = result if isinstance(result, Audit) else Audit([result])
    scripts = {source.script for source in audit.sources}
    subject = (
        f" of {format_label(scripts.pop())}" if len(scripts) == 1 and None not in scripts else ""
    )
    has_files = len(audit.sources) > 1
    sections = [
        _build_function_section(audit),
        *_iter_chain_sections(audit),
        *_iter_omission_sections(audit),
        *_iter_unexplained_sections(audit),
        *_iter_known_difference_sections(audit),
        Section("All calls", _METHOD, table=_build_call_table(audit)),
        *([Section("Files", table=_build_file_table(audit.sources))] if has_files else []),
        Section("Environments", table=_build_environment_table(audit.sources)),
    ]
    settings = _describe_source(audit.sources[0]) if len(audit.sources) == 1 else {}
    title = f"Verification{subject} against R"
    notes = [str(failure.error) for failure in list_failures(audit)]
    return Page(title, f"{audit.summary}.", notes, sections, settings)


def _format_size(value: float) -> str:
    return "not compared" if pd.isna(value) else "∞" if value == float("inf") else f"{value:.2g}"


def _build_function_section(audit: Audit) -> Section:
    functions = audit.summarize_functions()
    rows = [
        [format_label(name), *(f"{x:,}" for x in counts), _format_size(worst)]
        for name, *counts, worst in functions.itertuples(name=None)
    ]
    header = ["Function", *map(str.capitalize, functions.columns[:-1]), "Worst relative difference"]
    has_difference = list(functions.iloc[:, 0] > functions.iloc[:, 1])
    is_numeric = [False, *[True] * functions.shape[1]]
    table = Table("Calls by verdict.", header, rows, has_difference, is_numeric)
    return Section("Functions", table=table)


def _iter_chain_sections(audit: Audit) -> Iterator[Section]:
    if steps := get_chain_steps(audit).values():
        count = sum(bool(step.causes) for step in steps)
        method = (
            "Where a call differs, or agrees only within the tolerance for kernel density "
            "estimates, the later calls that took its value or a field of it were also replayed on "
            f"Python's own result. The flagged rows and the top {TOP_RANK_COUNT} ranks were then "
            f"compared with R's. The differences reach {format_count(count, 'call')}."
        )
        outcome = f"Result: {'; '.join(summarize_conclusions(audit))}."
        yield Section("Conclusions", [method, outcome, *describe_chain(audit)])


def _iter_omission_sections(audit: Audit) -> Iterator[Section]:
    fields = dict.fromkeys((x.fun, ", ".join(x.not_compared)) for x in audit if x.not_compared)
    text = [f"Fields of {fun} that were not compared: {names}." for fun, names in fields]
    if names := ", ".join(audit.unchecked_functions):
        text.append(f"Other functions of AIDA and DMwR that were called: {names}.")
    text += [
        f"{x.path} does not list the other functions of AIDA and DMwR that {x.script} called; "
        "record it again to see them."
        for x in audit.sources
        if x.script and x.unchecked_functions is None and {"AIDA", "DMwR", "DMwR2"} & {*x.versions}
    ]
    if text:
        yield Section("Not checked", text)


def _iter_unexplained_sections(audit: Audit) -> Iterator[Section]:
    for verdict, heading in (("differs", "Unexplained differences"), ("unusable", "Not verified")):
        if calls := [x for x in audit if x.verdict == verdict]:
            is_truncated = len(calls) > _MAX_DETAILED_CALLS
            yield Section(
                heading,
                f"The first {_MAX_DETAILED_CALLS} of {len(calls):,}; the table of all calls has "
                "the rest." * is_truncated,
            )
            for call in calls[:_MAX_DETAILED_CALLS]:
                text = [call.code or "", call.error or "", *describe_mismatches(call)]
                yield Section(_format_heading(call), text, is_card=True)


def _format_heading(call: Verification) -> str:
    return format_location(call).strip(": ")


def _iter_known_difference_sections(audit: Audit) -> Iterator[Section]:
    calls_by_name: dict[str, list[Verification]] = {}
    for call in audit:
        for name in call.explanations:
            calls_by_name.setdefault(name, []).append(call)
    if calls_by_name:
        yield Section(
            "Known differences",
            "Known differences are named only if they account for every field that differs. Where "
            "the evidence is a replay that emulates R, the differences vanished in that replay.",
        )
    for name, calls in calls_by_name.items():
        first = calls[0]
        text = [
            first.explanations[name],
            f"Evidence: {KNOWN_DIFFERENCES[name].evidence}",
            f"{'First seen' if len(calls) > 1 else 'Seen'} in {_format_heading(first)}.",
        ]
        if len(calls) > 1 and len(audit.sources) == 1:
            numbers = ", ".join(str(call.number) for call in calls[:_MAX_LISTED_NUMBERS])
            text.append(f"Calls: {numbers}{', …' * (len(calls) > _MAX_LISTED_NUMBERS)}")
        heading = f"{name}: {format_count(len(calls), 'call')}"
        yield Section(heading, text, table=_build_mismatch_table(first), is_card=True)


def _build_mismatch_table(call: Verification) -> Table | None:
    fields = call.to_frame().query("verdict == 'differs'")
    rows = [
        [str(name), format_label(where or "–"), format_label(r), format_label(python)]
        for name, where, r, python in fields[["where", "r", "python"]].itertuples(name=None)
    ]
    caption = "The worst entry of each field that differs in that call."
    return Table(caption, ["Field", "Where", "R", "Python"], rows) if rows else None


def _build_call_table(audit: Audit) -> Table:
    calls = audit.to_frame()
    numbers = calls["call"].fillna(pd.Series(range(1, len(calls) + 1)) if len(calls) == 1 else 1)
    columns = {
        "File": calls["file"].map(format_label) if len(audit.sources) > 1 else None,
        "Call": numbers.astype(str),
        "Line": calls["line"].astype("string").fillna("–") if calls["line"].notna().any() else None,
        "Function": calls["function"].fillna("–").map(format_label),
        "Verdict": calls["verdict"],
        "Worst field": calls["field"].fillna("–"),
        "Difference": calls["difference"].map(_format_size),
        "Relative": calls["relative"].map(_format_size),
        "Tolerance": calls["tolerance"].map(_format_size),
        "Note": calls["note"].map(format_label) if calls["note"].any() else None,
    }
    shown = {name: column.tolist() for name, column in columns.items() if column is not None}
    rows = list(zip(*shown.values(), strict=True))
    is_numeric = [name in ("Line", "Difference", "Relative", "Tolerance") for name in shown]
    caption = f"{format_count(len(rows), 'call')}, in the order they ended in R."
    return Table(caption, list(shown), rows, [not call.reproduced for call in audit], is_numeric)


def _describe_source(source: Source) -> dict[str, str]:
    entries = {"Recording": f"{source.path}, SHA-256 {source.sha256 or 'unknown'}"}
    if source.script is not None:
        entries["Script"] = f"{source.script}, SHA-256 {source.script_sha256}"
        command = shlex.join(["Rscript", source.script, *map(str, source.script_arguments)])
        entries["Run"] = f"{command}; started {source.time}; exit status {source.exit_status}"
    return entries


def _build_file_table(sources: Sequence[Source]) -> Table:
    rows = [
        [str(x.path), x.sha256 or "unusable", x.script or "–", x.script_sha256 or "–"]
        for x in sources
    ]
    header = ["File", "SHA-256 of the file", "Script", "SHA-256 of the script"]
    return Table(
        f"{format_count(len(rows), 'file')}.", header, rows, [not x.sha256 for x in sources]
    )


def _build_environment_table(sources: Sequence[Source]) -> Table:
    r_environments = dict.fromkeys(
        (source.platform, ", ".join(f"{name} {x}" for name, x in source.versions.items()))
        for source in sources
        if source.sha256
    )
    rows = [
        ["Recorded", name or "not recorded", versions or "not recorded"]
        for name, versions in r_environments
    ]
    rows.append(["Verified", f"{platform.machine()} {platform.system()}", list_versions()])
    return Table("Where the calls ran.", ["Step", "Platform", "Versions"], rows)
