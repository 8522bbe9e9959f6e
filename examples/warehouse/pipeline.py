"""pipeline.py FOLDER: a daily load into a small warehouse, beside a Lua program that writes to it too."""

import subprocess
import sys
from collections import defaultdict
from datetime import date
from decimal import Decimal
from pathlib import Path

import deliveries
import duckdb
import lamina

TABLES = """
    CREATE TABLE landing (id bigint, day date, customer bigint, amount decimal(12,2), revision bigint);
    CREATE TABLE sales (
        id bigint PRIMARY KEY, day date, customer bigint, amount decimal(12,2), revision bigint)
        TBLPROPERTIES ('commit.policy' = 'compatible_schema,bounded_loss', 'commit.max_loss' = '1%');
    CREATE TABLE customers (id bigint, valid_from date, valid_to date, segment string,
        PRIMARY KEY (id, valid_from));
    CREATE TABLE monthly (month string PRIMARY KEY, total decimal(18,2), up_to bigint)"""

NEWEST_REVISIONS = """
    MERGE INTO sales USING (
        SELECT id, day, customer, amount, revision FROM (
            SELECT *, row_number() OVER (PARTITION BY id ORDER BY revision DESC) AS place FROM landing)
        WHERE place = 1) AS new ON sales.id = new.id
    WHEN MATCHED AND new.revision > sales.revision
        THEN UPDATE SET amount = new.amount, revision = new.revision
    WHEN NOT MATCHED THEN INSERT *"""

CLOSE_CHANGED = """
    UPDATE customers SET valid_to = ? WHERE valid_to IS NULL AND NOT EXISTS (
        SELECT 1 FROM customers_today AS today
        WHERE today.id = customers.id AND today.segment = customers.segment)"""

OPEN_CURRENT = """
    INSERT INTO customers SELECT id, ?, NULL, segment FROM customers_today
    WHERE id NOT IN (SELECT id FROM customers WHERE valid_to IS NULL)"""


def land(db: lamina.Database, day: date, file: Path, customers: list[dict[str, object]]) -> lamina.Commit:
    """One commit for all four tables. Its job makes it safe to run again."""
    with db.transaction(job=f"day {day}", message=f"pipeline: {file.name}") as tx:
        tx.load("landing", file, mode="overwrite")
        tx.execute(NEWEST_REVISIONS)
        tx.write("customers_today", customers, mode="sync", key=["id"])
        tx.execute(CLOSE_CHANGED, day)
        tx.execute(OPEN_CURRENT, day)
    assert tx.commit is not None
    return tx.commit


def follow_sales(db: lamina.Database) -> None:
    """Brings the monthly totals up to date from the feed. They are stored with their place in it."""
    months = db.read("monthly").to_pylist()
    start, end = max((month["up_to"] for month in months), default=0), db.version()
    totals = defaultdict(Decimal, {month["month"]: month["total"] for month in months})
    for change in db.changes("sales", start, end).to_pylist():
        sign = 1 if change["_op"] in ("insert", "update_after") else -1
        totals[f"{change['day']:%Y-%m}"] += sign * change["amount"]
    rows = [{"month": month, "total": total, "up_to": end} for month, total in totals.items()]
    db.write("monthly", rows, mode="upsert")


def reconcile(db: lamina.Database, folder: Path) -> None:
    """DuckDB works the totals out twice: from the delivered files, and from the table."""
    duck = duckdb.connect()
    duck.register("sales", db.dataset("sales"))
    money = {"amount": "decimal(12,2)"}
    files = duck.read_parquet(f"{folder}/2*.parquet").union(duck.read_csv(f"{folder}/2*.csv", dtype=money))
    files.create_view("files")
    duck.read_csv(f"{folder}/till.csv", names=["id", "day", "amount"], dtype=money).create_view("till")
    duck.sql("""CREATE VIEW delivered AS
        SELECT any_value(day) AS day, arg_max(amount, revision) AS amount FROM files GROUP BY id
        UNION ALL SELECT day, amount FROM till""")
    by_month = "SELECT strftime(day, '%Y-%m'), sum(amount) FROM {} GROUP BY 1 ORDER BY 1"
    expected, stored = (duck.sql(by_month.format(name)).fetchall() for name in ("delivered", "sales"))
    followed = sorted((row["month"], row["total"]) for row in db.read("monthly").to_pylist())
    if not expected == stored == followed:
        sys.exit(f"the totals differ: {expected}, {stored}, {followed}")
    for month, total in followed:
        print(f"{month}: {total:,} in the files, the table and the feed")


def main(folder: Path) -> None:
    db = lamina.Database(folder / "warehouse.db")
    db.execute(TABLES)
    command = ["lamina-lua", str(Path(__file__).with_name("till.lua")), db.path]
    with (
        open(folder / "till.csv", "w") as receipts,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=receipts, text=True) as till,
    ):
        for number, day in enumerate(deliveries.DAYS):
            print(f"{day}\n" * 10, end="", file=till.stdin, flush=True)
            file = deliveries.sales_file(folder, number)
            land(db, day, file, deliveries.customers(number))
            follow_sales(db)
    if till.returncode != 0:
        sys.exit("the till has failed")
    follow_sales(db)

    print("the last day again is a replay:", land(db, day, file, []).replayed)
    try:
        db.execute("DELETE FROM sales WHERE day < ?", date(2026, 2, 1))
    except lamina.Error as error:
        print("deleting January is refused:", error.code)
    for row in db.read("customers", where={"id": 3}).sort_by("valid_from").to_pylist():
        print(f"customer 3 is {row['segment']} from {row['valid_from']} to {row['valid_to'] or 'now'}")
    reconcile(db, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
