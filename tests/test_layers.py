import ast
from pathlib import Path

import pyintout

ROOT = Path(pyintout.__file__).parent
# A package may import only from the layers before its own.
LAYERS = [
    {"exceptions", "_version"},
    {"_utils"},
    {"tables"},
    {"intervals"},
    {"robust", "datasets"},
    {"shapley", "ranking"},
    {"io", "plots", "estimators"},
    {"parity"},
    {"reporting", "testing"},
    {"cli"},
]


def iter_imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, *rest = f"{prefix}{alias.name}".split(".")
                if package == "pyintout":
                    yield rest[0] if rest else "the root"


def test_imports_run_one_way():
    depth = {part: k for k, layer in enumerate(LAYERS) for part in layer}
    violations = [
        f"{path.relative_to(ROOT)} imports {other}"
        for path in ROOT.rglob("*.py")
        if (part := path.relative_to(ROOT).parts[0].removesuffix(".py"))[:2] != "__"
        for other in iter_imported_packages(path)
        if other != part and depth.get(other, len(LAYERS)) >= depth[part]
    ]
    assert not violations
