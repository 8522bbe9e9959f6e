"""A version of a table as a source of Polars, which hands it its columns and its predicate."""

import itertools
import operator
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from lamina._pushdown import MIRRORED, Condition, Pushdown
from lamina._scan import Scan

BOUNDS = {"both": ("ge", "le"), "left": ("ge", "lt"), "right": ("gt", "le"), "none": ("gt", "lt")}


def _constant(expression: pl.Expr, column: pl.DataType) -> Any:
    """None unless it is a literal that Polars compares without a cast."""
    if not expression.meta.is_literal():
        return None
    series = pl.select(expression).to_series()
    given = series.dtype.inner if isinstance(series.dtype, pl.List) else series.dtype
    is_exact = given == column or (given.is_integer() and column.is_integer())
    return series.to_list()[0] if is_exact and len(series) == 1 else None


def _conditions(predicate: pl.Expr, types: Mapping[str, pl.DataType]) -> Iterator[Condition]:
    """Polars shows only an expression's inputs, so each known form is built of them and compared."""
    inputs, is_same = predicate.meta.pop(), predicate.meta.eq
    if len(inputs) == 2 and (is_same(inputs[0] & inputs[1]) or is_same(inputs[1] & inputs[0])):
        for each in inputs:
            yield from _conditions(each, types)
        return
    for column, *others in itertools.permutations(inputs) if 0 < len(inputs) <= 3 else []:
        if not column.meta.is_column():
            continue
        name = column.meta.output_name()
        values = [_constant(other, types[name]) for other in others]
        if not others and (is_same(column.is_null()) or is_same(column.is_not_null())):
            yield Condition(name, "is_null", is_same(column.is_null()))
        elif len(others) == 1 and isinstance(values[0], list):
            if is_same(column.is_in(others[0])):
                yield Condition(name, "any_of", values[0])
        elif len(others) == 1:
            for test, mirrored in MIRRORED.items():
                compare, reverse = getattr(operator, test), getattr(operator, mirrored)
                if is_same(compare(column, others[0])) or is_same(reverse(others[0], column)):
                    yield Condition(name, test, values[0])
        elif len(others) == 2:
            for closed, tests in BOUNDS.items():
                if is_same(column.is_between(*others, closed=closed)):
                    yield from map(Condition, [name, name], tests, values)


def scan_polars(scan: Scan) -> pl.LazyFrame:
    types = pl.DataFrame(scan.schema.empty_table()).schema

    def frames(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _batch_size: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = list(types) if columns is None else columns
        pushdown, read = Pushdown(scan.schema), set(wanted or list(types)[:1])
        if predicate is not None:
            read.update(predicate.meta.root_names())
            # The limit counts the rows before the predicate.
            for condition in _conditions(predicate, types) if limit is None else []:
                pushdown.take(condition)
        with scan._stream(columns=list(read), where=pushdown.where) as rows:
            for batch in rows.batches():
                frame = pl.DataFrame(batch if limit is None else batch.slice(0, limit))
                limit = None if limit is None else limit - frame.height
                yield (frame if predicate is None else frame.filter(predicate)).select(wanted or read)
                if limit == 0:
                    return

    return register_io_source(frames, schema=types)
