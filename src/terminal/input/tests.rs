use crossterm::event::KeyCode::{BackTab, Backspace, Char, Enter, Esc, F, Home, PageUp, Tab, Up};
use crossterm::event::{KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::*;
use crate::terminal::{Capabilities, Emulator, Size};

const NONE: KeyModifiers = KeyModifiers::NONE;
const SHIFT: KeyModifiers = KeyModifiers::SHIFT;
const ALT: KeyModifiers = KeyModifiers::ALT;
const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
const AREA: Rect = Rect::new(2, 1, 300, 20);

/// The modes after an agent has written `requests`.
fn modes(requests: &str) -> Modes {
    let capabilities = Capabilities { kitty_keys: true, ..Capabilities::default() };
    let mut emulator = Emulator::new(Size { columns: 10, rows: 2 }, capabilities);
    emulator.feed(requests.as_bytes());
    emulator.modes()
}

/// What is sent, with nothing as the empty string.
fn sent(event: Event, requests: &str) -> String {
    let bytes = encode(&event, modes(requests), AREA);
    assert_ne!(bytes, Some(Vec::new()));
    String::from_utf8(bytes.unwrap_or_default()).unwrap()
}

fn key(code: KeyCode, modifiers: KeyModifiers) -> Event {
    Event::Key(KeyEvent::new(code, modifiers))
}

fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
    Event::Mouse(MouseEvent { kind, column, row, modifiers: NONE })
}

#[test]
fn keys_are_encoded_for_legacy_and_kitty_programs() {
    for (code, modifiers, legacy, kitty) in [
        (Char('a'), NONE, "a", "a"),
        (Char('A'), SHIFT, "A", "A"),
        (Char('界'), NONE, "界", "界"),
        (Char('É'), SHIFT, "É", "É"),
        (Char('c'), CONTROL, "\x03", "\x1b[99;5u"),
        (Char('z'), CONTROL, "\x1a", "\x1b[122;5u"),
        (Char('j'), CONTROL, "\n", "\x1b[106;5u"),
        (Char('4'), CONTROL, "\x1c", "\x1b[92;5u"),
        (Char('\\'), CONTROL, "\x1c", "\x1b[92;5u"),
        (Char(' '), CONTROL, "\0", "\x1b[32;5u"),
        (Char('ж'), CONTROL, "ж", "\x1b[1078;5u"),
        (Char('x'), ALT, "\x1bx", "\x1b[120;3u"),
        (Char('é'), ALT, "\x1bé", "\x1b[233;3u"),
        (Char('x'), ALT | SHIFT, "\x1bX", "\x1b[120:88;4u"),
        (Char('X'), ALT, "\x1bX", "\x1b[120:88;4u"),
        (Char('x'), ALT | CONTROL, "\x1b\x18", "\x1b[120;7u"),
        (Char('k'), KeyModifiers::SUPER, "", "\x1b[107;9u"),
        (Esc, NONE, "\x1b", "\x1b[27u"),
        (Enter, NONE, "\r", "\r"),
        (Enter, SHIFT, "\r", "\x1b[13;2u"),
        (Enter, ALT, "\x1b\r", "\x1b[13;3u"),
        (Tab, NONE, "\t", "\t"),
        (BackTab, SHIFT, "\x1b[Z", "\x1b[9;2u"),
        (Backspace, NONE, "\x7f", "\x7f"),
        (Backspace, CONTROL, "\x08", "\x1b[127;5u"),
        (Up, NONE, "\x1b[A", "\x1b[A"),
        (Home, CONTROL | SHIFT, "\x1b[1;6H", "\x1b[1;6H"),
        (PageUp, CONTROL, "\x1b[5;5~", "\x1b[5;5~"),
        (F(1), NONE, "\x1bOP", "\x1b[P"),
        (F(3), SHIFT, "\x1b[1;2R", "\x1b[13;2~"),
        (F(12), NONE, "\x1b[24~", "\x1b[24~"),
        (F(13), NONE, "\x1b[25~", "\x1b[57376u"),
        (F(0), NONE, "", ""),
        (KeyCode::CapsLock, NONE, "", ""),
    ] {
        assert_eq!(sent(key(code, modifiers), ""), legacy, "{modifiers:?} {code:?}");
        assert_eq!(sent(key(code, modifiers), "\x1b[>7u"), kitty, "{modifiers:?} {code:?}");
    }
}

#[test]
fn every_legacy_byte_reaches_the_agent_as_it_was_typed() {
    // As crossterm reports the bytes in raw mode.
    let reported = |byte: u8| match byte {
        0 => key(Char(' '), CONTROL),
        b'\t' => key(Tab, NONE),
        b'\r' => key(Enter, NONE),
        0x1b => key(Esc, NONE),
        0x7f => key(Backspace, NONE),
        0x01..=0x1a => key(Char(char::from(byte - 1 + b'a')), CONTROL),
        0x1c..=0x1f => key(Char(char::from(byte - 0x1c + b'4')), CONTROL),
        b'A'..=b'Z' => key(Char(byte.into()), SHIFT),
        _ => key(Char(byte.into()), NONE),
    };
    for byte in 0..0x80 {
        assert_eq!(encode(&reported(byte), Modes::default(), AREA), Some(vec![byte]));
    }
}

#[test]
fn application_cursor_mode_changes_only_unmodified_cursor_keys() {
    assert_eq!(sent(key(Up, NONE), "\x1b[?1h"), "\x1bOA");
    assert_eq!(sent(key(Home, NONE), "\x1b[?1h"), "\x1bOH");
    assert_eq!(sent(key(Up, CONTROL), "\x1b[?1h"), "\x1b[1;5A");
    assert_eq!(sent(key(PageUp, NONE), "\x1b[?1h"), "\x1b[5~");
}

#[test]
fn releases_and_repeats_are_reported_only_when_asked_for() {
    let event = |code, kind| Event::Key(KeyEvent::new_with_kind(code, NONE, kind));
    assert_eq!(sent(event(Char('a'), KeyEventKind::Release), ""), "");
    assert_eq!(sent(event(Char('a'), KeyEventKind::Release), "\x1b[>1u"), "");
    assert_eq!(sent(event(Char('a'), KeyEventKind::Release), "\x1b[>3u"), "\x1b[97;1:3u");
    assert_eq!(sent(event(Enter, KeyEventKind::Release), "\x1b[>3u"), "");
    assert_eq!(sent(event(Up, KeyEventKind::Repeat), ""), "\x1b[A");
    assert_eq!(sent(event(Up, KeyEventKind::Repeat), "\x1b[>3u"), "\x1b[1;1:2A");
}

#[test]
fn a_program_can_ask_for_every_key_as_a_sequence() {
    assert_eq!(sent(key(Enter, NONE), "\x1b[>8u"), "\x1b[13u");
    assert_eq!(sent(key(Char('A'), SHIFT), "\x1b[>8u"), "\x1b[97;2u");
    assert_eq!(sent(key(Char('a'), NONE), "\x1b[>24u"), "\x1b[97;;97u");
    assert_eq!(sent(key(Char('A'), SHIFT), "\x1b[>31u"), "\x1b[97:65;2;65u");
}

#[test]
fn escape_follows_the_keyboard_mode() {
    assert_eq!(encode_escape(modes("")), b"\x1b");
    assert_eq!(encode_escape(modes("\x1b[>1u")), b"\x1b[27u");
}

#[test]
fn a_paste_cannot_leave_its_brackets() {
    let paste = Event::Paste("a\x1b[201~\x03\u{9b}201~\n\té".into());
    assert_eq!(sent(paste, "\x1b[?2004h"), "\x1b[200~a[201~201~\n\té\x1b[201~");
}

#[test]
fn a_paste_is_typed_for_a_program_that_asked_for_no_brackets() {
    assert_eq!(encode_paste("a\r\nb\nc\x03", modes("")), b"a\rb\rc");
    assert_eq!(sent(Event::Paste(String::new()), ""), "");
}

#[test]
fn focus_is_reported_only_when_asked_for() {
    assert_eq!(sent(Event::FocusGained, ""), "");
    assert_eq!(sent(Event::FocusGained, "\x1b[?1004h"), "\x1b[I");
    assert_eq!(sent(Event::FocusLost, "\x1b[?1004h"), "\x1b[O");
}

#[test]
fn each_level_of_tracking_reports_more() {
    for (kind, report, lowest_level) in [
        (MouseEventKind::Down(MouseButton::Left), "\x1b[<0;3;1M", 1000),
        (MouseEventKind::Up(MouseButton::Right), "\x1b[<2;3;1m", 1000),
        (MouseEventKind::ScrollDown, "\x1b[<65;3;1M", 1000),
        (MouseEventKind::Drag(MouseButton::Middle), "\x1b[<33;3;1M", 1002),
        (MouseEventKind::Moved, "\x1b[<35;3;1M", 1003),
    ] {
        for level in [0, 1000, 1002, 1003] {
            let expected = if level >= lowest_level { report } else { "" };
            assert_eq!(sent(mouse(kind, 4, 1), &format!("\x1b[?{level};1006h")), expected, "{level}");
        }
    }
}

#[test]
fn the_mouse_is_ignored_outside_the_area() {
    for (column, row) in [(1, 1), (2, 0), (302, 1), (2, 21)] {
        assert_eq!(sent(mouse(MouseEventKind::ScrollUp, column, row), "\x1b[?1000;1006h"), "");
    }
}

#[test]
fn the_older_mouse_encodings_send_what_fits() {
    let kind = MouseEventKind::Up(MouseButton::Left);
    let with_control = Event::Mouse(MouseEvent { kind, column: 2, row: 2, modifiers: CONTROL });
    assert_eq!(sent(with_control, "\x1b[?1000h"), "\x1b[M3!\"");
    assert_eq!(sent(mouse(kind, 225, 1), "\x1b[?1000h"), "");
    assert_eq!(sent(mouse(kind, 225, 1), "\x1b[?1000;1005h"), "\x1b[M#\u{100}!");
}

#[test]
fn the_wheel_is_an_arrow_only_under_alternate_scroll() {
    let wheel = |requests| sent(mouse(MouseEventKind::ScrollUp, 2, 1), requests);
    assert_eq!(wheel(""), "");
    assert_eq!(wheel("\x1b[?1049h"), "\x1b[A");
    assert_eq!(wheel("\x1b[?1049;1h"), "\x1bOA");
    assert_eq!(wheel("\x1b[?1049h\x1b[?1007l"), "");
}
