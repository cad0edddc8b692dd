"""A scenario's actions as the tool calls of Qwen Code."""

import json
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def is_side_request(body: Json) -> bool:
    """After a turn, Qwen Code asks the model to update its memory files. That request offers tools too."""
    return "Managed memory has TWO directories" in json.dumps(body.get("messages"))


def call(action: Json, body: Json) -> tuple[str, Json]:
    def file(key: str) -> Json:
        """Its tools take absolute paths only."""
        folder = re.findall(r"currently working in the directory: (.+?)\\n", json.dumps(body["messages"]))[0]
        return {"file_path": str(Path(folder) / action[key])}

    if "run" in action:
        return "run_shell_command", {"command": action["run"]}
    if "read" in action:
        return "read_file", file("read")
    if "search" in action:
        return "grep_search", {"pattern": action["search"]}
    if "write" in action:
        return "write_file", file("write") | {"content": action["content"]}
    if "edit" in action:
        return "edit", file("edit") | {"old_string": action["old"], "new_string": action["new"]}
    return action["tool"], action["args"]
