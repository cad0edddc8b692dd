"""A scenario's actions as the tool calls of pi, and of Omnigent, whose tools differ only in their names."""

import shlex
from typing import Any

Json = dict[str, Any]
PI = {"run": "bash", "read": "read", "write": "write", "edit": "edit"}
OMNIGENT = {"run": "sys_os_shell", "read": "sys_os_read", "write": "sys_os_write", "edit": "sys_os_edit"}


def call(action: Json, names: dict[str, str]) -> tuple[str, Json]:
    if "run" in action:
        return names["run"], {"command": action["run"]}
    if "read" in action:
        return names["read"], {"path": action["read"]}
    if "search" in action:
        return names["run"], {"command": f"grep -rnIE --exclude-dir=.git -e {shlex.quote(action['search'])} ."}
    if "write" in action:
        return names["write"], {"path": action["write"], "content": action["content"]}
    if "edit" in action:
        return names["edit"], {"path": action["edit"], "edits": [{"oldText": action["old"], "newText": action["new"]}]}
    return action["tool"], action["args"]
