"""How long the list of runs takes to open, from its launch to a whole frame."""

import fcntl
import json
import os
import select
import shutil
import statistics
import struct
import subprocess
import termios
import time
from pathlib import Path

from harness import DEADLINE_SECONDS, HEADLESS, SUPERVISE, Rig, rig

STEPS = 60
SIZES = (10, 1000)
ROUNDS = 9
COLD_ROUNDS = 3
END_OF_FRAME = b"\x1b[?2026l"


def record_run(made: Rig) -> Path:
    """The journal of a real run, in which each step writes a file and prints a screenful."""
    made.run(SUPERVISE, "--", *HEADLESS["codex"])
    (journal,) = Path(made.env["HOME"]).glob(".local/state/supervise/runs/*/journal.jsonl")
    return journal


def store_copies(journal: Path, state: Path, count: int) -> None:
    for number in range(count):
        run = state / f"supervise/runs/{number:04}"
        run.mkdir(parents=True)
        shutil.copy(journal, run)


def digests(state: Path) -> list[Path]:
    return list(state.glob("supervise/runs/*/digest.json"))


def open_list(state: Path, count: int) -> tuple[float, float]:
    """Milliseconds to the first frame at 140x40, and to the first that is not still reading runs."""
    ours, theirs = os.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 40, 140, 0, 0))
    env = {**os.environ, "XDG_STATE_HOME": str(state), "TERM": "xterm-256color"}
    started = time.perf_counter()
    process = subprocess.Popen([SUPERVISE], stdin=theirs, stdout=theirs, stderr=theirs, env=env, start_new_session=True)
    os.close(theirs)
    try:
        frames: list[float] = []
        unfinished = b""
        # A later frame has only the cells that changed, so the digests tell when every run is in.
        while not frames or len(digests(state)) < count:
            while END_OF_FRAME not in unfinished:
                assert select.select([ours], [], [], DEADLINE_SECONDS)[0], "no frame came"
                unfinished += os.read(ours, 1 << 16)
            frame, _, unfinished = unfinished.rpartition(END_OF_FRAME)
            frames.append((time.perf_counter() - started) * 1000)
            assert len(frames) > 1 or b"done" in frame, f"the first frame has no run: {frame!r}"
            if len(frames) == 1 and f" {count} runs".encode() in frame:
                break
        return frames[0], frames[-1]
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def open_without_digests(state: Path, count: int) -> tuple[float, float]:
    for digest in digests(state):
        digest.unlink()
    return open_list(state, count)


def writing_step() -> dict[str, object]:
    notes = "".join(f"Note {line} of step {{n}}: the last field is dropped.\n" for line in range(50))
    return {
        "say": "Step {n}. " + "The parser drops the last field when a line ends in a comma. " * 12,
        "do": [{"run": f"cat > notes.txt <<END\n{notes}END\npython3 calc.py; cat notes.txt"}],
    }


def main() -> None:
    with rig("codex", [writing_step()] * STEPS) as made:
        journal = record_run(made)
        steps = json.loads(made.run(SUPERVISE, "show", "--json"))["total"]["steps"]
        print(f"list: each run has {steps} steps, in a journal of {journal.stat().st_size / 1000:.0f} kB")
        for count in SIZES:
            state = Path(made.env["HOME"]) / f"state-{count}"
            store_copies(journal, state, count)
            cold = [open_without_digests(state, count) for _ in range(COLD_ROUNDS)]
            first, whole = (statistics.median(column) for column in zip(*cold, strict=True))
            warm = [open_list(state, count)[1] for _ in range(ROUNDS)]
            print(f"list of {count}: {statistics.median(warm):.0f} ms (at most {max(warm):.0f});", end=" ")
            print(f"with no digests, {first:.0f} ms to the first rows and {whole:.0f} ms to all", flush=True)


if __name__ == "__main__":
    main()
