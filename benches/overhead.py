"""What supervise adds to a step and a resume, and what an idle run uses. benches/run starts this."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

STAGE = Path(os.environ["SUPERVISE_TEST_STAGE"])
SUPERVISE = str(STAGE / "supervise")
HEADLESS = {"codex": ["codex", "exec", "Go"], "claude": ["claude", "-p", "Go"]}
RESUMING = {"codex": ["codex", "exec", "resume", "--last", "Go"], "claude": ["claude", "-p", "--continue", "Go"]}
STEPS = 40
ROUNDS = 5
IDLE_SECONDS = 60


@dataclass
class Rig:
    project: Path
    env: dict[str, str]

    def run(self, *command: str) -> str:
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    def request_times(self) -> list[float]:
        requests = map(json.loads, (Path(self.env["HOME"]) / "requests.jsonl").read_text().splitlines())
        return [request["at"] for request in requests if request["step"]]


@contextmanager
def rig(agent: str, steps: list[dict[str, object]]) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        home = Path(folder)
        project = shutil.copytree(STAGE / "agents/example/project", home / "project")
        (home / "scenario.json").write_text(json.dumps({"steps": steps}))
        port = home / "port"
        server = STAGE / "agents/model/scripted_model.py"
        model = subprocess.Popen(
            [server, home / "scenario.json", "--port-file", port, "--log", home / "requests.jsonl"]
        )
        try:
            while not (port.exists() and port.read_text()):
                time.sleep(0.02)
            url = f"http://127.0.0.1:{port.read_text()}"
            made = Rig(
                project, {**os.environ, "HOME": folder, "MODEL_URL": url, "LANG": "C.UTF-8", "SHELL": "/bin/bash"}
            )
            made.run("git", "init", "-q")
            for word in shlex.split(made.run(str(STAGE / "agents/model/launch" / agent))):
                name, is_assignment, value = word.partition("=")
                if is_assignment:
                    made.env[name] = value
            yield made
        finally:
            model.kill()
            model.wait()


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


def our_processes() -> list[Path]:
    """The dashboard, the host and the keeper. The seal hides every process that we did not start."""
    owned = (process for process in Path("/proc").glob("[0-9]*") if process.stat().st_uid == os.getuid())
    return [process for process in owned if os.path.realpath(process / "exe") == SUPERVISE]


def cpu_seconds(processes: list[Path]) -> float:
    threads = (thread for process in processes for thread in process.glob("task/*/schedstat"))
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def megabytes(processes: list[Path], field: str) -> float:
    lines = (line.split() for process in processes for line in (process / "smaps_rollup").read_text().splitlines())
    return sum(int(words[1]) for words in lines if words[0] == field) / 1024


def idle_cost(agent: str) -> str:
    """After one turn of the interactive agent, with the dashboard open at 140x40."""
    with rig(agent, [{"do": [{"run": "python3 -m unittest"}]}, {"say": "Turn over."}]) as made:
        made.run("tmux", "new-session", "-d", "-x", "140", "-y", "40", SUPERVISE, "--", agent, "Go")
        while "Turn over." not in made.run("tmux", "capture-pane", "-p"):
            time.sleep(0.2)
        time.sleep(5)
        processes = our_processes()
        before = cpu_seconds(processes)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(processes) - before) / IDLE_SECONDS
        resident, proportional = megabytes(processes, "Rss:"), megabytes(processes, "Pss:")
        made.run(SUPERVISE, "stop")
    return f"{share:.2%} of a core, {resident:.1f} MB RSS ({proportional:.1f} MB PSS) in {len(processes)} processes"


def main() -> None:
    for agent in HEADLESS:
        rounds = [(step_milliseconds(agent, []), step_milliseconds(agent, [SUPERVISE, "--"])) for _ in range(ROUNDS)]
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
