"""R's results as text: one JSON file per group of cases, with one line per vector."""

import functools
import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pyintout.io.r.values import RValue
from r_reference import bridge
from r_reference.cases import ALL_GROUPS, EARLIER_GROUPS, Case

DIRECTORY = Path(__file__).parents[1] / "fixtures"
_NUMBER_TYPES = {"logical": int, "integer": int, "double": float}
_MAX_LINE_LENGTH = 100


@functools.cache
def load_file(name: str) -> Any:
    """Return one file of the fixtures."""
    return json.loads((DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))


def load_record(group: str, name: str) -> RValue:
    """Return one case as R recorded it."""
    return decode_value(load_file(group)[name])


def decode_value(node: Any) -> RValue:
    """Invert `encode_value`."""
    (kind, items), *rest = node.items()
    if kind == "input":
        return decode_value(load_file("inputs")[items])
    attributes = {name: decode_value(value) for name, value in rest}
    if isinstance(items, dict):
        attributes["names"] = RValue("character", list(items))
        items = items.values()
    if kind in _NUMBER_TYPES:
        items = np.array(items, dtype=np.float64)
    return RValue(kind, list(map(decode_value, items)) if kind == "list" else items, attributes)


def encode_value(value: RValue, shared: Mapping[str, str]) -> dict[str, Any]:
    """Return ``{kind: items, attribute: …}``, or ``{"input": name}`` for a `shared` value."""
    attributes = {k: encode_value(v, {}) for k, v in value.attributes.items() if v.kind != "code"}
    items: Any = list(value.items)
    if number := _NUMBER_TYPES.get(value.kind):
        items = [number(x) if math.isfinite(x) else None if x != x else str(x) for x in items]
    elif value.kind == "list":
        items = [encode_value(item, shared) for item in items]
        if "" not in value.members and 0 < len(value.members) == len(items):
            items = dict(zip(attributes.pop("names")["character"], items, strict=True))
    node = {value.kind: items, **attributes}
    name = shared.get(json.dumps(node)) if shared else None
    return {"input": name} if name else node


def generate_files(groups: list[str] | None) -> dict[str, str]:
    """Run these groups of cases in R, and return the text of each file by its name.

    By default, run every group that belongs to the installed version of AIDA.
    """
    version = bridge.get_aida_version()
    is_reference = version == bridge.ORIGINALS["AIDA"]["version"]
    available = ALL_GROUPS.keys() - EARLIER_GROUPS if is_reference else {f"aida-{version}"}
    groups = groups or sorted(available)
    if unavailable := set(groups) - (available & ALL_GROUPS.keys()):
        raise bridge.RUnavailableError(f"AIDA {version} does not write {min(unavailable)}.json")
    files, shared = {}, {}
    if is_reference:
        names = bridge.evaluate_code("names(inputs)").items
        inputs = {name: encode_value(bridge.evaluate_code(name), {}) for name in names}
        shared = {json.dumps(node): name for name, node in inputs.items()}
        files["inputs"] = _format_json(inputs) + "\n"
    for group in groups:
        records = {case.name: _run_case(case, shared) for case in ALL_GROUPS[group]}
        files[group] = _format_json(records) + "\n"
    paths = (path for path in DIRECTORY.glob("*.json") if path.stem != "manifest")
    texts = {path.stem: path.read_text("utf-8") for path in paths} | files
    manifest = {
        "versions": bridge.list_versions() if is_reference else load_file("manifest")["versions"],
        "sha256": {name: compute_checksum(text) for name, text in sorted(texts.items())},
        "cases": list_cases(),
    }
    return files | {"manifest": json.dumps(manifest, indent=1) + "\n"}


def list_cases() -> dict[str, str]:
    """Return each case's seed and call, as the manifest lists them."""
    return {
        f"{group}/{case.name}": f"set.seed({case.seed}); {case.call}"
        for group, cases in ALL_GROUPS.items()
        for case in cases
    }


def compute_checksum(text: str) -> str:
    """Return the digest by which the tests detect a fixture that R did not write."""
    return hashlib.sha256(text.encode()).hexdigest()


def _run_case(case: Case, shared: Mapping[str, str]) -> dict[str, Any]:
    record = dict(bridge.record_call(case.call, case.seed).members)
    if case.omit:
        members = {k: item for k, item in record["value"].members.items() if k not in case.omit}
        names = {"names": RValue("character", list(members))}
        record["value"] = RValue("list", list(members.values()), names)
    return {"list": {k: encode_value(x, shared if k == "args" else {}) for k, x in record.items()}}


def _format_json(node: Any, indent: str = "") -> str:
    line = json.dumps(node, separators=(",", ":"))
    children = list(node.values()) if isinstance(node, dict) else node
    if len(line) <= _MAX_LINE_LENGTH or not isinstance(node, dict | list):
        return line
    if isinstance(node, list) and not isinstance(children[0], dict):
        return line
    texts = [_format_json(child, indent + " ") for child in children]
    if isinstance(node, list):
        return "[" + ",".join(f"\n{indent} {text}" for text in texts) + "]"
    pairs = [f"{json.dumps(key)}:{text}" for key, text in zip(node, texts, strict=True)]
    return "{" + ",".join(f"\n{indent} {pair}" for pair in pairs) + "}"
