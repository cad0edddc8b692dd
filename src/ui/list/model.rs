//! What the list is showing, and what each key does to it.
//!
//! A key must reach the run that the person meant. So the selection is a run's id and not a position, rows
//! are not reordered while the selection moves, and keys that were meant for an agent are ignored.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};

use super::details::RunDetails;
use crate::report::Row;
use crate::ui::editor::Editor;
use crate::ui::keys::{is_back, is_control, plain_character, scroll_distance};
use crate::ui::typing_guard::TypingGuard;

/// How long the rows keep their order after the selection has moved.
const STEADY_TIME: Duration = Duration::from_secs(1);

/// An action that the list asks its caller to perform.
#[derive(Debug, PartialEq)]
pub enum ListAction {
    Open(String),
    Review(String),
    Stop(String),
    Resume(String),
    Suspend,
    Quit,
}

#[derive(Default)]
pub struct List {
    /// The rows that match the filter.
    pub rows: Vec<Row>,
    /// Every row, in the same order.
    pub all_rows: Vec<Row>,
    pub filter: String,
    /// Set while the filter is being typed.
    pub filter_editor: Option<Editor>,
    /// The run that is stopped if the next key is `y`.
    pub stopping: Option<String>,
    /// A run's id. If that run has been removed, nothing is selected.
    selected: Option<String>,
    /// The first row on the screen, and how many fit. Drawing keeps them up to date.
    pub scroll: usize,
    pub page: u16,
    /// Shown in place of the rows.
    pub details: Option<RunDetails>,
    /// Shown until the next key.
    pub notice: Option<String>,
    /// How many runs have no row because they are not read yet, and because they cannot be read.
    pub unread: usize,
    pub unreadable: usize,
    steady_until: Option<Instant>,
    /// On after a run has ended, since the person may still be typing to its agent.
    pub typing_guard: TypingGuard,
}

impl List {
    /// Replaces the rows, given newest first. Returns whether another run now needs a person.
    pub fn update(&mut self, mut rows: Vec<Row>, now: Instant) -> bool {
        rows.sort_by_key(|row| row.standing.rank());
        if self.steady_until.is_some_and(|until| now < until) {
            let places: HashMap<&String, usize> = self.all_rows.iter().map(|row| &row.id).zip(0..).collect();
            rows.sort_by_key(|row| places.get(&row.id).copied().unwrap_or(usize::MAX));
        }
        let has_new_request = self.selected.is_some() && !waiting(&rows).is_subset(&waiting(&self.all_rows));
        self.all_rows = rows;
        self.apply_filter();
        self.selected = self.selected.take().or_else(|| Some(self.rows.first()?.id.clone()));
        has_new_request
    }

    fn apply_filter(&mut self) {
        self.rows = self
            .all_rows
            .iter()
            .filter(|row| self.filter.is_empty() || row.matches(&self.filter))
            .cloned()
            .collect();
    }

    fn set_filter(&mut self, filter: String) {
        self.filter = filter;
        self.apply_filter();
        if let (None, Some(first)) = (self.position(), self.rows.first()) {
            self.selected = Some(first.id.clone());
        }
    }

    fn edit_filter(&mut self, mut editor: Editor, key: &KeyEvent) {
        match key.code {
            KeyCode::Enter | KeyCode::Down | KeyCode::Up => {}
            KeyCode::Esc => self.set_filter(String::new()),
            _ => {
                editor.press(key);
                self.set_filter(editor.text());
                self.filter_editor = Some(editor);
            }
        }
    }

    /// Handles a letter that acts on the selected run.
    fn act(&mut self, letter: char) -> Option<ListAction> {
        let row = self.selected()?;
        let id = row.id.clone();
        match (letter, row.standing.is_live()) {
            ('d', _) => return Some(ListAction::Review(id)),
            ('r', false) => return Some(ListAction::Resume(id)),
            ('r', true) => self.notice = Some(tr!("Run %{id} is still running. Enter opens it.", id)),
            (_, true) => self.stopping = Some(id),
            (_, false) => self.notice = Some(tr!("Run %{id} has ended already.", id)),
        }
        None
    }

    pub fn position(&self) -> Option<usize> {
        self.rows.iter().position(|row| Some(&row.id) == self.selected.as_ref())
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.position()?)
    }

    pub fn press(&mut self, key: &KeyEvent, now: Instant) -> Option<ListAction> {
        if self.typing_guard.ignores_key(now) {
            return None;
        }
        self.notice = None;
        if let Some(id) = self.stopping.take() {
            return (plain_character(key) == Some('y')).then_some(ListAction::Stop(id));
        }
        if !is_control(key, 'c')
            && let Some(editor) = self.filter_editor.take()
        {
            self.edit_filter(editor, key);
            return None;
        }
        if let Some(letter @ ('d' | 'r' | 'x')) = plain_character(key) {
            return self.act(letter);
        }
        let is_back = is_back(key);
        let distance = scroll_distance(key, self.page).unwrap_or(0) as isize;
        match (key.code, &mut self.details) {
            _ if is_control(key, 'c') => return Some(ListAction::Quit),
            _ if is_control(key, 'z') => return Some(ListAction::Suspend),
            (code, Some(_)) if is_back || code == KeyCode::Enter => self.details = None,
            (_, Some(details)) => details.scroll = details.scroll.saturating_add_signed(distance),
            (KeyCode::Esc, None) if !self.filter.is_empty() => self.set_filter(String::new()),
            (KeyCode::Char('/'), None) => self.filter_editor = Some(Editor::new(&self.filter)),
            (_, None) if is_back => return Some(ListAction::Quit),
            (KeyCode::Enter, None) => return self.selected().map(|row| ListAction::Open(row.id.clone())),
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
            None => self.notice = Some(tr!("No run needs you.").to_owned()),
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
