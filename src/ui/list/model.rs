//! What the list is showing, and what each key does to it.
//!
//! A key must reach the run that the person meant. So the selection is a run and never a position, rows
//! keep their places under a moving selection, and keys that were meant for an agent are ignored.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::account::Account;
use crate::report::Row;
use crate::ui::keys::{plain_character, scroll_distance};
use crate::ui::typing_guard::TypingGuard;

/// How long rows keep their places after the selection has moved.
const STEADY_TIME: Duration = Duration::from_secs(1);

/// Something that the list wants done.
#[derive(Debug, PartialEq)]
pub enum Wish {
    Open(String),
    Suspend,
    Quit,
}

#[derive(Default)]
pub struct List {
    pub rows: Vec<Row>,
    /// It may name a run that has since been removed, and then nothing is selected.
    selected: Option<String>,
    /// The first row on the screen, and how many fit. Drawing keeps them up to date.
    pub scroll: usize,
    pub page: u16,
    /// Shown in place of the rows.
    pub account: Option<Account>,
    /// Shown until the next key.
    pub notice: Option<String>,
    /// Runs with no row: not yet, and not at all.
    pub unread: usize,
    pub unreadable: usize,
    steady_until: Option<Instant>,
    /// On after a run has ended, since the person may still be typing to its agent.
    pub typing_guard: TypingGuard,
}

impl List {
    /// Takes the rows, newest first. Returns whether another run has come to need a person.
    pub fn update(&mut self, mut rows: Vec<Row>, now: Instant) -> bool {
        rows.sort_by_key(|row| row.standing.rank());
        if self.steady_until.is_some_and(|until| now < until) {
            let places: HashMap<&String, usize> = self.rows.iter().map(|row| &row.id).zip(0..).collect();
            rows.sort_by_key(|row| places.get(&row.id).copied().unwrap_or(usize::MAX));
        }
        let has_news = self.selected.is_some() && !waiting(&rows).is_subset(&waiting(&self.rows));
        self.rows = rows;
        self.selected = self.selected.take().or_else(|| Some(self.rows.first()?.id.clone()));
        has_news
    }

    pub fn position(&self) -> Option<usize> {
        self.rows.iter().position(|row| Some(&row.id) == self.selected.as_ref())
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.position()?)
    }

    pub fn press(&mut self, key: &KeyEvent, now: Instant) -> Option<Wish> {
        if self.typing_guard.ignores_key(now) {
            return None;
        }
        self.notice = None;
        let is_back = key.code == KeyCode::Esc || plain_character(key) == Some('q');
        let distance = scroll_distance(key, self.page).unwrap_or(0) as isize;
        match (key.code, &mut self.account) {
            (KeyCode::Char('c'), _) if key.modifiers == KeyModifiers::CONTROL => return Some(Wish::Quit),
            (KeyCode::Char('z'), _) if key.modifiers == KeyModifiers::CONTROL => return Some(Wish::Suspend),
            (code, Some(_)) if is_back || code == KeyCode::Enter => self.account = None,
            (_, Some(account)) => account.scroll = account.scroll.saturating_add_signed(distance),
            (_, None) if is_back => return Some(Wish::Quit),
            (KeyCode::Enter, None) => return self.selected().map(|row| Wish::Open(row.id.clone())),
            (KeyCode::Tab, None) => self.select_next_waiting(now),
            (_, None) if distance != 0 => {
                let moved = self.position().map(|position| position.saturating_add_signed(distance));
                self.select(moved.unwrap_or(self.scroll), now);
            }
            (_, None) => {}
        }
        None
    }

    fn select_next_waiting(&mut self, now: Instant) {
        let next = self.position().map_or(0, |position| position + 1);
        let mut around = (next..self.rows.len()).chain(0..next);
        match around.find(|position| self.rows[*position].standing.needs_a_person()) {
            Some(position) => self.select(position, now),
            None => self.notice = Some("No run needs you.".to_owned()),
        }
    }

    fn select(&mut self, position: usize, now: Instant) {
        self.selected = self.rows.get(position).or(self.rows.last()).map(|row| row.id.clone());
        self.steady_until = Some(now + STEADY_TIME);
    }
}

fn waiting(rows: &[Row]) -> HashSet<&String> {
    rows.iter().filter(|row| row.standing.needs_a_person()).map(|row| &row.id).collect()
}
