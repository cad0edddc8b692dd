//! One viewer's scroll position, and the rows that it has been sent.
//!
//! A frame is the difference from those rows, not from the previous output. So a slow viewer can get
//! fewer frames and still end up with the right screen.

use std::mem;
use std::ops::Range;

use crate::terminal::frame::{Frame, Header, StyledRow};

/// The host's record of one dashboard. The default has seen nothing, and follows the live screen.
#[derive(Debug, Default)]
pub struct View {
    header: Option<Header>,
    rows: Vec<StyledRow>,
    /// The number of the history line shown at the top, while scrolled back.
    top: Option<usize>,
    /// Scrolling that waits for the next frame, when the history's extent is known.
    pending: isize,
}

impl View {
    /// Scrolls up by `lines`, or down if negative, stopping at either end.
    pub fn scroll(&mut self, lines: i32) {
        self.pending = self.pending.saturating_add(lines as isize);
    }

    /// Follows the live screen again.
    pub fn scroll_to_bottom(&mut self) {
        self.top = None;
        self.pending = 0;
    }

    /// Applies the pending scroll within `history`, and returns how far the view is scrolled back.
    pub(super) fn apply_scroll(&mut self, history: Range<usize>) -> usize {
        let scrolled = self.top.map_or(0, |top| history.end.saturating_sub(top)).min(history.len());
        let scrolled = scrolled.saturating_add_signed(mem::take(&mut self.pending)).min(history.len());
        self.top = (scrolled > 0).then(|| history.end - scrolled);
        scrolled
    }

    /// Records what the viewer should now show, and returns the frame that updates it.
    pub(super) fn advance(&mut self, header: Header, rows: &[StyledRow]) -> Option<Frame> {
        let known = self.rows.len();
        self.rows.resize(rows.len(), StyledRow::new());
        let mut changed = Vec::new();
        for (index, (sent, row)) in (0..).zip(self.rows.iter_mut().zip(rows)) {
            if sent != row || usize::from(index) >= known {
                sent.clone_from(row);
                changed.push((index, row.clone()));
            }
        }
        let header_changed = self.header.replace(header) != Some(header);
        (header_changed || !changed.is_empty()).then_some(Frame { header, rows: changed })
    }
}
