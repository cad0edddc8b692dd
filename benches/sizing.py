"""Chooses the settings of `[progress]` on public runs, and scores that choice on a source that was left out.

    python3 benches/sizing.py SUPERVISE FOLDER

FOLDER holds logs in ATIF, and an index.csv with the columns file, source_repo, resolved and tool_calls.
"""

import csv
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

CANDIDATES = [("off", 20), *((str(bound), steps) for bound in (2, 3) for steps in (10, 20, 40))]


@dataclass(frozen=True)
class Run:
    file: str
    source: str
    has_succeeded: bool
    calls: int


# For each run that is paused, how many calls had run at its first pause.
Pauses = dict[Run, int]


def replay(supervise: str, folder: Path, runs: list[Run], bound: str, steps: int) -> Pauses:
    settings = ["--set", f"progress.grow_up_to={bound}", "--set", f"progress.within_steps={steps}"]
    command = [supervise, "replay", "--json", "-b", "default", *settings, *(str(folder / run.file) for run in runs)]
    with tempfile.TemporaryDirectory() as home:
        output = subprocess.run(command, env={"HOME": home}, capture_output=True, check=True).stdout
    summaries = zip(runs, map(json.loads, output.splitlines()), strict=True)
    return {run: summary["pauses"][0]["tool_call"] for run, summary in summaries if summary["pauses"]}


def successes_paused(runs: list[Run], pauses: Pauses) -> int:
    return sum(run.has_succeeded and run in pauses for run in runs)


def saved(runs: list[Run], pauses: Pauses) -> float:
    """The share of the failed runs' calls that come after their first pause."""
    failed = [run for run in runs if not run.has_succeeded]
    return sum(run.calls - pauses.get(run, run.calls) for run in failed) / sum(run.calls for run in failed)


def saved_by_cap(runs: list[Run], pauses: Pauses) -> float:
    """The same for the lowest cap on calls that pauses no more successful runs."""
    lengths = sorted((run.calls for run in runs if run.has_succeeded), reverse=True)
    cap = [*lengths, 0][successes_paused(runs, pauses)] + 1
    return saved(runs, {run: cap for run in runs if run.calls >= cap})


def choose(runs: list[Run], results: dict[tuple[str, int], Pauses]) -> tuple[str, int]:
    """Among the candidates that save what a cap does: the fewest successful runs paused, then the most saved."""

    def rank(candidate: tuple[str, int]) -> tuple[bool, int, float]:
        pauses = results[candidate]
        return saved(runs, pauses) < saved_by_cap(runs, pauses), successes_paused(runs, pauses), -saved(runs, pauses)

    return min(results, key=rank)


def describe(runs: list[Run], pauses: Pauses) -> str:
    paused, successes = successes_paused(runs, pauses), sum(run.has_succeeded for run in runs)
    return (
        f"{paused} of {successes} successful runs paused ({paused / successes:.1%}), "
        f"{saved(runs, pauses):.1%} saved, a cap saves {saved_by_cap(runs, pauses):.1%}"
    )


def main() -> None:
    supervise, folder = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]).resolve()
    with (folder / "index.csv").open(encoding="utf-8", newline="") as index:
        rows = list(csv.DictReader(index))
    runs = [Run(row["file"], row["source_repo"], row["resolved"] == "1", int(row["tool_calls"])) for row in rows]
    results = {candidate: replay(supervise, folder, runs, *candidate) for candidate in CANDIDATES}
    for candidate, pauses in results.items():
        print(f"{candidate}: {describe(runs, pauses)}")
    print(f"Chosen on all sources: {choose(runs, results)}")
    left_out: Pauses = {}
    for source in sorted({run.source for run in runs}):
        choice = choose([run for run in runs if run.source != source], results)
        own = {run: call for run, call in results[choice].items() if run.source == source}
        left_out |= own
        print(f"Without {source}: {choice}; on it, {describe([run for run in runs if run.source == source], own)}")
    print(f"Each source left out in turn: {describe(runs, left_out)}")


if __name__ == "__main__":
    main()
