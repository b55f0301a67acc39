"""`read_r`: read a file that R saved."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, Parameter
from pyintout.io.r.objects import to_python
from pyintout.io.r.parser import read_r_value
from pyintout.io.r.tables import has_unknown_class, mark_unknown_class
from pyintout.io.r.values import RValue, reraise_as_input_error

_NON_DATA_KINDS = ("code", "raw")


def read_r(path: str | PathLike[str], *, names: str | Iterable[str] | None = None) -> Any:
    """Read an ``.rds``, ``.rda`` or ``.RData`` file, without R and without evaluating anything.

    Parameters
    ----------
    path : str or path-like
        A file written by R's ``saveRDS`` or ``save``.
    names : str or list of str, optional
        The objects to take from a file written by ``save``. By default, all that are data:
        functions, environments and hidden objects such as ``.Random.seed`` are omitted.

    Returns
    -------
    object or dict
        For ``saveRDS`` the object; for ``save`` a dict of the objects by name.

        AIDA's ``intData`` and MAINT.Data's ``IData`` become `IntData`. The results of ``IMCD``,
        ``int_outliers``, ``farness``, the Shapley functions, ``dist``, ``daisy``, ``hclust``,
        ``diana`` and ``outliers.ranking`` become what our functions return. A data frame becomes
        a DataFrame, with categories and dates; an RSDA table has closed `pandas.Interval` columns.
        An xts or zoo series is indexed by its times.
        Lists become dicts or lists, and vectors and matrices become scalars, arrays or, if they
        have names, Series and DataFrames. R's own row numbers 1, 2, 3, … become a RangeIndex.

    Raises
    ------
    InputError
        If the file is not R data or is corrupt, or an object in it is invalid.
    TooLargeError
        If the objects need more memory than is available.

    Examples
    --------
    After ``saveRDS(data.frame(low = c(1, 2.5), high = c(3, 4)), "prices.rds")`` in R:

    >>> import pyintout as po
    >>> po.read_r("prices.rds")  # doctest: +SKIP
       low  high
    0  1.0   3.0
    1  2.5   4.0
    """
    saved = read_r_value(path)
    if saved.kind != "pairlist":
        if names is not None:
            raise InputError(t"{path} contains one unnamed object; omit {Parameter('names')}")
        return _convert_object(saved, str(path))
    objects = saved.members
    if names is None:
        names = [
            name
            for name, value in objects.items()
            if value.kind not in _NON_DATA_KINDS and name[:1] != "."
        ]
    names = [names] if isinstance(names, str) else list(names)
    if missing := [name for name in names if name not in objects]:
        raise InputError(
            f"{path} has no {format_labels(missing)}; it has {format_labels(objects, 20)}"
        )
    hint = " (the other objects can be selected by name)" if len(names) > 1 else ""
    return {name: _convert_object(objects[name], f"'{name}' in {path}{hint}") for name in names}


def _convert_object(value: RValue, description: str) -> Any:
    if value.kind in _NON_DATA_KINDS:
        raise InputError(f"cannot read {description}: it is R code, an environment or raw bytes")
    with reraise_as_input_error(f"cannot read {description}"):
        return mark_unknown_class(value) if has_unknown_class(value) else to_python(value)
