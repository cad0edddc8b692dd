"""A scenario's actions as the tool calls of Kimi Code."""

from typing import Any

Json = dict[str, Any]


def call(action: Json) -> tuple[str, Json]:
    if "run" in action:
        return "Bash", {"command": action["run"]}
    if "read" in action:
        return "Read", {"path": action["read"]}
    if "search" in action:
        return "Grep", {"pattern": action["search"]}
    if "write" in action:
        return "Write", {"path": action["write"], "content": action["content"]}
    if "edit" in action:
        return "Edit", {"path": action["edit"], "old_string": action["old"], "new_string": action["new"]}
    return action["tool"], action["args"]
