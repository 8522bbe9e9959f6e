"""Invents what other systems deliver each day: a file of sales, and a list of the customers."""

import random
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

DAYS = [date(2026, 1, 29) + timedelta(days=offset) for offset in range(6)]
SALES_A_DAY = 500
CUSTOMERS = 20
SALES = pa.schema(
    {
        "id": pa.int64(),
        "day": pa.date32(),
        "customer": pa.int64(),
        "amount": pa.decimal128(12, 2),
        "revision": pa.int64(),
    }
)


def sales_file(folder: Path, number: int) -> Path:
    """Parquet or CSV. Some of its rows come twice, and some correct a sale of the day before."""
    chance = random.Random(number)

    def sale(sale_id: int, revision: int) -> dict[str, object]:
        return {
            "id": sale_id,
            "day": DAYS[sale_id // SALES_A_DAY],
            "customer": 1 + sale_id % CUSTOMERS,
            "amount": Decimal(chance.randrange(1, 100_000)).scaleb(-2),
            "revision": revision,
        }

    first = number * SALES_A_DAY
    rows = [sale(sale_id, 1) for sale_id in range(first, first + SALES_A_DAY)]
    rows += chance.sample(rows, 25)
    rows += [sale(sale_id, 2 + number) for sale_id in range(max(first - 20, 0), first + 5)]
    path = folder / f"{DAYS[number]}.{'csv' if number % 2 else 'parquet'}"
    write = pyarrow.csv.write_csv if number % 2 else pyarrow.parquet.write_table
    write(pa.Table.from_pylist(rows, SALES), path)
    return path


def customers(number: int) -> list[dict[str, object]]:
    """Each day one more of them has become a regular."""
    return [{"id": n, "segment": "regular" if n <= number else "new"} for n in range(1, CUSTOMERS + 1)]
