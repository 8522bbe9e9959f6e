"""Times one set of analytical queries on Lamina and DuckDB, and checks every answer. main.lua runs it."""

import argparse
import re
import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from time import perf_counter

import duckdb

from spec.bench.sql import workloads
from spec.bench.sql.server import Rows, Server

TITLES = {"analytics": "Queries on the flights", "tpch": "TPC-H"}

# The most that the geometric mean of the ratios, and the worst of them, should be.
TARGETS = {"analytics": (1.0, 5.0), "tpch": (1.5, 10.0)}

# After these the queries are timed again, at the version before them.
UPDATES = {
    "analytics": """
        UPDATE flights SET dep_delay = dep_delay + 1 WHERE id % 20 = 0;
        UPDATE fares SET fare = fare + 1 WHERE id % 20 = 1;
        UPDATE planes SET seats = seats + 1 WHERE seats % 5 = 0""",
    "tpch": """
        UPDATE lineitem SET l_quantity = l_quantity + 1 WHERE l_partkey % 20 = 0;
        UPDATE orders SET o_totalprice = o_totalprice + 1 WHERE o_custkey % 20 = 1;
        UPDATE customer SET c_acctbal = c_acctbal + 1 WHERE c_custkey % 20 = 2""",
}


def time_peer(peer: duckdb.DuckDBPyConnection, text: str, runs: int) -> tuple[float, Rows]:
    times = []
    for _ in range(runs):
        started = perf_counter()
        rows = peer.execute(text).fetchall()
        times.append(perf_counter() - started)
    return min(times), rows


def time_lamina(server: Server, name: str, text: str, expected: Rows, options: argparse.Namespace) -> float:
    times: list[float] = []
    while len(times) < options.runs and sum(times) < options.budget:
        if problem := workloads.difference(server.query(text), expected):
            sys.exit(f"bench: {name}: wrong answer: {problem}")
        times.append(server.seconds)
    return min(times)


def verdict(ratio: float, target: float) -> str:
    return f"{'met' if ratio <= target else 'MISSED'}: {ratio:.2f} (≤ {target:g})"


def report(
    step: str, title: str, theirs: dict[str, float], ours: dict[str, float], old: dict[str, float]
) -> None:
    print(f"\n| {title} | Lamina, ms | DuckDB, ms | Ratio | Ratio at an old version |")
    print("| --- | --: | --: | --: | --: |")
    for name, seconds in theirs.items():
        times = f"{ours[name] * 1000:.1f} | {seconds * 1000:.1f}"
        print(f"| {name} | {times} | {ours[name] / seconds:.2f} | {old[name] / seconds:.2f} |")
    ratios = [[figures[name] / theirs[name] for name in theirs] for figures in (ours, old)]
    mean_target, worst_target = TARGETS[step]
    print("| Geometric mean | | |", *(verdict(geometric_mean(each), mean_target) + " |" for each in ratios))
    print("| Worst | | |", *(verdict(max(each), worst_target) + " |" for each in ratios))


def run(options: argparse.Namespace, directory: Path) -> None:
    with (
        Server(directory / "lamina") as server,
        workloads.open_duckdb(directory / "duckdb") as peer,
    ):
        title = TITLES[options.step]
        if options.step == "tpch":
            queries = workloads.load_tpch(server, peer, directory, options.scale)
            title += f" at scale {options.scale:g}"
        else:
            queries = workloads.load_flights(server, peer, options.directory)
        peer.execute("CHECKPOINT")
        queries = {name: text for name, text in queries.items() if re.search(options.match, name)}
        if not queries:
            sys.exit(f"bench: no query of {options.step} matches {options.match}")

        theirs, answers, ours = {}, {}, {}
        for name, text in queries.items():
            theirs[name], answers[name] = time_peer(peer, text, options.runs)
            ours[name] = time_lamina(server, name, text, answers[name], options)
        version = server.call("version")
        server.execute(UPDATES[options.step])
        server.call("pin", version)
        old = {
            name: time_lamina(server, name, text, answers[name], options) for name, text in queries.items()
        }
    report(options.step, title, theirs, ours, old)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=TITLES)
    parser.add_argument("directory", type=Path, help="It has the flights' files, and gets the databases.")
    parser.add_argument("--scale", type=float, default=0.1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--budget", type=float, default=5)
    parser.add_argument("--match", default="")
    options = parser.parse_args()
    with TemporaryDirectory(dir=options.directory) as directory:
        run(options, Path(directory))


if __name__ == "__main__":
    main()
