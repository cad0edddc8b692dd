//! What a plan's dashboard is showing, and what each key does to it. It has no I/O.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::plan::Request;
use crate::plan::report::TaskRow;
use crate::ui::keys::{plain_character, scroll_distance};
use crate::ui::list::Account;

pub enum Wish {
    /// The run with this id.
    Open(String),
    Request(Request),
    Suspend,
    Leave,
}

#[derive(Default)]
pub struct Board {
    /// The tasks keep their places for as long as one scheduler lives.
    pub selected: usize,
    /// The first row on the screen, and how many fit. Drawing keeps them up to date.
    pub scroll: usize,
    pub page: u16,
    /// Shown in place of the graph.
    pub account: Option<Account>,
    /// Shown until the next key.
    pub notice: Option<String>,
    /// It is sent once the person confirms it, or has typed its note.
    pub pending: Option<Request>,
    waiting: Vec<String>,
}

impl Board {
    /// Returns the news, if another task has come to need a person.
    pub fn follow(&mut self, rows: &[TaskRow]) -> Option<String> {
        self.selected = self.selected.min(rows.len().saturating_sub(1));
        let waiting = rows.iter().filter(|row| row.needs_a_person());
        let before =
            std::mem::replace(&mut self.waiting, waiting.clone().map(|row| row.outline.id.clone()).collect());
        let mut new = waiting.filter(|row| !before.contains(&row.outline.id));
        new.next().map(|row| format!("task {} needs you. {}", row.outline.id, row.doing))
    }

    pub fn press(&mut self, key: &KeyEvent, rows: &[TaskRow]) -> Option<Wish> {
        self.notice = None;
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Char('c'), true) => return Some(Wish::Leave),
            (KeyCode::Char('z'), true) => return Some(Wish::Suspend),
            _ if self.pending.is_some() => return self.complete(key),
            _ => {}
        }
        let (typed, distance) = (plain_character(key), scroll_distance(key, self.page).unwrap_or(0) as isize);
        let is_back = key.code == KeyCode::Esc || typed == Some('q');
        if let Some(account) = &mut self.account {
            account.scroll = account.scroll.saturating_add_signed(distance);
            self.account.take_if(|_| is_back || key.code == KeyCode::Enter);
            return None;
        }
        let row = rows.get(self.selected)?;
        let task = row.outline.id.clone();
        match (key.code, typed) {
            _ if is_back => return Some(Wish::Leave),
            (KeyCode::Enter, _) => match row.progress.runs.last() {
                Some((run, _)) => return Some(Wish::Open(run.clone())),
                None => self.notice = Some(format!("Task {task} has had no run yet.")),
            },
            (KeyCode::Tab, _) => match (self.selected + 1..rows.len())
                .chain(0..=self.selected)
                .find(|at| rows[*at].needs_a_person())
            {
                Some(next) => self.selected = next,
                None => self.notice = Some("No task needs you.".to_owned()),
            },
            (_, Some('x')) => self.pending = Some(Request::Stop),
            (_, Some('a')) if row.trouble().is_some() => self.pending = Some(Request::Accept { task }),
            (_, Some('r')) if row.trouble().is_some() => {
                self.pending = Some(Request::Retry { task, note: String::new() });
            }
            _ => self.selected = self.selected.saturating_add_signed(distance).min(rows.len() - 1),
        }
        None
    }

    fn complete(&mut self, key: &KeyEvent) -> Option<Wish> {
        let is_confirmed = match (&mut self.pending, key.code, plain_character(key)) {
            (Some(Request::Retry { .. }), KeyCode::Enter | KeyCode::Esc, _) => key.code == KeyCode::Enter,
            (Some(Request::Retry { note, .. }), code, typed) => {
                note.extend(typed);
                (code == KeyCode::Backspace).then(|| note.pop());
                return None;
            }
            (.., typed) => typed == Some('y'),
        };
        self.pending.take().filter(|_| is_confirmed).map(Wish::Request)
    }
}
