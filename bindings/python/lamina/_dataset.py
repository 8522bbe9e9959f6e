"""A version of a table in the guise of a pyarrow dataset, which DuckDB hands its columns and filters."""

import functools
import operator
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset

from lamina import _expressions as expressions
from lamina._errors import Error
from lamina._pushdown import Pushdown
from lamina._scan import Scan


class Scanner:
    """Some columns and rows of a `Dataset`. What the engine cannot test, pyarrow does."""

    def __init__(
        self,
        scan: Scan,
        columns: Sequence[str] | None,
        filter: pc.Expression | None,
        ignores_is_null: bool = False,
    ) -> None:
        self._scan = scan
        self._columns = scan.schema.names if columns is None else list(columns)
        self.projected_schema = pa.schema([scan.schema.field(name) for name in self._columns])
        self._pushdown = Pushdown(scan.schema)
        self._rest, self._tested = filter, set(scan.schema.names)
        if filter is None:
            return
        try:
            parts = expressions.operands(expressions.parse(filter), "and_kleene")
            if ignores_is_null:
                parts = [part for part in parts if getattr(part, "function", None) != "is_null"]
            rest = [part for part in parts if not self._pushdown.take(expressions.to_condition(part))]
            self._tested = {name for part in rest for name in expressions.columns_of(part)}
            rebuilt = [expressions.rebuild(part, scan.schema) for part in rest]
            self._rest = functools.reduce(operator.and_, rebuilt) if rebuilt else None
        except expressions.Unknown:
            self._tested = set(scan.schema.names)

    def to_reader(self) -> pa.RecordBatchReader:
        rest, where = self._rest, self._pushdown.where
        if rest is None:
            return self._scan._stream(columns=self._columns, where=where).reader()
        rows = self._scan._stream(columns=list(self._tested.union(self._columns)), where=where)
        tables = (pa.table(batch).filter(rest).select(self._columns) for batch in rows.batches())
        batches = (batch for table in tables for batch in table.to_batches())
        return pa.RecordBatchReader.from_batches(self.projected_schema, batches)

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        yield from self.to_reader()

    def to_table(self) -> pa.Table:
        return self.to_reader().read_all()

    def count_rows(self) -> int:
        return sum(batch.num_rows for batch in self.to_reader())


def _without_lost_nulls(
    dataset: "Dataset", columns: Sequence[str] | None, filter: pc.Expression
) -> pc.Expression:
    """DuckDB hands `x <= 'nan'` over as a bare TRUE, which lets the NULLs of x through. It does scan x."""
    try:
        parts = expressions.operands(expressions.parse(filter), "and_kleene")
    except expressions.Unknown:
        return filter
    if not any(isinstance(part, pa.Scalar) and part.as_py() is True for part in parts):
        return filter
    reals = [
        f.name for f in dataset.schema if pa.types.is_floating(f.type) and f.name in (columns or [f.name])
    ]
    if len(reals) == 1:
        return filter & pc.field(reals[0]).is_valid()
    if any(dataset.count_rows(pc.field(name).is_null()) for name in reals):
        raise Error("invalid", "DuckDB does not say which column is to be <= NaN; write IS NOT NULL instead")
    return filter


def _makes_up_is_null() -> bool:
    """For `ORDER BY x NULLS FIRST LIMIT n`, DuckDB 1.5 hands over half of its hint `x IS NULL OR x < bound`.

    It tests a query's own IS NULL itself, so none that it hands over is needed.
    """
    return str(getattr(sys.modules.get("duckdb"), "__version__", "")).startswith("1.5.")


class _Guise(pyarrow.dataset.Dataset):  # type: ignore[misc]
    """DuckDB looks for a subclass of pyarrow's, and calls the `scanner` of the object's class."""

    @staticmethod
    def scanner(
        dataset: "Dataset",
        columns: Sequence[str] | None = None,
        filter: pc.Expression | None = None,
        **_tuning: Any,
    ) -> Scanner:
        if filter is not None:
            filter = _without_lost_nulls(dataset, columns, filter)
        return Scanner(dataset._scan, columns, filter, ignores_is_null=_makes_up_is_null())


class Dataset:
    """It keeps its version from being dropped until it is closed or collected.

    A real subclass would have no C++ dataset behind it, and crash the functions of pyarrow that need one.
    They refuse this class instead.
    """

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.schema: pa.Schema = scan.schema
        self.version = scan.version

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return _Guise

    def scanner(
        self, columns: Sequence[str] | None = None, filter: pc.Expression | None = None, **_tuning: Any
    ) -> Scanner:
        return Scanner(self._scan, columns, filter)

    def to_table(self, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).to_table()

    def to_batches(self, *arguments: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        return self.scanner(*arguments, **options).to_batches()

    def count_rows(self, filter: pc.Expression | None = None, **_tuning: Any) -> int:
        return self._scan.count() if filter is None else self.scanner([], filter).count_rows()

    def close(self) -> None:
        self._scan.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
