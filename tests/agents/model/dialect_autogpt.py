"""A scenario's steps as AutoGPT's replies. It is offered no tools, and takes one command from each reply's text."""

import json
from typing import Any

import dialect_mini

Json = dict[str, Any]


def sent(body: Json) -> bool:
    return "Determine exactly one command to use" in json.dumps(body.get("messages"))


def text(step: Json) -> str:
    thoughts = dict.fromkeys(("text", "reasoning", "plan", "criticism", "speak"), step.get("say", ""))
    name, args = _command(step)
    return json.dumps({"thoughts": thoughts, "command": {"name": name, "args": args}})


def _command(step: Json) -> tuple[str, Json]:
    if "do" not in step:
        return "goals_accomplished", {"reason": step.get("say", "")}
    (action,) = step["do"]
    if "tool" in action:
        return action["tool"], action["args"]
    if "write" in action:
        return "write_to_file", {"filename": action["write"], "text": action["content"]}
    # It has no tool to edit or search, and its tool to read needs a language model from the network.
    return "execute_shell", {"command_line": dialect_mini.call(action)[1]["command"]}
