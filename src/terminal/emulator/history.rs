//! Bounds the scrollback, and numbers its lines so that a view can stay on one.
//!
//! A full grid drops its oldest line without reporting that. So the grid gets spare room, and lines are
//! dropped here, where they can be counted.

use std::ops::Range;

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::term::cell::Cell;

/// Every line takes memory for its full width, so a wide terminal keeps fewer lines.
const MEMORY_BYTES: usize = 14_000_000;
const MIN_LINES: usize = 500;
const MAX_LINES: usize = 5000;

/// How many lines the grid allocates ahead of need, and how many may arrive between two trims.
const SPARE_LINES: usize = 1000;

#[derive(Default)]
pub(super) struct History {
    dropped: usize,
}

impl History {
    /// Drops the lines beyond the limit. The grid must be the primary screen's.
    pub fn trim(&mut self, grid: &mut Grid<Cell>) {
        let affordable = MEMORY_BYTES / (size_of::<Cell>() * grid.columns());
        let limit = affordable.saturating_sub(SPARE_LINES).clamp(MIN_LINES, MAX_LINES);
        self.dropped += grid.history_size().saturating_sub(limit);
        grid.update_history(limit);
        grid.update_history(limit + SPARE_LINES);
    }

    /// The numbers of the lines above the screen. A line keeps its number as older ones are dropped.
    pub fn lines(&self, grid: &Grid<Cell>) -> Range<usize> {
        self.dropped..self.dropped + grid.history_size()
    }
}
