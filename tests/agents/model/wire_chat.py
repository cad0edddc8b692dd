"""The OpenAI chat completions API. Each `dialect_*.py` turns a step into what one agent expects on it."""

import json
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import dialect_aider
import dialect_autogpt
import dialect_copilot
import dialect_hermes
import dialect_kimi
import dialect_mini
import dialect_opencode
import dialect_openhands
import dialect_pi
import dialect_qwen

Json = dict[str, Any]
# Under this prefix, the server also lists its models. AutoGPT needs the list, and other agents would act on it.
LISTED = "/listed"


def serves(path: str) -> bool:
    return path.removeprefix(LISTED).startswith("/v1/chat/completions")


def account_page(path: str, *_: object) -> Json | None:
    return {"data": [{"id": "gpt-4"}, {"id": "gpt-3.5-turbo"}]} if path == f"{LISTED}/v1/models" else None


def is_step(path: str, body: Json) -> bool:
    if dialect_qwen.is_side_request(body):
        return False
    return bool(body.get("tools")) or dialect_aider.sent(body) or dialect_autogpt.sent(body)


def reply(path: str, body: Json, step: Json, number: int) -> tuple[str, Iterable[str]]:
    tokens = {"input": 1000, "cached": 0, "output": 50} | step.get("tokens", {})
    usage = {
        "prompt_tokens": tokens["input"],
        "prompt_tokens_details": {"cached_tokens": tokens["cached"]},
        "completion_tokens": tokens["output"],
        "total_tokens": tokens["input"] + tokens["output"],
    }
    head = {"id": _new_id("chatcmpl"), "object": "chat.completion.chunk", "created": 0, "model": body.get("model")}
    message = _message(body, step)
    finish = "tool_calls" if "tool_calls" in message else "stop"
    if not body.get("stream"):
        choice = {"index": 0, "message": {"content": None} | message, "finish_reason": finish}
        whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        return "application/json", [json.dumps(whole)]
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in _deltas(message)
    ]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    return "text/event-stream", [f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"]


def _new_id(prefix: str) -> str:
    """Ids are random because a resumed session may meet a restarted server."""
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def _message(body: Json, step: Json) -> Json:
    message: Json = {"role": "assistant"}
    if "think" in step:
        message["reasoning_content"] = step["think"]
    if dialect_aider.sent(body):
        return message | {"content": dialect_aider.text(step)}
    if dialect_autogpt.sent(body):
        return message | {"content": dialect_autogpt.text(step)}
    if "say" in step:
        message["content"] = step["say"]
    for name, args in _calls(body, step.get("do", [])):
        function = {"name": name, "arguments": json.dumps(args)}
        message.setdefault("tool_calls", []).append({"id": _new_id("call"), "type": "function", "function": function})
    return message


def _calls(body: Json, actions: list[Json]) -> list[tuple[str, Json]]:
    """Tells the agents apart by the tools that they offer."""
    tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools") or []}
    if "file_editor" in tools:
        return [dialect_openhands.call(action, tools["file_editor"]) for action in actions]
    if "terminal" in tools:
        return [dialect_hermes.call(action) for action in actions]
    if "run_shell_command" in tools:
        return [dialect_qwen.call(action, body) for action in actions]
    if "Bash" in tools:
        return [dialect_kimi.call(action) for action in actions]
    if "read_bash" in tools:
        return [dialect_copilot.call(action, body) for action in actions]
    if "sys_os_shell" in tools:
        return [dialect_pi.call(action, dialect_pi.OMNIGENT) for action in actions]
    if "edit" in tools and "edits" in tools["edit"]["parameters"]["properties"]:
        return [dialect_pi.call(action, dialect_pi.PI) for action in actions]
    if list(tools) == ["bash"] and list(tools["bash"]["parameters"]["properties"]) == ["command"]:
        return [dialect_mini.call(action) for action in actions or [dialect_mini.SUBMIT]]
    return [dialect_opencode.call(action) for action in actions]


def _deltas(message: Json) -> Iterator[Json]:
    for key in ("role", "reasoning_content", "content"):
        if key in message:
            yield {key: message[key]}
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [{"index": index} | call]}
