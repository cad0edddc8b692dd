//! From the agent's bytes, through JSON, to the dashboard's cells. vt100 is the independent reference.

use crossterm::cursor::SetCursorStyle;
use ratatui::buffer::{Buffer, Cell, CellWidth};
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};
use ratatui::widgets::Widget;

use super::{Capabilities, Emulator, Screen, Size, View};

pub(super) const INLINE: &[u8] =
    include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/codex/0.177.3/tui-inline.raw"));
pub(super) const FULL_SCREEN: &[u8] =
    include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/codex/0.177.3/tui-alt-screen.raw"));

/// An emulator with one dashboard.
struct Fixture {
    emulator: Emulator,
    view: View,
    screen: Screen,
    area: Rect,
}

impl Fixture {
    fn new(columns: u16, rows: u16) -> Self {
        Self {
            emulator: Emulator::new(Size { columns, rows }, Capabilities::default()),
            view: View::default(),
            screen: Screen::default(),
            area: Rect::new(0, 0, columns, rows),
        }
    }

    fn feed(&mut self, output: impl AsRef<[u8]>) -> &mut Self {
        self.emulator.feed(output.as_ref());
        self
    }

    fn count(&mut self, numbers: std::ops::Range<usize>) -> &mut Self {
        self.feed(numbers.map(|number| format!("{number}\r\n")).collect::<String>())
    }

    fn scroll(&mut self, lines: i32) -> &mut Self {
        self.view.scroll(lines);
        self
    }

    fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.emulator.resize(Size { columns, rows });
        self.area = Rect::new(0, 0, columns, rows);
        self
    }

    fn receive(&mut self) -> &Screen {
        if let Some(frame) = self.emulator.frame(&mut self.view) {
            self.screen.apply(serde_json::from_str(&serde_json::to_string(&frame).unwrap()).unwrap());
        }
        &self.screen
    }

    fn draw(&mut self) -> Buffer {
        let mut buffer = Buffer::empty(self.area);
        self.receive().render(buffer.area, &mut buffer);
        buffer
    }

    fn lines(&mut self) -> Vec<String> {
        lines(&self.draw())
    }
}

/// One symbol for each column, so a wide character is followed by the space that it covers.
fn lines(buffer: &Buffer) -> Vec<String> {
    let rows = buffer.content.chunks(buffer.area.width.into());
    rows.map(|row| row.iter().map(Cell::symbol).collect::<String>().trim_end().to_owned()).collect()
}

fn reference(columns: u16, rows: u16) -> vt100::Parser {
    vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0)
}

fn assert_matches_reference(fixture: &mut Fixture, reference: &vt100::Screen) {
    let colour = |colour| match colour {
        vt100::Color::Default => Color::Reset,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    };
    let buffer = fixture.draw();
    for at in buffer.area.positions() {
        let (ours, theirs) = (&buffer[at], reference.cell(at.y, at.x).unwrap());
        let symbol = if theirs.has_contents() { theirs.contents() } else { " " };
        assert_eq!((ours.symbol(), ours.bg), (symbol, colour(theirs.bgcolor())), "{at}");
        if symbol != " " {
            let has = |modifier| ours.modifier.contains(modifier);
            assert_eq!((ours.fg, has(Modifier::ITALIC)), (colour(theirs.fgcolor()), theirs.italic()), "{at}");
            // Of bold and dim together, vt100 keeps only the later.
            if !has(Modifier::BOLD | Modifier::DIM) {
                assert_eq!((has(Modifier::BOLD), has(Modifier::DIM)), (theirs.bold(), theirs.dim()), "{at}");
            }
        }
    }
    let (row, column) = reference.cursor_position();
    assert_eq!(fixture.screen.cursor(), (!reference.hide_cursor()).then_some((column, row)));
    assert_eq!(fixture.screen.modes().is_alternate_screen(), reference.alternate_screen());
}

#[test]
fn every_update_of_the_captures_matches_the_reference() {
    for capture in [INLINE, FULL_SCREEN] {
        let mut fixture = Fixture::new(100, 30);
        let mut reference = reference(100, 30);
        let mut compared = 0;
        for end in 1..=capture.len() {
            fixture.feed(&capture[end - 1..end]);
            reference.process(&capture[end - 1..end]);
            if capture[..end].ends_with(b"\x1b[?2026l") || end == capture.len() {
                assert_matches_reference(&mut fixture, reference.screen());
                compared += 1;
            }
        }
        assert!(compared > 20, "only {compared} updates");
    }
}

#[test]
fn a_frame_holds_only_the_rows_that_changed() {
    let mut fixture = Fixture::new(20, 3);
    fixture.feed("one\r\ntwo").receive();
    assert_eq!(fixture.emulator.frame(&mut fixture.view), None);

    let frame = fixture.feed(" \x1b[1;31mred").emulator.frame(&mut View::default()).unwrap();
    assert_eq!(frame.rows.len(), 3, "a new viewer gets everything");
    let frame = fixture.emulator.frame(&mut fixture.view).unwrap();
    assert_eq!(serde_json::to_string(&frame.rows).unwrap(), r#"[[1,[["two ",{}],["red",{"f":1,"a":1}]]]]"#);

    fixture.feed("\x1b[?1003h");
    let frame = fixture.emulator.frame(&mut fixture.view).unwrap();
    assert!(frame.rows.is_empty() && frame.header.modes.wants_mouse_motion());
}

#[test]
fn colours_and_attributes_arrive_and_defaults_stay_the_terminals_own() {
    let mut fixture = Fixture::new(10, 2);
    fixture.feed("a\x1b[91;48;5;200mb\x1b[0;38;2;1;2;3;58;5;9;4:3mc\x1b[0;1;2;3;7;8;9md\x1b[0;44m\x1b[K");
    let buffer = fixture.draw();
    let look = |x| {
        let cell: &Cell = &buffer[(x, 0)];
        (cell.fg, cell.bg, cell.underline_color, cell.modifier)
    };
    let own = Color::Reset;
    let plain = Modifier::empty();
    assert_eq!(look(0), (own, own, own, plain));
    assert_eq!(look(1), (Color::Indexed(9), Color::Indexed(200), own, plain));
    assert_eq!(look(2), (Color::Rgb(1, 2, 3), own, Color::Indexed(9), Modifier::UNDERLINED));
    let absent = Modifier::UNDERLINED | Modifier::SLOW_BLINK | Modifier::RAPID_BLINK;
    assert_eq!(look(3), (own, own, own, Modifier::all() - absent));
    assert_eq!(look(9), (own, Color::Indexed(4), own, plain));
}

#[test]
fn wide_and_combining_characters_match_the_reference_at_the_right_edge() {
    let output = "12345678界\r\n123456789界e\u{301}x\r\na\tb";
    let mut reference = reference(10, 4);
    reference.process(output.as_bytes());
    let mut fixture = Fixture::new(10, 4);
    assert_matches_reference(fixture.feed(output), reference.screen());
    assert_eq!(fixture.lines(), ["12345678界", "123456789", "界 e\u{301}x", "a       b"]);
}

#[test]
fn characters_of_disputed_width_do_not_shift_the_row() {
    let buffer = Fixture::new(12, 2).feed("⚠\u{fe0f}a👩\u{200d}💻b").draw();
    let symbols: Vec<_> = buffer.content[..7].iter().map(Cell::symbol).collect();
    assert_eq!(symbols, ["⚠", "a", "👩\u{200d}", " ", "💻", " ", "b"]);
}

#[test]
fn the_cell_after_a_half_width_sound_mark_is_drawn() {
    let buffer = Fixture::new(10, 2).feed("ｶﾞx").draw();
    let drawn = Buffer::empty(buffer.area).diff(&buffer);
    let drawn: Vec<_> = drawn.iter().map(|(x, _, cell)| (*x, cell.symbol())).collect();
    assert_eq!(drawn, [(0, "ｶ"), (1, "ﾞ"), (2, "x")]);
}

#[test]
fn half_a_wide_character_is_a_blank() {
    assert_eq!(Fixture::new(10, 2).feed("界ab\x1b[2G\x1b[P\r\n界ab\r\x1b[P").lines(), [" ab", " ab"]);
}

#[test]
fn drawing_fills_its_area_and_nothing_else() {
    let mut fixture = Fixture::new(10, 3);
    let screen = fixture.feed("ab界cd\r\nx\r\nhidden").receive();
    let mut buffer = Buffer::filled(Rect::new(0, 0, 6, 4), Cell::new("."));
    screen.render(Rect::new(1, 1, 3, 2), &mut buffer);
    assert_eq!(lines(&buffer), ["......", ".ab ..", ".x  ..", "......"]);
    screen.render(Rect::new(5, 3, 80, 24), &mut buffer);
    screen.render(Rect::new(50, 50, 80, 24), &mut buffer);
    assert_eq!(lines(&buffer)[3], ".....a");
}

#[test]
fn a_malformed_frame_draws_no_control_character() {
    let header = r#"{"size":{"columns":10,"rows":1},"cursor":null,"modes":{},"scrolled":0,"history":0}"#;
    let frame = format!(r#"{{"header":{header},"rows":[[0,[["\u001b[2J",{{}}]]],[7,[]]]}}"#);
    let mut fixture = Fixture::new(10, 1);
    fixture.screen.apply(serde_json::from_str(&frame).unwrap());
    let mut buffer = Buffer::empty(fixture.area);
    fixture.screen.render(fixture.area, &mut buffer);
    assert_eq!(lines(&buffer), ["[2J"]);
}

#[test]
fn the_cursor_keeps_the_users_shape_until_the_agent_chooses_one() {
    let mut fixture = Fixture::new(10, 2);
    assert_eq!(fixture.feed("ab\x1b[?12l").receive().cursor_style(), SetCursorStyle::DefaultUserShape);
    assert_eq!(fixture.screen.cursor(), Some((2, 0)));
    for number in [1, 2, 3, 4, 5, 6, 0] {
        let request = format!("\x1b[{number} q");
        assert_eq!(fixture.feed(&request).receive().cursor_style().to_string(), request);
    }
    assert_eq!(fixture.feed("\x1b[?25l").receive().cursor(), None);
}

#[test]
fn scrolling_stops_at_both_ends() {
    let mut fixture = Fixture::new(10, 3);
    assert_eq!(fixture.count(0..10).scroll(2).lines(), ["6", "7", "8"]);
    assert_eq!((fixture.screen.scrolled(), fixture.screen.history(), fixture.screen.cursor()), (2, 8, None));
    assert_eq!(fixture.scroll(i32::MAX).lines(), ["0", "1", "2"]);
    assert_eq!(fixture.scroll(-1).lines(), ["1", "2", "3"]);
    assert_eq!(fixture.scroll(i32::MIN).lines(), ["8", "9", ""]);
    assert_eq!(fixture.count(10..11).lines(), ["9", "10", ""], "at the bottom it follows again");

    fixture.scroll(4).receive();
    fixture.view.scroll_to_bottom();
    assert_eq!(fixture.receive().cursor(), Some((0, 2)));
}

#[test]
fn a_scrolled_view_stays_on_its_text_even_when_the_history_is_full() {
    let mut fixture = Fixture::new(10, 3);
    assert_eq!(fixture.count(0..6000).scroll(8).lines(), ["5990", "5991", "5992"]);
    assert_eq!(fixture.count(6000..9000).lines(), ["5990", "5991", "5992"]);
    assert_eq!(fixture.feed("\x1b[2;3r\x1b[5S\x1b[r\x1b[3H").lines(), ["5990", "5991", "5992"]);
    assert_eq!((fixture.screen.scrolled(), fixture.screen.history()), (3008, 5000));
    assert_eq!(fixture.count(9000..12_000).lines(), ["6998", "6999", "7000"], "its text is gone");
}

#[test]
fn a_scrolled_view_returns_when_the_history_vanishes() {
    for output in ["\x1b[3J", "\x1b[?1049h", "\x1bc"] {
        let mut fixture = Fixture::new(10, 3);
        fixture.count(0..10).scroll(5).receive();
        assert_eq!(fixture.feed(output).receive().scrolled(), 0, "{output:?}");
    }
}

#[test]
fn a_resize_rewraps_the_text() {
    let mut fixture = Fixture::new(20, 4);
    assert_eq!(fixture.feed("123456789界abc\r\n>").lines(), ["123456789界 abc", ">", "", ""]);
    assert_eq!(fixture.resize(10, 2).lines(), ["界 abc", ">"]);
    assert_eq!(fixture.emulator.text(9), "123456789界abc\n>");
    assert_eq!(fixture.resize(30, 3).lines(), ["123456789界 abc", ">", ""]);
}

#[test]
fn random_output_never_panics_and_frames_add_up_to_the_screen() {
    let pieces: Vec<_> = "\x1b[ \x1b[? \x1b] \x1b \x07 ; 1 2 4 6 7 99 1049 2026 h l H J K L M P S T X @ b m r n \
                          \r \n \t \x08 界 👩 \u{200d} \u{fe0f} \u{301} \u{17d8} \u{ff9e} é \x1b[4h \x1b[P \x1b[@"
        .split(' ')
        .collect();
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut fixture = Fixture::new(12, 4);
        for _ in 0..1500 {
            match random.u8(..100) {
                0 => fixture.resize(random.u16(10..30), random.u16(2..8)),
                1 => fixture.scroll(random.i32(-5..5)),
                2..20 => fixture.feed([random.u8(..)]),
                _ => fixture.feed(pieces[random.usize(..pieces.len())]),
            };
            if random.u8(..20) == 0 {
                fixture.emulator.end_sync();
                fixture.emulator.text(5);
                let buffer = fixture.draw();
                for at in buffer.area.positions() {
                    assert!(
                        at.x + buffer[at].cell_width() <= buffer.area.width,
                        "seed {seed}: {:?}",
                        buffer[at]
                    );
                }
            }
        }
        fixture.view.scroll_to_bottom();
        let built_up = fixture.draw();
        fixture.view = View::default();
        fixture.screen = Screen::default();
        assert_eq!(built_up, fixture.draw(), "seed {seed}");
    }
}
