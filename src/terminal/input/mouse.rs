//! Encodes mouse events, at the level of tracking and in the encoding that the agent chose.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use crate::terminal::Modes;
use crate::terminal::modes::{MouseEncoding, MouseTracking};

const NO_BUTTON: u32 = 3;
const MOVED: u32 = 32;
const WHEEL: u32 = 64;
const MODIFIER_BITS: [(KeyModifiers, u32); 3] =
    [(KeyModifiers::SHIFT, 4), (KeyModifiers::ALT, 8), (KeyModifiers::CONTROL, 16)];

/// The older encodings add this to each number, to keep it clear of the control characters.
const OFFSET: u32 = 32;

pub(super) fn encode(event: MouseEvent, modes: Modes, area: Rect) -> Option<Vec<u8>> {
    if !area.contains(Position::new(event.column, event.row)) {
        return None;
    }
    if !modes.wants_mouse() {
        return wheel_as_arrow(event.kind, modes);
    }
    let sgr = modes.mouse_encoding == MouseEncoding::Sgr;
    let (button, needs) = match event.kind {
        MouseEventKind::Up(_) if !sgr => (NO_BUTTON, MouseTracking::Clicks),
        MouseEventKind::Down(button) | MouseEventKind::Up(button) => (number(button), MouseTracking::Clicks),
        MouseEventKind::Drag(button) => (MOVED + number(button), MouseTracking::Drags),
        MouseEventKind::Moved => (MOVED + NO_BUTTON, MouseTracking::Motion),
        MouseEventKind::ScrollUp => (WHEEL, MouseTracking::Clicks),
        MouseEventKind::ScrollDown => (WHEEL + 1, MouseTracking::Clicks),
        MouseEventKind::ScrollLeft => (WHEEL + 2, MouseTracking::Clicks),
        MouseEventKind::ScrollRight => (WHEEL + 3, MouseTracking::Clicks),
    };
    if modes.mouse_tracking < needs {
        return None;
    }

    let held = MODIFIER_BITS.iter().filter(|(modifier, _)| event.modifiers.contains(*modifier));
    let code = button + held.map(|(_, bit)| bit).sum::<u32>();
    let column = u32::from(event.column - area.x) + 1;
    let row = u32::from(event.row - area.y) + 1;
    if sgr {
        let ending = if matches!(event.kind, MouseEventKind::Up(_)) { 'm' } else { 'M' };
        return Some(format!("\x1b[<{code};{column};{row}{ending}").into_bytes());
    }
    let mut report = b"\x1b[M".to_vec();
    for value in [code, column, row].map(|value| value + OFFSET) {
        if modes.mouse_encoding == MouseEncoding::Utf8 {
            report.extend(char::from_u32(value)?.to_string().bytes());
        } else {
            report.push(u8::try_from(value).ok()?);
        }
    }
    Some(report)
}

/// Lets the wheel scroll a full-screen program that knows nothing of the mouse.
fn wheel_as_arrow(kind: MouseEventKind, modes: Modes) -> Option<Vec<u8>> {
    if !(modes.alternate_screen && modes.alternate_scroll) {
        return None;
    }
    match kind {
        MouseEventKind::ScrollUp => Some(arrow('A', modes)),
        MouseEventKind::ScrollDown => Some(arrow('B', modes)),
        _ => None,
    }
}

fn number(button: MouseButton) -> u32 {
    match button {
        MouseButton::Left => 0,
        MouseButton::Middle => 1,
        MouseButton::Right => 2,
    }
}

fn arrow(letter: char, modes: Modes) -> Vec<u8> {
    format!("\x1b{}{letter}", if modes.keyboard.application_cursor { 'O' } else { '[' }).into_bytes()
}
