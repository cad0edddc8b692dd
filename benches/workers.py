"""How near a plan on two workers comes to the ideal schedule, and what each task costs the scheduler."""

import json
import os
import subprocess
import time
from pathlib import Path

from harness import SUPERVISE

WORKERS = ["n1", "n2"]
SSH: dict[str, object] = {"kind": "ssh", "hosts": WORKERS}
SHORT_TASKS = 200
SHORT_SECONDS = (2, 1)
SLURM_TASKS = 20
SIZES = (100, 1000)
# The tasks share a few files, so that the repository is as large in a large plan as in a small plan.
FILES = 20


def run_plan(count: int, seconds: float, runner: dict[str, object], **more: object) -> tuple[float, float, float]:
    """Returns the plan's time, the scheduler's own processor time, and that time with its git and ssh processes."""
    repository = Path.home() / f"plan-{time.time_ns()}"
    repository.mkdir()
    for command in (["init"], ["-c", "user.name=b", "-c", "user.email=b@b", "commit", "--allow-empty", "-m", "Start"]):
        subprocess.run(["git", *command], cwd=repository, check=True, capture_output=True)
    tasks = [
        {
            "id": f"t{number}",
            "prompt": f"sleep {seconds}; echo {number} >file-{number % FILES}",
            "needs": [f"t{number - FILES}"] if number >= FILES else [],
            "verify": [f"grep -qx {number} file-{number % FILES}"],
        }
        for number in range(count)
    ]
    plan = {"goal": "Measure", "agent": ["sh", "-c", "{task}"], "parallel": 2, "runner": runner, "task": tasks} | more
    file = repository.with_suffix(".json")
    file.write_text(json.dumps(plan))
    # Each plan has a state of its own, so that no plan pays for the runs of an earlier plan.
    env = os.environ | {"XDG_STATE_HOME": f"{repository}.state"}
    started = time.perf_counter()
    scheduler = subprocess.Popen([SUPERVISE, "plan", "run", file], cwd=repository, env=env, stderr=subprocess.DEVNULL)
    os.waitid(os.P_PID, scheduler.pid, os.WEXITED | os.WNOWAIT)
    elapsed = time.perf_counter() - started
    times = Path(f"/proc/{scheduler.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    user, system, children_user, children_system = (int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in times)
    assert scheduler.wait() == 0, "the plan has failed"
    return elapsed, user + system, user + system + children_user + children_system


def compare_with_ideal(engine: str, count: int, seconds: float, runner: dict[str, object]) -> None:
    elapsed, _, _ = run_plan(count, seconds, runner)
    ideal = count * seconds / len(WORKERS)
    print(f"{count} tasks of {seconds} s over {engine}: {elapsed:.1f} s, {elapsed / ideal:.3f}x the ideal", flush=True)


def compare_sizes(label: str, runner: dict[str, object], **more: object) -> None:
    small, large = ([figure / count * 1000 for figure in run_plan(count, 0, runner, **more)] for count in SIZES)
    for name, before, after in zip(("time", "scheduler's CPU", "with git's CPU"), small, large, strict=True):
        sizes = f"{before:.1f} ms at {SIZES[0]} tasks, {after:.1f} ms at {SIZES[1]}"
        print(f"for each task, {label}, {name}: {sizes}, {after / before:.2f}x", flush=True)


def main() -> None:
    for seconds in SHORT_SECONDS:
        compare_with_ideal("SSH", SHORT_TASKS, seconds, SSH)
    subprocess.run(["machine", "slurm"], check=True)
    compare_with_ideal("Slurm", SLURM_TASKS, SHORT_SECONDS[0], {"kind": "slurm"})
    compare_sizes("no ceiling", SSH)
    compare_sizes("with a ceiling", SSH, ceiling={"files": 1_000_000})
    compare_sizes("with a ceiling and no workers", {"kind": "local"}, ceiling={"files": 1_000_000})


if __name__ == "__main__":
    main()
