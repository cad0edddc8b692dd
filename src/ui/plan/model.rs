//! What a plan's dashboard is showing, and what each key does to it. There is no I/O here.

use crossterm::event::{KeyCode, KeyEvent};

use super::activity::Activity;
use crate::journal::RunDir;
use crate::plan::PlanRequest;
use crate::plan::report::TaskRow;
use crate::ui::keys::{is_back, is_control, plain_character, scroll_distance};
use crate::ui::list::RunDetails;

pub enum PlanAction {
    /// The run with this id.
    Open(String),
    Review(RunDir),
    Send(PlanRequest),
    Suspend,
    Leave,
}

#[derive(Default)]
pub struct PlanView {
    /// A row's index. The tasks keep their order for as long as one scheduler runs.
    pub selected: usize,
    /// The first row on the screen, and how many fit. Drawing keeps them up to date.
    pub scroll: usize,
    pub page: u16,
    /// Shown in place of the graph.
    pub details: Option<RunDetails>,
    /// Shown until the next key.
    pub notice: Option<String>,
    /// A request that is sent once the person confirms it, or has typed its note.
    pub pending: Option<PlanRequest>,
    /// Of the selected task, if it has had a run.
    pub activity: Option<Activity>,
    waiting: Vec<String>,
}

impl PlanView {
    /// Returns the text of a notification, if another task now needs a person.
    pub fn follow(&mut self, rows: &[TaskRow]) -> Option<String> {
        self.selected = self.selected.min(rows.len().saturating_sub(1));
        let waiting = rows.iter().filter(|row| row.needs_a_person());
        let before =
            std::mem::replace(&mut self.waiting, waiting.clone().map(|row| row.outline.id.clone()).collect());
        let mut new = waiting.filter(|row| !before.contains(&row.outline.id));
        new.next().map(|row| tr!("task %{id} needs you. %{doing}", id = row.outline.id, doing = row.doing))
    }

    pub fn press(&mut self, key: &KeyEvent, rows: &[TaskRow]) -> Option<PlanAction> {
        self.notice = None;
        if is_control(key, 'c') {
            return Some(PlanAction::Leave);
        }
        if is_control(key, 'z') {
            return Some(PlanAction::Suspend);
        }
        if self.pending.is_some() {
            return self.complete(key);
        }
        let typed = plain_character(key);
        let distance = scroll_distance(key, self.page).unwrap_or(0) as isize;
        let is_back = is_back(key);
        if let Some(details) = &mut self.details {
            details.scroll = details.scroll.saturating_add_signed(distance);
            if is_back || key.code == KeyCode::Enter {
                self.details = None;
            }
            return None;
        }
        let row = rows.get(self.selected)?;
        let task = row.outline.id.clone();
        match (key.code, typed) {
            _ if is_back => return Some(PlanAction::Leave),
            (KeyCode::Enter, _) => match row.progress.runs.last() {
                Some((run, _)) => return Some(PlanAction::Open(run.clone())),
                None => self.notice = Some(tr!("Task %{task} has had no run yet.", task)),
            },
            (KeyCode::Tab, _) => {
                let mut around = (self.selected + 1..rows.len()).chain(0..=self.selected);
                match around.find(|index| rows[*index].needs_a_person()) {
                    Some(next) => self.selected = next,
                    None => self.notice = Some(tr!("No task needs you.").to_owned()),
                }
            }
            (_, Some('d')) => {
                return self.activity.as_ref().map(|activity| PlanAction::Review(activity.run().clone()));
            }
            (_, Some('x')) => self.pending = Some(PlanRequest::Stop),
            (_, Some('a')) if row.problem().is_some() => self.pending = Some(PlanRequest::Accept { task }),
            (_, Some('r')) if row.problem().is_some() => {
                self.pending = Some(PlanRequest::Retry { task, note: String::new() });
            }
            _ => self.selected = self.selected.saturating_add_signed(distance).min(rows.len() - 1),
        }
        None
    }

    fn complete(&mut self, key: &KeyEvent) -> Option<PlanAction> {
        let is_confirmed = match (&mut self.pending, key.code, plain_character(key)) {
            (Some(PlanRequest::Retry { .. }), KeyCode::Enter | KeyCode::Esc, _) => key.code == KeyCode::Enter,
            (Some(PlanRequest::Retry { note, .. }), code, typed) => {
                note.extend(typed);
                if code == KeyCode::Backspace {
                    note.pop();
                }
                return None;
            }
            (.., typed) => typed == Some('y'),
        };
        let request = self.pending.take()?;
        is_confirmed.then_some(PlanAction::Send(request))
    }
}
