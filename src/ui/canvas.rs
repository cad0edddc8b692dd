//! Paints on the user's terminal: either the whole screen, or only the agent's rows that have changed.
//!
//! Painting rows is much faster, which matters because the echo of each key waits for it.

use std::io::{self, BufWriter, Stdout, Write};

use crossterm::cursor::{Hide, MoveTo, RestorePosition, SavePosition, SetCursorStyle, Show};
use crossterm::style::Print;
use crossterm::terminal::{BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate};
use crossterm::{execute, queue};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::{Buffer, CellWidth};
use ratatui::layout::{Position, Rect};
use ratatui::{Frame, Terminal};

use crate::terminal::{Link, Screen};

pub struct Canvas {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    shown: Buffer,
    /// Whether rows have been painted behind the back of `terminal`, so that its previous buffer is stale.
    is_buffer_stale: bool,
    /// Ratatui knows no links, so we paint their cells a second time.
    links: Vec<Link>,
}

/// The agent's screen, where it is drawn and nothing covers it.
#[derive(Clone, Copy)]
pub struct AgentView<'a> {
    pub screen: &'a Screen,
    pub area: Rect,
    pub has_cursor: bool,
}

impl Canvas {
    pub fn new() -> io::Result<Self> {
        let output = BufWriter::with_capacity(64 << 10, io::stdout());
        Ok(Self {
            terminal: Terminal::new(CrosstermBackend::new(output))?,
            shown: Buffer::default(),
            is_buffer_stale: false,
            links: Vec::new(),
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

    /// Call [`Self::finish`] next.
    pub fn paint(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        if std::mem::take(&mut self.is_buffer_stale) {
            self.terminal.current_buffer_mut().clone_from(&self.shown);
            self.terminal.swap_buffers();
        }
        queue!(self.output(), BeginSynchronizedUpdate)?;
        self.shown.clone_from(self.terminal.draw(draw)?.buffer);
        Ok(())
    }

    /// Adds the agent's links and cursor to a painting, and shows it.
    pub fn finish(&mut self, agent: Option<AgentView>) -> io::Result<()> {
        self.finish_rows(agent, |_| true)
    }

    fn finish_rows(&mut self, agent: Option<AgentView>, is_painted: impl Fn(u16) -> bool) -> io::Result<()> {
        let links = agent.map(|agent| agent.screen.links_within(agent.area)).unwrap_or_default();
        let earlier = std::mem::replace(&mut self.links, links.clone());
        // A cell keeps its link until it is painted again, although its text may be the same.
        let gone = earlier.iter().filter(|link| !links.contains(link)).map(|link| (link.area, String::new()));
        let present =
            links.iter().filter(|link| is_painted(link.area.y)).map(|link| (link.area, link.start()));
        for (area, start) in gone.chain(present) {
            let mut covered_until = 0;
            let cells = area.intersection(self.shown.area).positions().filter_map(|Position { x, y }| {
                let cell = Some(&self.shown[(x, y)]).filter(|_| x >= covered_until)?;
                covered_until = x + cell.cell_width();
                Some((x, y, cell))
            });
            let backend = self.terminal.backend_mut();
            queue!(backend, SavePosition, Print(start))?;
            backend.draw(cells)?;
            queue!(backend, Print(Link::END), RestorePosition)?;
        }
        let Some(AgentView { screen, area, .. }) = agent.filter(|agent| agent.has_cursor) else {
            return execute!(self.output(), SetCursorStyle::DefaultUserShape, EndSynchronizedUpdate);
        };
        match screen.cursor_within(area) {
            Some((cursor, true)) => queue!(self.output(), MoveTo(cursor.x, cursor.y), Show)?,
            Some((cursor, false)) => queue!(self.output(), Hide, MoveTo(cursor.x, cursor.y))?,
            None => queue!(self.output(), Hide)?,
        }
        execute!(self.output(), screen.cursor_style(), EndSynchronizedUpdate)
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
        self.finish_rows(Some(AgentView { screen, area, has_cursor: true }), |y| rows.contains(&(y - area.y)))
    }
}
