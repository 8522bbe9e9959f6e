"""from_python.py CSV DIRECTORY RUNS: the Python package beside deltalake and Parquet."""

import multiprocessing
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import deltalake
import duckdb
import lamina
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

APPENDS = 50
QUERIES = 10
TIMES = 10
SELECTIVE = """SELECT carrier, count(*), sum(dep_delay) FROM {}
    WHERE month = 7 AND day = 4 GROUP BY carrier ORDER BY carrier"""


def seconds(work: Callable[[], Any], count: int = 1) -> float:
    started = perf_counter()
    for _ in range(count):
        work()
    return (perf_counter() - started) / count


def check(is_right: bool, what: str) -> None:
    if not is_right:
        sys.exit(f"bench: a wrong answer: {what}")


def load_and_append(file: Path, row: pa.Table, directory: Path) -> list[float]:
    """Lamina's load and deltalake's, their appends, and Lamina's without a sync. A load makes its table."""
    directory.mkdir()
    rows = pq.read_metadata(file).num_rows + APPENDS
    with lamina.Database(directory / "lamina") as db:
        figures = [seconds(lambda: db.load("flights", file))]
        figures.append(seconds(lambda: deltalake.write_deltalake(directory / "delta", pq.read_table(file))))
        delta = deltalake.DeltaTable(directory / "delta")
        figures.append(seconds(lambda: db.write("flights", row), APPENDS))
        figures.append(seconds(lambda: deltalake.write_deltalake(delta, row, mode="append"), APPENDS))
        for name, table in {"Lamina": db.read("flights"), "deltalake": delta.to_pyarrow_table()}.items():
            check(table.num_rows == rows, f"{name}'s rows")
    with lamina.Database(directory / "lamina", sync=False) as db:
        db.write("flights", row)  # Opens it.
        figures.append(seconds(lambda: db.write("flights", row), APPENDS))
    shutil.rmtree(directory)
    return figures


def load_and_export(file: Path, path: Path) -> float:
    """Gives the process's peak memory in MB. The cache is small, or it would fill with the table."""
    with lamina.Database(path, cache_mb=16) as db:
        db.load("flights", file)
        exported = db.export("flights", path.with_suffix(".out.parquet"))
    check(exported == pq.read_metadata(file).num_rows, "the exported rows")
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def run_query(duck: duckdb.DuckDBPyConnection, table: str) -> list[Any]:
    return list(duck.sql(SELECTIVE.format(table)).fetchall())


def filtered(
    duck: duckdb.DuckDBPyConnection, file: Path, path: Path, runs: int
) -> tuple[float, float, float]:
    """The query's time on Lamina and on the file, and the share of blocks that it skips."""
    with lamina.Database(path) as db, db.dataset("flights") as dataset:
        duck.register("stored", dataset)
        duck.read_parquet(str(file)).create_view("file")
        stored, plain = (partial(run_query, duck, name) for name in ("stored", "file"))
        check(stored() == plain(), "the selective query")
        stats = db.stats()
        skipped = stats["blocks_skipped"] / (stats["blocks_skipped"] + stats["blocks_read"])
        pairs = [(seconds(stored, QUERIES), seconds(plain, QUERIES)) for _ in range(runs)]
    return min(pair[0] for pair in pairs), min(pair[1] for pair in pairs), skipped


def line(label: str, ours: float, theirs: float, unit: str, peer: str, target: float) -> None:
    verdict = "met" if ours <= target * theirs else "missed"
    figures = f"{ours:.4g} {unit} | {theirs:.4g} {unit} | {peer} | {ours / theirs:.2f}"
    print(f"| {label} | {figures} | {target:g}, {verdict} |")


def main(csv: Path, directory: Path, runs: int) -> None:
    flights = pyarrow.csv.read_csv(csv, convert_options=pyarrow.csv.ConvertOptions(strings_can_be_null=True))
    place = flights.schema.get_field_index("time_hour")
    flights = flights.set_column(place, "time_hour", pc.cast(flights[place], pa.timestamp("us", "UTC")))
    duck = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    once, tenfold, tiny = (directory / f"{name}.parquet" for name in ("once", "tenfold", "tiny"))
    for file, rows in {
        once: flights,
        tenfold: pa.concat_tables([flights] * TIMES),
        tiny: flights[:1],
    }.items():
        duck.from_arrow(rows).to_parquet(str(file))
    row = pq.read_table(tiny)

    load_and_append(tiny, row, directory / "warm")  # Imports and thread pools.
    figures = [load_and_append(once, row, directory / "run") for _ in range(runs)]
    load, delta_load, append, delta_append, unsynced = map(min, zip(*figures, strict=True))
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        small, large = (
            pool.apply(load_and_export, (each, each.with_suffix(".db"))) for each in (once, tenfold)
        )
    query, file_query, skipped = filtered(duck, tenfold, tenfold.with_suffix(".db"), runs)

    print(f"\nFrom Python; deltalake {deltalake.__version__}, DuckDB {duckdb.__version__}.\n")
    print("| Step | Lamina | Peer | Which is | Ratio | Target |\n|---|--:|--:|---|--:|--:|")
    line("Durable one-row append", append * 1000, delta_append * 1000, "ms", "deltalake", 0.1)
    line(
        "The same without a sync, as deltalake's",
        unsynced * 1000,
        delta_append * 1000,
        "ms",
        "deltalake",
        0.1,
    )
    line("Load the flights from Parquet", load, delta_load, "s", "deltalake", 1)
    label = f"DuckDB, one day of ten times the flights ({skipped:.0%} of blocks skipped)"
    line(label, query * 1000, file_query * 1000, "ms", "a Parquet file", 1)
    line("Peak memory to load and export those", large, small, "MB", "the flights once", 1.25)


if __name__ == "__main__":
    work = Path(sys.argv[2], "python")
    work.mkdir()
    main(Path(sys.argv[1]), work, int(sys.argv[3]))
