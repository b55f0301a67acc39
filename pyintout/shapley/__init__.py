"""Shapley values of squared distances, and the explanations built on them."""

import sys
from types import ModuleType, SimpleNamespace

# Pickles of a `GroupedExplanation` from 0.2.0 name these private classes. They load as plain
# namespaces, from which its `__setstate__` takes the fields that it needs.
for _module_name, _class_names in {
    f"{__name__}.group_verdicts": ["Grouping", "MatchedFits"],
    f"{__name__}.verdicts": ["RowVerdicts"],
}.items():
    sys.modules[_module_name] = ModuleType(_module_name)
    vars(sys.modules[_module_name]).update(dict.fromkeys(_class_names, SimpleNamespace))
