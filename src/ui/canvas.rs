//! Paints on the user's terminal: either the whole screen, or only the agent's rows that have changed.
//!
//! Painting rows is much faster, which matters because the echo of each key waits for it.

use std::io::{self, BufWriter, Stdout, Write};

use crossterm::cursor::{Hide, MoveTo, SetCursorStyle, Show};
use crossterm::terminal::{BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate};
use crossterm::{execute, queue};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::{Frame, Terminal};

use crate::terminal::Screen;

pub struct Canvas {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    shown: Buffer,
    /// Whether rows have been painted behind the back of `terminal`, so that its previous buffer is stale.
    is_buffer_stale: bool,
}

impl Canvas {
    pub fn new() -> io::Result<Self> {
        let output = BufWriter::with_capacity(64 << 10, io::stdout());
        Ok(Self {
            terminal: Terminal::new(CrosstermBackend::new(output))?,
            shown: Buffer::default(),
            is_buffer_stale: false,
        })
    }

    pub fn output(&mut self) -> &mut impl Write {
        self.terminal.backend_mut()
    }

    /// Ratatui's own `clear` queries the cursor's position, and the reply would be read as keys.
    pub fn clear(&mut self) -> io::Result<()> {
        self.shown.reset();
        self.is_buffer_stale = true;
        execute!(self.output(), Clear(ClearType::All))
    }

    pub fn paint(&mut self, cursor_style: SetCursorStyle, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        if std::mem::take(&mut self.is_buffer_stale) {
            self.terminal.current_buffer_mut().clone_from(&self.shown);
            self.terminal.swap_buffers();
        }
        queue!(self.output(), BeginSynchronizedUpdate)?;
        self.shown.clone_from(self.terminal.draw(draw)?.buffer);
        execute!(self.output(), cursor_style, EndSynchronizedUpdate)
    }

    /// Whether the last painting was for a terminal of this size.
    pub fn covers(&self, area: Rect) -> bool {
        self.shown.area == area
    }

    /// Repaints these rows of `screen`, and its cursor. `screen` must have the focus, and still be in `area`.
    pub fn repaint_rows(&mut self, screen: &Screen, area: Rect, rows: &[u16]) -> io::Result<()> {
        self.is_buffer_stale = true;
        queue!(self.output(), BeginSynchronizedUpdate)?;
        for &index in rows.iter().filter(|index| **index < area.height && !area.is_empty()) {
            let line = Rect { y: area.y + index, height: 1, ..area };
            let start = self.shown.index_of(line.x, line.y);
            let cells = &mut self.shown.content[start..start + usize::from(line.width)];
            let (old, new) = (Buffer { area: line, content: cells.to_vec() }, screen.row(index, line));
            self.terminal.backend_mut().draw(old.diff(&new).into_iter())?;
            cells.clone_from_slice(&new.content);
        }
        match screen.cursor_within(area) {
            Some(cursor) => queue!(self.output(), MoveTo(cursor.x, cursor.y), Show)?,
            None => queue!(self.output(), Hide)?,
        }
        execute!(self.output(), screen.cursor_style(), EndSynchronizedUpdate)
    }
}
