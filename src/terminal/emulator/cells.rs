//! Reads the grid, as styled rows for frames or as plain text.
//!
//! In a styled row, each cell's text measures exactly the columns that it fills in the grid. Otherwise the
//! rest of the row would be drawn out of place.

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::cell::{Cell, Flags, Hyperlink};
use alacritty_terminal::vte::ansi::{Color, NamedColor};
use ratatui::buffer::CellWidth;
use unicode_width::UnicodeWidthChar;

use crate::terminal::frame::{Colour, Pen, StyledRow, StyledText};

/// More combining marks than any script puts on one character.
const MAX_MARKS: usize = 16;

/// Terminals ignore longer addresses too.
const MAX_LINK_BYTES: usize = 2083;

const ATTRIBUTES: [(Flags, u8); 7] = [
    (Flags::BOLD, Pen::BOLD),
    (Flags::DIM, Pen::DIM),
    (Flags::ITALIC, Pen::ITALIC),
    (Flags::ALL_UNDERLINES, Pen::UNDERLINED),
    (Flags::INVERSE, Pen::REVERSED),
    (Flags::HIDDEN, Pen::HIDDEN),
    (Flags::STRIKEOUT, Pen::CROSSED_OUT),
];

/// A screenful, starting `scrolled` lines above the live screen.
pub(super) fn rows(grid: &Grid<Cell>, scrolled: usize) -> Vec<StyledRow> {
    (0..grid.screen_lines()).map(|index| row_at(grid, index, scrolled)).collect()
}

pub(super) fn row_at(grid: &Grid<Cell>, index: usize, scrolled: usize) -> StyledRow {
    row(&grid[Line::from(index) - scrolled][..])
}

/// Limits the combining marks near the cursor. Otherwise the grid would store any number of them.
pub(super) fn drop_excess_marks(grid: &mut Grid<Cell>) {
    let Point { line, column } = grid.cursor.point;
    for cell in &mut grid[line][Column(column.saturating_sub(2))..column + 1] {
        if cell.zerowidth().is_some_and(|marks| marks.len() > MAX_MARKS) {
            let (kept, underline): (Vec<char>, _) = (marks(cell).collect(), cell.underline_color());
            cell.extra = None;
            cell.set_underline_color(underline);
            for mark in kept {
                cell.push_zerowidth(mark);
            }
        }
    }
}

/// The last `max_lines` lines, not counting the blank ones at the end.
pub(super) fn text(grid: &Grid<Cell>, max_lines: usize) -> String {
    let upwards = (grid.topmost_line().0..=grid.bottommost_line().0).rev();
    let mut rows = upwards.map(|line| &grid[Line(line)][..]).peekable();
    let mut lines = Vec::new();
    while lines.len() < max_lines
        && let Some(last) = rows.next()
    {
        let mut parts = vec![last];
        parts.extend(std::iter::from_fn(|| rows.next_if(|row| wraps(row))));
        let line = plain(parts.into_iter().rev().flatten());
        if !line.is_empty() || !lines.is_empty() {
            lines.push(line);
        }
    }
    lines.reverse();
    lines.join("\n")
}

fn wraps(cells: &[Cell]) -> bool {
    cells.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE))
}

fn plain<'a>(cells: impl Iterator<Item = &'a Cell>) -> String {
    let spacers = Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER;
    let mut text = String::new();
    for cell in cells.filter(|cell| !cell.flags.intersects(spacers)) {
        // The grid keeps a tab in the first of the cells that it skipped.
        text.push(if cell.c.is_control() { ' ' } else { cell.c });
        text.extend(marks(cell));
    }
    text.trim_end_matches(' ').to_owned()
}

fn row(cells: &[Cell]) -> StyledRow {
    let mut runs = StyledRow::new();
    let mut cells = cells.iter().peekable();
    while let Some(cell) = cells.next() {
        let pen = pen(cell);
        let link = cell.hyperlink();
        let link = link.as_ref().map(Hyperlink::uri).filter(|address| address.len() <= MAX_LINK_BYTES);
        if runs
            .last()
            .is_none_or(|StyledText(_, last_pen, last_link)| (*last_pen, last_link.as_deref()) != (pen, link))
        {
            runs.push(StyledText(String::new(), pen, link.map(str::to_owned)));
        }
        let StyledText(text, ..) = runs.last_mut().expect("a run was just ensured");
        match cell.c.width() {
            Some(1) => push_symbol(text, cell, 1),
            Some(2) if cells.next_if(|next| next.flags.contains(Flags::WIDE_CHAR_SPACER)).is_some() => {
                push_symbol(text, cell, 2);
            }
            // A tab, or a wide character whose other half was erased.
            _ => text.push(' '),
        }
    }
    if let Some(StyledText(text, pen, None)) = runs.last_mut()
        && *pen == Pen::default()
    {
        text.truncate(text.trim_end_matches(' ').len());
    }
    runs.pop_if(|StyledText(text, ..)| text.is_empty());
    runs
}

/// Appends the cell's character with its marks, except those that would change its width, as the emoji
/// selector does in "⚠️". Terminals disagree about such marks, and the grid has given them no room.
fn push_symbol(text: &mut String, cell: &Cell, width: u16) {
    let start = text.len();
    text.push(cell.c);
    for mark in marks(cell) {
        text.push(mark);
        if text[start..].cell_width() != width {
            text.pop();
        }
    }
}

fn marks(cell: &Cell) -> impl Iterator<Item = char> {
    cell.zerowidth().unwrap_or_default().iter().copied().take(MAX_MARKS)
}

fn pen(cell: &Cell) -> Pen {
    let attributes = ATTRIBUTES.iter().filter(|(flags, _)| cell.flags.intersects(*flags));
    Pen {
        foreground: colour(cell.fg),
        background: colour(cell.bg),
        underline: cell.underline_color().and_then(colour),
        attributes: attributes.map(|(_, bit)| bit).sum(),
    }
}

fn colour(colour: Color) -> Option<Colour> {
    match colour {
        Color::Named(name) => (name <= NamedColor::BrightWhite).then_some(Colour::Indexed(name as u8)),
        Color::Indexed(index) => Some(Colour::Indexed(index)),
        Color::Spec(rgb) => Some(Colour::Rgb([rgb.r, rgb.g, rgb.b])),
    }
}
