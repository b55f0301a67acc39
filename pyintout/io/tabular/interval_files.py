"""`read_intervals`: interval data from a file."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, cast

from pyintout.intervals.container import IntData
from pyintout.intervals.layouts import Seq
from pyintout.io.tabular.reading import read_dataset
from pyintout.tables.cell_syntax import DecimalSeparator
from pyintout.tables.schema import ReadOptions


def read_intervals(
    path: str | PathLike[str],
    *,
    id: str | Iterable[str] | None = None,
    columns: str | Iterable[str] | None = None,
    sort_bounds: bool = False,
    seq: Seq | None = None,
    sheet: str | None = None,
    skip_rows: int | None = None,
    skip_footer: int | None = None,
    decimal: DecimalSeparator | None = None,
    encoding: str | None = None,
    na_values: str | float | Iterable[str | float] | None = None,
    **latent: Any,
) -> IntData:
    """Read interval data from a CSV, TSV, Excel, Parquet or R file.

    A variable is a pair of columns such as ``x_min`` and ``x_max``, or a column of cells such as
    ``[1.5, 2]``. Other columns, such as a class or a count, are not used. An interval with a
    missing bound is missing.

    Parameters
    ----------
    path : str or path-like
        The extension selects the format. A directory is partitioned Parquet, and a file with an
        unknown extension is delimited text, which may be compressed.
    id : str or list of str, optional
        The column of row labels; the cells of several columns are joined by ``_``. By default the
        row names, or the first unique column of text, dates or identifiers.
    columns : str or list of str, optional
        The variables to read, in this order, by their own names or by their columns' names.
    sort_bounds : bool, default False
        Swap the bounds of a reversed interval, which is otherwise an error.
    seq : {"AllLb_AllUb", "AllCen_AllRng", "LbUb_VarbyVar", "CenRng_VarbyVar"}, optional
        The order of columns whose names do not identify the pairs, as in `int_data`.
    sheet : str, optional
        The sheet of a workbook, or the object in an ``.RData`` file.
    skip_rows : int, optional
        The number of lines above the header. By default a title is recognized.
    skip_footer : int, optional
        The number of non-blank rows to skip at the end. By default notes and summary rows are
        recognized; with 0, every row is data.
    decimal : {".", ","}, optional
        The decimal separator, needed only where it is ambiguous, as in ``1,234``.
    encoding : str, optional
        The encoding of a text file that is not UTF-8.
    na_values : str, float or list, optional
        Additional markers of missing values, such as ``-999`` or ``"n.d."``. Include ``"none"`` to
        state that other repeated values such as -999 are data.
    **latent
        The latent options of `int_data`, such as ``latent_dist``. Without them an ``intData``
        object from R keeps its own.

    Returns
    -------
    IntData

    Raises
    ------
    InputError
        If the file has no intervals, has an invalid cell, or is ambiguous.

    Examples
    --------
    >>> import pathlib, tempfile, pyintout as po
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "sites.csv")
    ...     _ = path.write_text("site;Min. heat;Max. heat\\n007;1,5;3\\n008;2;4,25\\n")
    ...     po.read_intervals(path, latent_dist="Triang")
               heat
    site
    007    [1.5, 3]
    008   [2, 4.25]
    <BLANKLINE>
    [2 rows x 1 intervals; latent: U_id_symmetric, Triang]
    """  # noqa: D301
    options = ReadOptions.from_arguments(
        id=id,
        columns=columns,
        seq=seq,
        sort_bounds=sort_bounds,
        sheet=sheet,
        skip_rows=skip_rows,
        skip_footer=skip_footer,
        decimal=decimal,
        encoding=encoding,
        na_values=na_values,
    )
    return cast(IntData, read_dataset(path, "intervals", options, latent=latent).data)
