"""How long the review takes to show its first diff, for a run of 10,000 steps, beside `supervise show` of that run."""

import statistics
import subprocess
from pathlib import Path

from harness import SUPERVISE, processes_of, seconds, wait_for
from length import take_step
from puppet import puppet
from window import window

STEPS = 10_000
ROUNDS = 9


def open_review(project: Path) -> float:
    def show_diff() -> None:
        screen.await_text(b"value")

    with window(["sh", "-c", f"read line; exec {SUPERVISE} review"], project, 160, 48) as screen:
        screen.type(b"\r")
        return seconds(show_diff)


def main() -> None:
    project = Path.home() / "project"
    subprocess.run(["git", "init", "-q", project], check=True)
    with puppet(project) as run:
        # Two edits in a row would be one step, and these calls alternate.
        for number in range(STEPS):
            take_step(run, number)
        assert run.spent("steps") == STEPS
    wait_for(lambda: not processes_of(SUPERVISE))
    journal = next(Path.home().glob(".local/state/supervise/runs/*/journal.jsonl"))

    def show() -> None:
        subprocess.run([SUPERVISE, "show"], cwd=project, stdout=subprocess.DEVNULL, check=True)

    review = statistics.median(open_review(project) for _ in range(ROUNDS))
    peer = statistics.median(seconds(show) for _ in range(ROUNDS))
    print(
        f"{STEPS} steps, a journal of {journal.stat().st_size / 1e6:.0f} MB: the review shows its first diff", end=" "
    )
    print(f"in {review * 1000:.0f} ms, {review / peer:.2f}x `supervise show` ({peer * 1000:.0f} ms)")


if __name__ == "__main__":
    main()
