//! A dashboard's copy of the agent's screen, kept current by frames and drawn as a widget.
//!
//! Drawing touches nothing outside its area and emits no control character, whatever a frame holds.

use std::num::NonZero;

use crossterm::cursor::SetCursorStyle;
use ratatui::buffer::{Buffer, CellDiffOption, CellWidth};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::widgets::Widget;
use unicode_width::UnicodeWidthChar;

use super::Modes;
use super::frame::{Colour, Cursor, CursorShape, Frame, Header, Pen, StyledRow, StyledText};
use crate::text::{is_unsafe, short_hash};

const MODIFIERS: [(u8, Modifier); 7] = [
    (Pen::BOLD, Modifier::BOLD),
    (Pen::DIM, Modifier::DIM),
    (Pen::ITALIC, Modifier::ITALIC),
    (Pen::UNDERLINED, Modifier::UNDERLINED),
    (Pen::REVERSED, Modifier::REVERSED),
    (Pen::HIDDEN, Modifier::HIDDEN),
    (Pen::CROSSED_OUT, Modifier::CROSSED_OUT),
];

/// The agent's screen as of the latest frame; blank before the first.
#[derive(Debug, Default)]
pub struct Screen {
    header: Option<Header>,
    rows: Vec<StyledRow>,
}

/// What a frame has changed, besides the cursor and the modes.
#[derive(Debug, PartialEq, Eq)]
pub enum Damage {
    Rows(Vec<u16>),
    /// The screen's size, or its scroll position.
    Everything,
}

/// Cells on one row that the agent has made a link.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    pub area: Rect,
    address: String,
}

impl Link {
    pub const END: &str = "\x1b]8;;\x1b\\";

    /// The sequence after which text is part of this link. The id joins the rows of a link that has wrapped.
    pub fn start(&self) -> String {
        let address = self.address.replace(is_unsafe, "");
        format!("\x1b]8;id={};{address}\x1b\\", short_hash([address.as_str()]))
    }
}

impl Screen {
    pub fn apply(&mut self, frame: Frame) -> Damage {
        let Frame { header, rows } = frame;
        let stays_live = |old: Header| old.size == header.size && old.scrolled == 0 && header.scrolled == 0;
        let is_partial = self.header.replace(header).is_some_and(stays_live);
        let indexes = rows.iter().map(|(index, _)| *index);
        let damage = if is_partial { Damage::Rows(indexes.collect()) } else { Damage::Everything };
        self.rows.resize(header.size.rows.into(), StyledRow::new());
        for (index, row) in rows {
            if let Some(slot) = self.rows.get_mut(usize::from(index)) {
                *slot = row;
            }
        }
        damage
    }

    /// One row, drawn into a buffer for the one-line area `line`.
    pub fn row(&self, index: u16, line: Rect) -> Buffer {
        let mut buffer = Buffer::empty(line);
        if let Some(row) = self.rows.get(usize::from(index)) {
            draw_row(row, line, &mut buffer);
        }
        buffer
    }

    /// Where the cursor is when the screen is drawn in `area`, and whether it is visible.
    pub fn cursor_within(&self, area: Rect) -> Option<(Position, bool)> {
        let Cursor { column, row, is_visible, .. } = self.header?.cursor?;
        (column < area.width && row < area.height)
            .then(|| (Position::new(area.x + column, area.y + row), is_visible))
    }

    /// The links, when the screen is drawn in `area`.
    pub fn links_within(&self, area: Rect) -> Vec<Link> {
        let mut links = Vec::new();
        for (row, line) in
            self.rows.iter().zip(area.rows()).filter(|(row, _)| row.iter().any(|it| it.2.is_some()))
        {
            let mut x = line.x;
            for StyledText(text, _, address) in row {
                let width =
                    cells(text).map(|(_, width)| width).fold(0, u16::saturating_add).min(line.right() - x);
                let area = Rect { x, width, ..line };
                links.extend(address.clone().map(|address| Link { area, address }));
                x += width;
            }
        }
        links
    }

    pub fn modes(&self) -> Modes {
        self.header.map(|header| header.modes).unwrap_or_default()
    }

    /// The cursor's column and row within the screen; `None` when it is hidden or scrolled away.
    #[cfg(test)]
    pub fn cursor(&self) -> Option<(u16, u16)> {
        let Cursor { column, row, is_visible, .. } = self.header?.cursor?;
        is_visible.then_some((column, row))
    }

    pub fn cursor_style(&self) -> SetCursorStyle {
        let Some(cursor) = self.header.and_then(|header| header.cursor) else {
            return SetCursorStyle::DefaultUserShape;
        };
        match (cursor.shape, cursor.blinking) {
            (None, _) => SetCursorStyle::DefaultUserShape,
            (Some(CursorShape::Block), true) => SetCursorStyle::BlinkingBlock,
            (Some(CursorShape::Block), false) => SetCursorStyle::SteadyBlock,
            (Some(CursorShape::Underline), true) => SetCursorStyle::BlinkingUnderScore,
            (Some(CursorShape::Underline), false) => SetCursorStyle::SteadyUnderScore,
            (Some(CursorShape::Bar), true) => SetCursorStyle::BlinkingBar,
            (Some(CursorShape::Bar), false) => SetCursorStyle::SteadyBar,
        }
    }

    /// How many lines the view is scrolled back; 0 on the live screen.
    pub fn scrolled(&self) -> usize {
        self.header.map_or(0, |header| header.scrolled)
    }

    /// How many lines the view can be scrolled back.
    pub fn history(&self) -> usize {
        self.header.map_or(0, |header| header.history)
    }
}

impl Widget for &Screen {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let area = area.intersection(buffer.area);
        for position in area.positions() {
            buffer[position].reset();
        }
        for (row, line) in self.rows.iter().zip(area.rows()) {
            draw_row(row, line, buffer);
        }
    }
}

fn draw_row(row: &StyledRow, line: Rect, buffer: &mut Buffer) {
    let mut x = line.x;
    for StyledText(text, pen, _) in row {
        let style = style(*pen);
        for (symbol, width) in cells(text) {
            let room = line.right() - x;
            // The style also covers the second half of a wide character, or the first where it is cut off.
            buffer.set_style(Rect::new(x, line.y, width.min(room), 1), style);
            if width > room {
                return;
            }
            let cell = buffer[(x, line.y)].set_symbol(symbol);
            // ratatui takes a half-width sound mark (ﾞ) for two columns, and would not draw the next cell.
            if let Some(width) = NonZero::new(width).filter(|width| width.get() != symbol.cell_width()) {
                cell.set_diff_option(CellDiffOption::ForcedWidth(width));
            }
            x += width;
        }
    }
}

/// Splits text as the emulator's grid does, into characters with their marks and widths. Splitting it into
/// graphemes would join some neighbouring cells, and shift the rest of the row.
fn cells(text: &str) -> impl Iterator<Item = (&str, u16)> {
    text.char_indices().filter_map(|(start, base)| {
        let width = match base.width()? {
            1 => 1,
            2 => 2,
            _ => return None,
        };
        let rest = text[start + base.len_utf8()..].trim_start_matches(|mark: char| mark.width() == Some(0));
        Some((&text[start..text.len() - rest.len()], width))
    })
}

fn style(pen: Pen) -> Style {
    let modifiers = MODIFIERS.iter().filter(|(bit, _)| pen.attributes & bit != 0);
    Style::new()
        .fg(colour(pen.foreground))
        .bg(colour(pen.background))
        .underline_color(colour(pen.underline))
        .add_modifier(modifiers.map(|&(_, modifier)| modifier).collect())
}

fn colour(colour: Option<Colour>) -> Color {
    match colour {
        None => Color::Reset,
        Some(Colour::Indexed(index)) => Color::Indexed(index),
        Some(Colour::Rgb([red, green, blue])) => Color::Rgb(red, green, blue),
    }
}
