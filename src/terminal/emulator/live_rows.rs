//! The live screen as styled rows. Only the rows that have changed are read again.

use alacritty_terminal::term::{Term, TermDamage};

use super::cells;
use crate::terminal::frame::StyledRow;

#[derive(Default)]
pub(super) struct LiveRows(Vec<StyledRow>);

impl LiveRows {
    pub fn of<Listener>(&mut self, term: &mut Term<Listener>) -> &[StyledRow] {
        let touched: Option<Vec<usize>> = match term.damage() {
            TermDamage::Full => None,
            TermDamage::Partial(lines) => Some(lines.map(|damage| damage.line).collect()),
        };
        term.reset_damage();
        match touched {
            None => self.0 = cells::rows(term.grid(), 0),
            Some(lines) => {
                for line in lines {
                    self.0[line] = cells::row_at(term.grid(), line, 0);
                }
            }
        }
        debug_assert_eq!(self.0, cells::rows(term.grid(), 0), "a change went unreported");
        &self.0
    }
}
