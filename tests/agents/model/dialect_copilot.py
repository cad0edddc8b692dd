"""A scenario's actions as the tool calls of Copilot CLI."""

import json
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def call(action: Json, body: Json) -> tuple[str, Json]:
    def file(key: str) -> Json:
        """Its tools take absolute paths only."""
        folder = re.findall(r"Current working directory: (.+?)\\n", json.dumps(body["messages"]))[0]
        return {"path": str(Path(folder) / action[key])}

    if "run" in action:
        return "bash", {"command": action["run"], "description": "Run a command"}
    if "read" in action:
        return "view", file("read")
    if "search" in action:
        return "grep", {"pattern": action["search"]}
    if "write" in action:  # Copilot CLI refuses this if the file exists.
        return "create", file("write") | {"file_text": action["content"]}
    if "edit" in action:
        return "edit", file("edit") | {"old_str": action["old"], "new_str": action["new"]}
    return action["tool"], action["args"]
