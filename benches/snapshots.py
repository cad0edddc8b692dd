"""The first snapshot and a step's, beside `git add -A && git write-tree` into a shadow repository."""

import os
import random
import shutil
import statistics
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from harness import seconds
from puppet import Puppet, puppet

SIZES = (1_000, 10_000, 100_000)
DEPENDENCY_FILES = 100_000
FILES_PER_FOLDER = 20
FOLDERS_PER_PACKAGE = 50
FILE_BYTES = 2000
DIRTY_FILES = 50
CHANGED_PER_STEP = 3
STEPS = 75
FIRST_ROUNDS = 3
STORES = Path.home() / ".local/state/supervise/runs"

chance = random.Random(7)
LINES = [f"let value_{chance.getrandbits(24):x} = compute({chance.getrandbits(32)});\n" for _ in range(20_000)]


def git(project: Path, *arguments: str | Path, feed: bytes = b"") -> None:
    subprocess.run(["git", *arguments], cwd=project, input=feed, check=True, stdout=subprocess.DEVNULL)


def make_repository(project: Path, size: int) -> list[Path]:
    """One packed commit, checked out."""
    folders = (file // FILES_PER_FOLDER for file in range(size))
    names = [f"p{folder // FOLDERS_PER_PACKAGE}/d{folder}/f{file}.rs" for file, folder in enumerate(folders)]
    texts = ("".join(chance.choices(LINES, k=FILE_BYTES // len(LINES[0]))) for _ in names)
    files = (f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in zip(names, texts, strict=True))
    project.mkdir()
    git(project, "init", "-q", "-b", "main")
    commit = "commit refs/heads/main\ncommitter b <b@b> 0 +0000\ndata 0\n" + "".join(files)
    git(project, "fast-import", "--quiet", "--depth=0", feed=commit.encode())
    git(project, "reset", "--hard", "-q")
    return [project / name for name in names]


def add_dependencies(project: Path) -> None:
    (project / ".gitignore").write_text("node_modules/\n")
    for file in range(DEPENDENCY_FILES):
        path = project / f"node_modules/package-{file // FILES_PER_FOLDER}/f{file}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(chance.choice(LINES))


def change(files: list[Path], count: int) -> list[Path]:
    chosen = chance.sample(files, count)
    for file in chosen:
        with file.open("a") as text:
            text.write(chance.choice(LINES))
    return chosen


def shadow_seconds(project: Path, shadow: Path) -> float:
    def snapshot() -> None:
        for arguments in (["add", "-A"], ["write-tree"]):
            git(project, "--git-dir", shadow, "--work-tree", project, *arguments)

    return seconds(snapshot)


def own_megabytes(folder: Path) -> float:
    """A file that is a hard link to one of the repository's takes no room."""
    files = (path.stat() for path in folder.rglob("*") if path.is_dir() or path.stat().st_nlink == 1)
    return sum(file.st_blocks for file in files) * 512 / 1e6


def first_snapshot(project: Path) -> tuple[float, float]:
    """From the command to its agent's first hooks, so with all else that a start takes."""
    started = time.perf_counter()
    with puppet(project):
        taken = time.perf_counter() - started
    megabytes = own_megabytes(STORES)
    shutil.rmtree(STORES)
    return taken, megabytes


@dataclass
class Subject:
    name: str
    project: Path
    shadow: Path
    files: list[Path]
    changed: set[Path] = field(default_factory=set)
    steps: list[float] = field(default_factory=list)
    peer_steps: list[float] = field(default_factory=list)


def measure_first(size: int, has_dependencies: bool = False) -> Subject:
    name = f"{size} files" + (f" beside a node_modules of {DEPENDENCY_FILES}" if has_dependencies else "")
    project, shadow = (Path.home() / f"{kind}-{size}-{has_dependencies}" for kind in ("project", "shadow"))
    files = make_repository(project, size)
    if has_dependencies:
        add_dependencies(project)
    change(files, DIRTY_FILES)
    git(project, "init", "-q", "--bare", shadow)
    os.sync()
    # git reads a file again for as long as it is no older than the index.
    time.sleep(3)
    first, megabytes = sorted(first_snapshot(project) for _ in range(FIRST_ROUNDS))[FIRST_ROUNDS // 2]
    peer, peer_megabytes = shadow_seconds(project, shadow), own_megabytes(shadow)
    print(f"{name}, first: {first:.2f} s, git {peer:.2f} s ({peer / first:.1f}x faster);", end=" ")
    print(f"{megabytes:.2f} MB, git {peer_megabytes:.0f} MB ({megabytes / peer_megabytes:.2%})", flush=True)
    return Subject(name, project, shadow, files)


def step_seconds(run: Puppet, subject: Subject) -> float:
    """The hook that follows an edit, so with the line counts, the verdicts and the journal too."""
    # Or our fsync would wait for the index that the peer has just written, and has not synced.
    os.sync()
    run.send(run.before("make generate"))
    subject.changed.update(change(subject.files, CHANGED_PER_STEP))
    taken = seconds(lambda: run.send(run.after()))
    run.end_step()
    return taken


def measure_steps(subjects: list[Subject]) -> None:
    """The sizes take turns in a random order, so that the machine's drift and cold caches fall on all alike."""
    with ExitStack() as stack:
        runs = [(stack.enter_context(puppet(subject.project)), subject) for subject in subjects]
        for _ in range(STEPS):
            for run, subject in chance.sample(runs, len(runs)):
                subject.steps.append(step_seconds(run, subject))
            for subject in subjects:
                subject.peer_steps.append(shadow_seconds(subject.project, subject.shadow))
        assert all(run.spent("files") == len(subject.changed) for run, subject in runs)


def main() -> None:
    subjects = [measure_first(size) for size in SIZES] + [measure_first(SIZES[-1], has_dependencies=True)]
    measure_steps(subjects)
    steps = [statistics.median(subject.steps) * 1000 for subject in subjects]
    for step, subject in zip(steps, subjects, strict=True):
        peer = statistics.median(subject.peer_steps) * 1000
        print(f"{subject.name}, step: {step:.2f} ms, git {peer:.1f} ms ({peer / step:.1f}x faster);", end=" ")
        print(f"{step / steps[0]:.2f}x a step at {subjects[0].name}")


if __name__ == "__main__":
    main()
