//! The terminal that the agent runs in.
//!
//! The emulator answers the agent's queries whether or not a dashboard is open. No output may crash the
//! host, and every buffer here has a size limit.

mod cells;
mod history;
mod live_rows;
mod osc;
mod outbox;
#[cfg(test)]
mod tests;
mod view;

use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::{self, CursorStyle, Handler, Processor};

use self::history::History;
use self::live_rows::LiveRows;
use self::osc::OscReader;
use self::outbox::Outbox;
use super::frame::{Cursor, CursorShape, Header};
use super::modes::{KeyboardModes, KittyFlags, MouseEncoding, MouseTracking};
use super::{Capabilities, Frame, Modes, Passthrough, Size};

pub use self::view::View;

const SMALLEST: Size = Size { columns: 10, rows: 2 };
const LARGEST: Size = Size { columns: 1000, rows: 500 };

/// How much is parsed between two trims of the history.
const SLICE_BYTES: usize = 512;

/// The parser buffers an OSC string until its end, so a longer string is cancelled.
const MAX_STRING_BYTES: usize = 1 << 20;
const CANCEL: u8 = 0x18;
const ESCAPE: u8 = 0x1b;

/// No escape sequence selects this shape, so it can stand for "the agent has chosen none".
const UNCHOSEN_SHAPE: ansi::CursorShape = ansi::CursorShape::HollowBlock;

const KITTY_FLAGS: [(TermMode, u8); 5] = [
    (TermMode::DISAMBIGUATE_ESC_CODES, KittyFlags::DISAMBIGUATE),
    (TermMode::REPORT_EVENT_TYPES, KittyFlags::EVENT_TYPES),
    (TermMode::REPORT_ALTERNATE_KEYS, KittyFlags::ALTERNATE_KEYS),
    (TermMode::REPORT_ALL_KEYS_AS_ESC, KittyFlags::ALL_KEYS),
    (TermMode::REPORT_ASSOCIATED_TEXT, KittyFlags::ASSOCIATED_TEXT),
];

/// Turns the agent's output into a screen, a history and replies.
pub struct Emulator {
    term: Term<Listener>,
    processor: Processor,
    osc_reader: OscReader,
    live_rows: LiveRows,
    events: Receiver<Event>,
    outbox: Outbox,
    history: History,
    capabilities: Capabilities,
    bytes_since_escape: usize,
}

impl Emulator {
    /// A blank terminal. Its size is kept between 10x2 and 1000x500.
    pub fn new(size: Size, capabilities: Capabilities) -> Self {
        let config = Config {
            // Always tracked, though not always offered: the next dashboard may be on another terminal.
            kitty_keyboard: true,
            default_cursor_style: CursorStyle { shape: UNCHOSEN_SHAPE, blinking: false },
            ..Config::default()
        };
        let (sender, events) = mpsc::channel();
        let mut emulator = Self {
            term: Term::new(config, &GridSize::clamped(size), Listener(sender)),
            processor: Processor::new(),
            osc_reader: OscReader::new(),
            live_rows: LiveRows::default(),
            events,
            outbox: Outbox::default(),
            history: History::default(),
            capabilities,
            bytes_since_escape: 0,
        };
        emulator.finish_update();
        emulator
    }

    /// Takes the agent's output, which may be cut anywhere.
    pub fn feed(&mut self, bytes: &[u8]) {
        for slice in bytes.chunks(SLICE_BYTES) {
            // vte 0.15 can lose the character after a split UTF-8 sequence, unless the sequence's tail comes alone.
            let tail = slice.iter().take_while(|&&byte| is_utf8_continuation(byte)).count();
            self.parse(&slice[..tail]);
            if slice.contains(&ESCAPE) {
                self.bytes_since_escape = 0;
            } else if self.bytes_since_escape > MAX_STRING_BYTES {
                self.parse(&[CANCEL]);
                self.bytes_since_escape = 0;
            }
            self.bytes_since_escape += slice.len();
            self.parse(&slice[tail..]);
        }
    }

    /// The answers to the agent's queries, in the order asked, to be written to its PTY.
    pub fn take_replies(&mut self) -> Vec<u8> {
        self.outbox.take_replies()
    }

    /// What the agent asked of the real terminal. Of titles and copies, only the latest is kept.
    pub fn take_passthrough(&mut self) -> Vec<Passthrough> {
        self.outbox.take_passthrough()
    }

    /// When to call [`end_sync`](Self::end_sync), if the agent has left a synchronized update open.
    pub fn sync_deadline(&self) -> Option<Instant> {
        self.processor.sync_timeout().sync_timeout()
    }

    /// Shows the output that an open synchronized update holds back. Call this too when the agent exits.
    pub fn end_sync(&mut self) {
        self.update(Processor::stop_sync);
    }

    pub fn resize(&mut self, size: Size) {
        self.update(|_, term| term.resize(GridSize::clamped(size)));
    }

    /// Call this when a dashboard opens on another terminal.
    pub fn set_capabilities(&mut self, capabilities: Capabilities) {
        self.capabilities = capabilities;
    }

    pub fn modes(&self) -> Modes {
        let on = |mode| self.term.mode().contains(mode);
        let kitty = KITTY_FLAGS.iter().filter(|&&(mode, _)| self.capabilities.kitty_keys && on(mode));
        Modes {
            keyboard: KeyboardModes {
                application_cursor: on(TermMode::APP_CURSOR),
                application_keypad: on(TermMode::APP_KEYPAD),
                other_keys: self.outbox.other_keys,
                kitty: KittyFlags(kitty.map(|(_, flag)| flag).sum()),
            },
            bracketed_paste: on(TermMode::BRACKETED_PASTE),
            focus_events: on(TermMode::FOCUS_IN_OUT),
            mouse_tracking: match *self.term.mode() & TermMode::MOUSE_MODE {
                TermMode::MOUSE_REPORT_CLICK => MouseTracking::Clicks,
                TermMode::MOUSE_DRAG => MouseTracking::Drags,
                TermMode::MOUSE_MOTION => MouseTracking::Motion,
                _ => MouseTracking::Off,
            },
            mouse_encoding: match *self.term.mode() & (TermMode::SGR_MOUSE | TermMode::UTF8_MOUSE) {
                TermMode::SGR_MOUSE => MouseEncoding::Sgr,
                TermMode::UTF8_MOUSE => MouseEncoding::Utf8,
                _ => MouseEncoding::Bytes,
            },
            alternate_screen: on(TermMode::ALT_SCREEN),
            alternate_scroll: on(TermMode::ALTERNATE_SCROLL),
        }
    }

    /// The changes since this viewer's last frame, or `None` if there are none.
    pub fn frame(&mut self, view: &mut View) -> Option<Frame> {
        let grid = self.term.grid();
        let scrolled = view.apply_scroll(self.history.lines(grid));
        let header = Header {
            size: self.size(),
            cursor: self.cursor(scrolled),
            modes: self.modes(),
            scrolled,
            history: grid.history_size(),
        };
        match scrolled {
            0 => view.advance(header, self.live_rows.of(&mut self.term)),
            _ => view.advance(header, &cells::rows(grid, scrolled)),
        }
    }

    /// The last lines of history and screen as plain text, with wrapped lines joined and no final newline.
    pub fn text(&self, max_lines: usize) -> String {
        cells::text(self.term.grid(), max_lines)
    }

    pub fn size(&self) -> Size {
        Size { columns: self.term.columns() as u16, rows: self.term.screen_lines() as u16 }
    }

    fn cursor(&self, scrolled: usize) -> Option<Cursor> {
        let point = self.term.grid().cursor.point;
        let row = usize::try_from(point.line.0).ok()? + scrolled;
        let is_visible = self.term.mode().contains(TermMode::SHOW_CURSOR);
        let CursorStyle { shape, blinking } = self.term.cursor_style();
        let shape = match shape {
            ansi::CursorShape::Block => Some(CursorShape::Block),
            ansi::CursorShape::Underline => Some(CursorShape::Underline),
            ansi::CursorShape::Beam => Some(CursorShape::Bar),
            UNCHOSEN_SHAPE | ansi::CursorShape::Hidden => None,
        };
        (row < self.term.screen_lines()).then_some(Cursor {
            column: point.column.0 as u16,
            row: row as u16,
            is_visible,
            shape,
            blinking,
        })
    }

    fn parse(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.osc_reader.read(bytes, &mut self.outbox);
            self.update(|processor, term| processor.advance(term, bytes));
        }
    }

    fn update(&mut self, change: impl FnOnce(&mut Processor, &mut Term<Listener>)) {
        // alacritty_terminal 0.26 panics on some output, such as 4097 keyboard modes pushed and never
        // popped. Losing the screen is better than losing the run.
        if panic::catch_unwind(AssertUnwindSafe(|| change(&mut self.processor, &mut self.term))).is_err() {
            self.processor = Processor::new();
            self.term.reset_state();
        }
        self.finish_update();
    }

    /// Limits the grid's memory after a change, and handles the events that the change caused.
    fn finish_update(&mut self) {
        if !self.term.mode().contains(TermMode::ALT_SCREEN) {
            self.history.trim(self.term.grid_mut());
        }
        cells::drop_excess_marks(self.term.grid_mut());
        let size = self.size();
        for event in self.events.try_iter() {
            self.outbox.handle(event, size, self.capabilities);
        }
    }
}

fn is_utf8_continuation(byte: u8) -> bool {
    byte & 0b1100_0000 == 0b1000_0000
}

struct Listener(Sender<Event>);

impl EventListener for Listener {
    fn send_event(&self, event: Event) {
        self.0.send(event).expect("the emulator holds the receiver for as long as it holds the terminal");
    }
}

struct GridSize(Size);

impl GridSize {
    fn clamped(size: Size) -> Self {
        Self(Size {
            columns: size.columns.clamp(SMALLEST.columns, LARGEST.columns),
            rows: size.rows.clamp(SMALLEST.rows, LARGEST.rows),
        })
    }
}

impl Dimensions for GridSize {
    fn total_lines(&self) -> usize {
        self.screen_lines()
    }

    fn screen_lines(&self) -> usize {
        self.0.rows.into()
    }

    fn columns(&self) -> usize {
        self.0.columns.into()
    }
}
