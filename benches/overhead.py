"""What supervise adds to a real agent's whole run, to a step and to a resume, and what an idle run uses."""

import statistics
import time
from itertools import pairwise

from harness import HEADLESS, SUPERVISE, cpu_seconds, megabytes, processes_of, rig, seconds, wait_for

RESUMING = {"codex": ["codex", "exec", "resume", "--last", "Go"], "claude": ["claude", "-p", "--continue", "Go"]}
WRAPPERS: list[list[str]] = [[], [SUPERVISE, "--"]]
STEPS = 40
ROUNDS = 5
WHOLE_RUN_ROUNDS = 7
IDLE_SECONDS = 20
# Reading, writing and checking, three times over.
WORK = ["cat *.py", "git status --short", "echo {n} > notes.txt", "echo 'A = {n}' > extra.py", "python3 extra.py"] * 3


def run_seconds(agent: str, wrapper: list[str]) -> float:
    """From the command to its exit, when the model takes a second over each answer."""
    steps: list[dict[str, object]] = [{"do": [{"run": command}], "delay": 1} for command in WORK]
    with rig(agent, [*steps, {"say": "Done.", "delay": 1}]) as made:
        taken = seconds(lambda: made.run(*wrapper, *HEADLESS[agent]))
        assert len(made.request_times()) == len(WORK) + 1, "the run was cut short"
    return taken


def step_milliseconds(agent: str, wrapper: list[str]) -> float:
    """The median time between model requests, when each response writes a file and the model is instant."""
    with rig(agent, [{"do": [{"run": "echo {n} > notes.txt"}]}] * STEPS) as made:
        made.run(*wrapper, *HEADLESS[agent])
        times = made.request_times()
    assert len(times) == STEPS + 1, f"the run made {len(times)} requests"
    return statistics.median(later - earlier for earlier, later in pairwise(times)) * 1000


def resume_milliseconds(agent: str, command: list[str]) -> float:
    """From the command to its first model request, after a supervised run that used two tools."""
    with rig(agent, [{"do": [{"run": "python3 -m unittest"}]}, {"do": [{"run": "git status"}]}]) as made:
        made.run(SUPERVISE, "--", *HEADLESS[agent])
        started = time.time()
        made.run(*command)
        return (min(at for at in made.request_times() if at > started) - started) * 1000


def idle_cost(agent: str) -> str:
    """After one turn of the interactive agent, with the dashboard open at 140x40."""
    with rig(agent, [{"do": [{"run": "python3 -m unittest"}]}, {"say": "Turn over."}]) as made:
        made.run("tmux", "new-session", "-d", "-x", "140", "-y", "40", SUPERVISE, "--", agent, "Go")
        wait_for(lambda: "Turn over." in made.run("tmux", "capture-pane", "-p"))
        time.sleep(5)
        processes = processes_of(SUPERVISE)
        before = cpu_seconds(processes)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(processes) - before) / IDLE_SECONDS
        resident, proportional = megabytes(processes, "Rss:"), megabytes(processes, "Pss:")
        made.run(SUPERVISE, "stop")
    return f"{share:.2%} of a core, {resident:.1f} MB RSS ({proportional:.1f} MB PSS) in {len(processes)} processes"


def main() -> None:
    for agent in HEADLESS:
        rounds = [[run_seconds(agent, wrapper) for wrapper in WRAPPERS] for _ in range(WHOLE_RUN_ROUNDS)]
        bare, supervised = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(f"{agent} run: {bare:.2f} s bare, {supervised:.2f} s supervised ({supervised / bare:.3f}x)", flush=True)
    for agent in HEADLESS:
        rounds = [[step_milliseconds(agent, wrapper) for wrapper in WRAPPERS] for _ in range(ROUNDS)]
        bare, supervised = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(f"{agent} step: {bare:.1f} ms bare, {supervised:.1f} ms supervised", end=" ")
        print(f"(+{supervised - bare:.1f} ms, {supervised / bare:.2f}x)", flush=True)
    for agent, own in RESUMING.items():
        commands = (own, [SUPERVISE, "resume", "--yes"])
        resumes = [[resume_milliseconds(agent, command) for command in commands] for _ in range(ROUNDS)]
        bare, supervised = (statistics.median(column) for column in zip(*resumes, strict=True))
        print(f"{agent} resume: {bare:.0f} ms bare, {supervised:.0f} ms supervised", flush=True)
    for agent in HEADLESS:
        print(f"{agent} idle: {idle_cost(agent)}", flush=True)


if __name__ == "__main__":
    main()
