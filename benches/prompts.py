"""Measures the rule that finds complaints, on chats with labels: prompts.py LABELS.csv LOG_FOLDER

LABELS.csv has a row for each prompt, in order, with `session`, `calls`, `subagent_calls`, `complaint` (the next prompt
is one) and `trouble`. A session's log is LOG_FOLDER/SESSION.jsonl. The binary is $SUPERVISE_DIR/supervise.
"""

import csv
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

Row = dict[str, str]


@dataclass
class Prompt:
    intent: str
    is_labelled_complaint: bool
    has_calls: bool
    ends_in_trouble: bool


def matched(rows: list[Row], seen: list[tuple[int, str]]) -> list[Prompt]:
    """Pairs prompts by the count of calls before them. Where the two sides differ in number, none is paired."""
    intents, places = defaultdict(list), defaultdict(list)
    for calls, intent in seen:
        intents[calls].append(intent)
    calls = 0
    for index, row in enumerate(rows):
        places[calls].append(index)
        calls += int(row["calls"]) + int(row["subagent_calls"])
    return [
        Prompt(intent, rows[index - 1]["complaint"] == "1", rows[index]["calls"] != "0", rows[index]["trouble"] == "1")
        for calls, indexes in places.items()
        if len(indexes) == len(intents[calls])
        for index, intent in zip(indexes, intents[calls], strict=True)
        if index > 0
    ]


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({100 * sum(flags) / max(len(flags), 1):.0f}%)"


def report(title: str, prompts: list[Prompt]) -> None:
    found = [prompt for prompt in prompts if prompt.intent == "complaint"]
    others = [prompt for prompt in prompts if prompt.intent != "complaint"]
    print(f"{title}: {len(prompts)} later prompts, {dict(Counter(prompt.intent for prompt in prompts))}")
    print("  labelled complaints found:", share([p.intent == "complaint" for p in prompts if p.is_labelled_complaint]))
    print("  found, and labelled too:", share([prompt.is_labelled_complaint for prompt in found]))
    for name, group in (("a complaint", found), ("another prompt", others)):
        print(f"  trouble in the turn after {name}:", share([p.ends_in_trouble for p in group if p.has_calls]))


def main() -> None:
    labels, folder = map(Path, sys.argv[1:3])
    sessions: dict[str, list[Row]] = defaultdict(list)
    with labels.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            sessions[row["session"]].append(row)
    logs = [str(folder / f"{session}.jsonl") for session in sessions]
    command = [os.environ["SUPERVISE_DIR"] + "/supervise", "replay", "--json", "-b", "default", *logs]
    halves: tuple[list[Prompt], list[Prompt]] = ([], [])
    offers = 0
    for summary in map(json.loads, subprocess.run(command, capture_output=True, check=True).stdout.splitlines()):
        session = Path(summary["log"]).stem
        seen = [(prompt["tool_call"], prompt["intent"]) for prompt in summary["prompts"]]
        halves[int(session[-1], 16) % 2].extend(matched(sessions[session], seen))
        offers += any(warning["kind"] == "complaints" for warning in summary["warnings"])
    report("Sessions whose id ends in an even digit", halves[0])
    report("The other sessions", halves[1])
    report("All", halves[0] + halves[1])
    print(
        f"Labelled later prompts: {sum(len(rows) - 1 for rows in sessions.values())}. Sessions with an offer: {offers}"
    )


if __name__ == "__main__":
    main()
