use super::*;
use crate::terminal::tests::{FULL_SCREEN, INLINE};

const MODERN: Capabilities =
    Capabilities { kitty_keys: true, foreground: Some([0xee, 0xdd, 0xcc]), background: Some([0, 1, 2]) };

fn emulator(columns: u16, rows: u16, output: impl AsRef<[u8]>) -> Emulator {
    let mut emulator = Emulator::new(Size { columns, rows }, MODERN);
    emulator.feed(output.as_ref());
    emulator
}

fn replies(emulator: &mut Emulator, queries: &str) -> String {
    emulator.feed(queries.as_bytes());
    String::from_utf8(emulator.take_replies()).unwrap()
}

#[test]
fn it_can_move_to_another_thread() {
    let emulator = emulator(10, 2, "hi");
    assert_eq!(std::thread::spawn(move || emulator.text(1)).join().unwrap(), "hi");
}

#[test]
fn the_captures_queries_are_answered_in_order() {
    assert_eq!(
        replies(&mut emulator(100, 30, INLINE), ""),
        "\x1b[?7u\x1b[8;0$y\x1b[?1007;1$y\x1b[?6c\x1b[1;1R\
         \x1b]10;rgb:eeee/dddd/cccc\x1b\\\x1b]11;rgb:0000/0101/0202\x1b\\\x1b[?6c"
    );
}

#[test]
fn nothing_is_promised_that_the_real_terminal_lacks() {
    let mut emulator = Emulator::new(Size { columns: 80, rows: 24 }, Capabilities::default());
    assert_eq!(replies(&mut emulator, "\x1b[>5u\x1b[?u\x1b]11;?\x07\x1b[c"), "\x1b[?6c");
    assert_eq!(emulator.modes().keyboard.kitty, KittyFlags(0));

    emulator.set_capabilities(MODERN);
    assert_eq!(replies(&mut emulator, "\x1b[?u\x1b]11;?\x07"), "\x1b[?5u\x1b]11;rgb:0000/0101/0202\x07");
    assert_eq!(emulator.modes().keyboard.kitty, KittyFlags(5));
}

#[test]
fn absurd_sizes_are_clamped() {
    let mut emulator = emulator(0, 0, "界");
    assert_eq!(replies(&mut emulator, "\x1b[18t"), "\x1b[8;2;10t");
    emulator.resize(Size { columns: u16::MAX, rows: u16::MAX });
    assert_eq!(replies(&mut emulator, "\x1b[18t\x1b[14t"), "\x1b[8;500;1000t\x1b[4;8000;8000t");
}

#[test]
fn modes_follow_the_capture() {
    let mut emulator = emulator(100, 30, "");
    let at_rest = emulator.modes();
    let working = FULL_SCREEN.windows(13).position(|bytes| bytes == b"state=working").unwrap();
    emulator.feed(&FULL_SCREEN[..working]);
    let expected = Modes {
        bracketed_paste: true,
        focus_events: true,
        mouse_tracking: MouseTracking::Motion,
        mouse_encoding: MouseEncoding::Sgr,
        alternate_screen: true,
        alternate_scroll: false,
        keyboard: KeyboardModes { kitty: KittyFlags(7), ..KeyboardModes::default() },
    };
    assert_eq!(emulator.modes(), expected);
    emulator.feed(&FULL_SCREEN[working..]);
    assert_eq!(emulator.modes(), Modes { alternate_scroll: false, ..at_rest });
}

#[test]
fn history_written_through_a_scroll_region_is_kept() {
    let emulator = emulator(10, 4, "\x1b[4Hprompt\x1b[1;2r1\r\n2\r\n3\r\n4\r\n5\x1b[r");
    assert_eq!(emulator.text(99), "1\n2\n3\n4\n5\n\nprompt");
}

#[test]
fn text_joins_wrapped_lines_and_counts_from_the_last_that_has_any() {
    let emulator = emulator(10, 8, "first  \r\n\r\n\x1b[1m123456789 123456789界\x1b[m\r\na\te\u{301}\r\n");
    assert_eq!(emulator.text(99), "first\n\n123456789 123456789界\na       e\u{301}");
    assert_eq!(emulator.text(2), "123456789 123456789界\na       e\u{301}");
    assert_eq!(emulator.text(0), "");
}

#[test]
fn output_may_be_cut_anywhere() {
    let output = "а б в\x1b[1;31m界\x1b]9;né\x1b\\\x1b[?2026h👩\x1b[?2026l\x1b[6n".as_bytes();
    for cut in 0..output.len() {
        let mut emulator = emulator(20, 2, &output[..cut]);
        emulator.feed(&output[cut..]);
        assert_eq!(emulator.text(9), "а б в界👩", "cut at {cut}");
        assert_eq!(emulator.take_replies(), b"\x1b[1;10R", "cut at {cut}");
        assert_eq!(emulator.take_passthrough(), [Passthrough::Notification("né".into())], "cut at {cut}");
    }
}

#[test]
fn a_synchronized_update_shows_whole_or_when_it_is_ended() {
    let mut emulator = emulator(20, 2, "old\x1b[?2026h\rnew");
    assert!(emulator.sync_deadline().is_some());
    assert_eq!(emulator.text(1), "old");
    emulator.feed(b"\x1b[?2026l");
    assert_eq!((emulator.text(1).as_str(), emulator.sync_deadline()), ("new", None));

    assert_eq!(replies(&mut emulator, "\x1b[?2026her\x1b[6n"), "");
    emulator.end_sync();
    assert_eq!((emulator.text(1).as_str(), emulator.sync_deadline()), ("newer", None));
    assert_eq!(emulator.take_replies(), b"\x1b[1;6R");
}

#[test]
fn requests_for_the_real_terminal_are_passed_through() {
    let notification = |text: &str| Some(Passthrough::Notification(text.into()));
    for (output, expected) in [
        ("\x07", Some(Passthrough::Bell)),
        ("\x1b]0;old\x07\x1b]2;a;b\x07", Some(Passthrough::Title("a;b".into()))),
        ("\x1b]52;c;aGk=\x07", Some(Passthrough::Clipboard("hi".into()))),
        ("\x1b]52;c;?\x07", None),
        ("\x1b]9;3 done; 1 left\x07", notification("3 done; 1 left")),
        ("\x1b]777;notify;Agent;done\x1b\\", notification("Agent: done")),
        ("\x1b]9;4;1;50\x07", None),
    ] {
        let mut emulator = emulator(10, 2, output);
        assert_eq!(emulator.take_passthrough(), Vec::from_iter(expected), "{output:?}");
        assert_eq!((emulator.take_passthrough(), emulator.take_replies()), (vec![], vec![]), "{output:?}");
    }
}

#[test]
fn what_nobody_collects_is_bounded() {
    let flood: String = (0..20_000).map(|number| format!("\x07\x1b[c\x1b]9;n{number}\x07")).collect();
    let mut emulator = emulator(10, 2, flood);
    assert_eq!(emulator.take_replies(), b"\x1b[?6c".repeat(13_107));
    let passthrough = emulator.take_passthrough();
    assert_eq!(passthrough.len(), 32);
    assert!(passthrough.contains(&Passthrough::Notification("n19999".into())));
}

#[test]
fn a_wide_terminal_keeps_fewer_lines() {
    for (columns, lines) in [(80, 5000), (140, 3166), (200, 1916)] {
        assert_eq!(emulator(columns, 24, "\n".repeat(6000)).term.history_size(), lines);
    }
}

#[test]
fn a_string_that_never_ends_is_cancelled() {
    let mut emulator = emulator(80, 2, format!("\x1b]0;{}\r\nback", "x".repeat(MAX_STRING_BYTES + 2000)));
    assert_eq!(emulator.text(1), "back");
    assert_eq!(emulator.take_passthrough(), [Passthrough::Title("x".repeat(999) + "…")]);
}

#[test]
fn overflowing_the_keyboard_stack_is_survived() {
    let mut emulator = emulator(10, 2, "\x1b[>1u".repeat(4097));
    emulator.feed(b"alive");
    assert_eq!(emulator.text(1), "alive");
}

#[test]
fn a_flood_of_combining_marks_is_not_kept() {
    for base in ["e", "界"] {
        let mut emulator = Emulator::new(Size { columns: 10, rows: 2 }, Capabilities::default());
        emulator.feed(format!("{base}{}", "\u{301}".repeat(10_000)).as_bytes());
        let grid = emulator.term.grid();
        let marks: usize =
            grid.display_iter().filter_map(|cell| cell.cell.zerowidth()).map(<[char]>::len).sum();
        assert_eq!(marks, 16);
    }
}
