"""How long `supervise usage` takes for 1,000 runs, beside `supervise stats`, which reads every journal."""

import json
import statistics
from functools import partial
from pathlib import Path

from harness import SUPERVISE, rig, seconds
from listing import STEPS, digests, record_run, store_copies, writing_step

RUNS = 1000
ROUNDS = 9


def main() -> None:
    with rig("codex", [writing_step()] * STEPS) as made:
        journal = record_run(made)
        tokens = json.loads(made.run(SUPERVISE, "show", "--json"))["total"]["tokens"]
        state = Path(made.env["HOME"]) / "state"
        store_copies(journal, state, RUNS)
        made.env["XDG_STATE_HOME"] = str(state)

        def milliseconds(*arguments: str) -> float:
            return seconds(partial(made.run, SUPERVISE, *arguments)) * 1000

        cold = milliseconds("usage")
        assert len(digests(state)) == RUNS
        total = json.loads(made.run(SUPERVISE, "usage", "--json"))["total"]
        assert (total["runs"], total["tokens"]) == (RUNS, RUNS * tokens), total
        peer = milliseconds("stats")
        print(
            f"usage: {RUNS} runs of {STEPS} steps; stats takes {peer:.0f} ms, and usage with no digests {cold:.0f} ms"
        )
        for arguments in (["usage"], ["usage", "--json"]):
            times = [milliseconds(*arguments) for _ in range(ROUNDS)]
            median = statistics.median(times)
            print(f"{' '.join(arguments)}: {median:.0f} ms (at most {max(times):.0f}), {median / peer:.3f} of stats")


if __name__ == "__main__":
    main()
