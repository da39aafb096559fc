"""Both official scorers were written for pandas 2, which has no build for Python 3.15."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partialmethod
from typing import Any
from unittest import mock


@contextmanager
def as_in_pandas_2() -> Iterator[None]:
    """For a while, a table's arrays are writable, and `fillna` can fill forwards."""
    from pandas import DataFrame

    fill = DataFrame.fillna

    def fillna(table: DataFrame, value: Any = None, method: str | None = None) -> DataFrame:
        return table.ffill() if method == "ffill" else fill(table, value)

    to_numpy = partialmethod(DataFrame.to_numpy, copy=True)
    with mock.patch.multiple(DataFrame, fillna=fillna, to_numpy=to_numpy):
        yield
