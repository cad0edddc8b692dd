#!/usr/bin/env python3
"""Draws the README's pictures from the real program: docs/images/make.py [SUPERVISE]

It runs `supervise demo` in tmux, with a home folder of its own, and turns each screen into SVG.
"""

import html
import os
import re
import subprocess
import sys
import tempfile
import time
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

COLUMNS, ROWS = 132, 36
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 17, 12
FOREGROUND, BACKGROUND = "#d8dee9", "#15181e"
NORMAL_COLOURS = ["#15181e", "#e5646e", "#7cc47f", "#e5c07b", "#5c9ded", "#c678dd", "#56c2d0", "#d8dee9"]
BRIGHT_COLOURS = ["#6b7280", "#ff7b86", "#98e09b", "#ffd98e", "#7db8ff", "#de9bf0", "#7fe0ec", "#ffffff"]


@dataclass(frozen=True)
class Pen:
    foreground: str = FOREGROUND
    background: str = BACKGROUND
    attributes: frozenset[int] = frozenset()


def colour(index: int) -> str:
    if index < 16:
        return (NORMAL_COLOURS + BRIGHT_COLOURS)[index]
    if index >= 232:
        return "#" + f"{8 + 10 * (index - 232):02x}" * 3
    levels = [(index - 16) // divisor % 6 for divisor in (36, 6, 1)]
    return "#" + "".join(f"{55 + 40 * level if level else 0:02x}" for level in levels)


def restyled(pen: Pen, parameters: str) -> Pen:
    """Applies one SGR sequence, as tmux writes it."""
    codes = [int(code.split(":")[0] or 0) for code in parameters.split(";")]
    while codes:
        code = codes.pop(0)
        if code == 0:
            pen = Pen()
        elif code < 10:
            pen = replace(pen, attributes=pen.attributes | {code})
        elif code % 10 == 8:
            is_indexed = codes.pop(0) == 5
            value = colour(codes.pop(0)) if is_indexed else "#" + "".join(f"{codes.pop(0):02x}" for _ in range(3))
            pen = {38: replace(pen, foreground=value), 48: replace(pen, background=value)}.get(code, pen)
        elif code // 10 in (3, 9):
            pen = replace(pen, foreground=FOREGROUND if code == 39 else colour(code % 10 + 8 * (code >= 90)))
        elif code // 10 in (4, 10):
            pen = replace(pen, background=BACKGROUND if code == 49 else colour(code % 10 + 8 * (code >= 100)))
    return pen


def svg(screen: str, columns: int) -> str:
    """Each character gets its own position, so the picture does not depend on the reader's fonts."""
    lines = screen.removesuffix("\n").split("\n")
    shapes, texts, pen = [], [], Pen()
    for row, line in enumerate(lines):
        column, top = 0, MARGIN + row * CELL_HEIGHT
        for parameters, text in re.findall(r"\x1b\[([\d;:]*)m|([^\x1b]+)", line):
            if not text:
                pen = restyled(pen, parameters)
                continue
            ink, paper = (pen.background, pen.foreground) if 7 in pen.attributes else (pen.foreground, pen.background)
            start, placed = column, ""
            for character in text:
                if character != " ":
                    placed += f'<tspan x="{MARGIN + column * CELL_WIDTH:.1f}">{html.escape(character)}</tspan>'
                column += 2 if unicodedata.east_asian_width(character) in "WF" else 1
            if paper != BACKGROUND:
                place = f'x="{MARGIN + start * CELL_WIDTH:.1f}" y="{top}" width="{(column - start) * CELL_WIDTH:.1f}"'
                shapes.append(f'<rect {place} height="{CELL_HEIGHT}" fill="{paper}"/>')
            styles = {1: ' font-weight="bold"', 2: ' opacity=".55"', 3: ' font-style="italic"'}
            style = "".join(styles.get(attribute, "") for attribute in sorted(pen.attributes))
            if placed:
                texts.append(f'<text y="{top + 13}" fill="{ink}"{style}>{placed}</text>')
    width, height = round(columns * CELL_WIDTH + 2 * MARGIN), len(lines) * CELL_HEIGHT + 2 * MARGIN
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, Noto Sans Mono CJK SC, monospace" font-size="14"'
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join(
        [head, f'<rect width="100%" height="100%" rx="8" fill="{BACKGROUND}"/>', *shapes, *texts, "</svg>\n"]
    )


def draw(program: str, locale: str, suffix: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "PATH": os.environ["PATH"], "LANG": locale, "TERM": "xterm-256color"}

        def tmux(*words: str) -> str:
            command = ["tmux", "-u", "-S", f"{home}/tmux", *words]
            return subprocess.run(command, env=environment, cwd=home, check=True, capture_output=True, text=True).stdout

        def save(name: str, awaited: str) -> None:
            deadline = time.monotonic() + 60
            while awaited not in tmux("capture-pane", "-p"):
                if time.monotonic() > deadline:
                    sys.exit(f"error: the screen never showed `{awaited}`:\n{tmux('capture-pane', '-p')}")
                time.sleep(0.1)
            picture = svg(tmux("capture-pane", "-p", "-e", "-N"), COLUMNS)
            (Path(__file__).parent / f"{name}{suffix}.svg").write_text(picture, encoding="utf-8")

        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), program, "demo")
        try:
            save("dashboard", "Space")
        finally:
            subprocess.run(
                [program, "stop", *os.listdir(f"{home}/.local/state/supervise/runs")], env=environment, check=False
            )


if __name__ == "__main__":
    binary = os.path.abspath(sys.argv[1] if len(sys.argv) > 1 else "target/release/supervise")
    draw(binary, "C.UTF-8", "")
    draw(binary, "zh_CN.UTF-8", ".zh-CN")
