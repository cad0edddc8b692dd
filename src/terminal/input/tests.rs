use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::*;
use crate::terminal::{Capabilities, Emulator, KeyboardModes, Size};

const NONE: KeyModifiers = KeyModifiers::NONE;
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
    let bytes = if event == Event::FocusGained { b"\x1b[I" } else { b"\x1b[O" }.to_vec();
    let bytes = encode(&Input { bytes, event: Some(event) }, modes(requests), AREA);
    assert_ne!(bytes, Some(Vec::new()));
    String::from_utf8(bytes.unwrap_or_default()).unwrap()
}

fn mouse(kind: MouseEventKind, column: u16, row: u16) -> Event {
    Event::Mouse(MouseEvent { kind, column, row, modifiers: NONE })
}

#[test]
fn every_input_keeps_its_bytes_however_the_stream_is_cut() {
    let inputs = [
        "a",
        "漢",
        "\x1b[13;2u",
        "\x1b[27;2;13~",
        "\x1bOM",
        "\x1b\x1b[A",
        "\x1bb",
        "\x1b[57399;1:3u",
        "\x1b[<0;5;4M",
        "\x1b[200~two\x1b[A\rlines\x1b[201~",
        "\x1b[[A",
        "\0",
        "\x1b[999z",
    ];
    let stream = inputs.concat().into_bytes();
    // An Esc at the very end of what has arrived is the key, so no cut comes right after one.
    for cut in (1..stream.len()).filter(|cut| stream[cut - 1] != 0x1b) {
        let mut decoder = Decoder::default();
        let mut found = Vec::new();
        for piece in [&stream[..cut], &stream[cut..]] {
            decoder.feed(piece);
            found.extend(
                std::iter::from_fn(|| decoder.next()).map(|input| String::from_utf8(input.bytes).unwrap()),
            );
        }
        assert_eq!(found, inputs, "cut at {cut}");
    }
}

#[test]
fn a_key_is_named_in_each_protocol() {
    for (bytes, code, modifiers) in [
        ("\x1b", KeyCode::Esc, NONE),
        ("\x1b[13;2u", KeyCode::Enter, KeyModifiers::SHIFT),
        ("\x1b[27;5;92~", KeyCode::Char('\\'), KeyModifiers::CONTROL),
        ("\x1b[92;5u", KeyCode::Char('\\'), KeyModifiers::CONTROL),
        ("\x1bOA", KeyCode::Up, NONE),
    ] {
        assert_eq!(
            Decoder::all_of(bytes)[0].event,
            Some(Event::Key(KeyEvent::new(code, modifiers))),
            "{bytes:?}"
        );
    }
}

#[test]
fn late_answers_to_our_probe_are_dropped_and_a_cut_sequence_is_a_key() {
    let mut decoder = Decoder::default();
    decoder.feed(b"\x1b[?62;22c\x1b]11;rgb:00/00/00\x1b\\x\x1b[");
    assert_eq!((decoder.next().unwrap().bytes, decoder.next()), (b"x".to_vec(), None));
    assert!(decoder.is_undecided());
    assert_eq!(decoder.give_up().bytes, b"\x1b[");
}

#[test]
fn the_users_terminal_is_switched_to_the_agents_keyboard_modes_and_back() {
    let agents = modes("\x1b[?1h\x1b=\x1b[>4;2m\x1b[>7u").keyboard;
    assert_eq!(KeyboardModes::OURS.switch_to(agents, true), "\x1b[?1h\x1b=\x1b[>4;2m\x1b[=7;1u");
    assert_eq!(agents.switch_to(KeyboardModes::OURS, false), "\x1b[?1l\x1b>\x1b[>4m");
    assert_eq!(modes("\x1b[>4;2m\x1b[>4m").keyboard, KeyboardModes::default());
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
    let with_control = Event::Mouse(MouseEvent { kind, column: 2, row: 2, modifiers: KeyModifiers::CONTROL });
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
