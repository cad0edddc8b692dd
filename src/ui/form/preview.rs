//! The form's page for a rollback: where it goes back to, and which files it would restore.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::{Line, Span};

use crate::facts::Rollback;
use crate::journal::RunDir;
use crate::recovery::{Doubt, Extent, Proposal, RestorePoints, Target, propose};
use crate::state::State;
use crate::text::plural;
use crate::ui::panels::Scene;
use crate::ui::typeset::{fit, hanging};

const MIN_FILE_ROWS: usize = 6;

#[derive(Default)]
pub struct Preview {
    /// One proposal for each point that the files can go back to. The first is shown.
    proposals: Vec<Proposal>,
    chosen: usize,
}

impl Preview {
    /// The first target is the step before the agent's first try at the current failure.
    pub fn new(dir: &RunDir, points: &RestorePoints, state: &State) -> Self {
        let first_try = state.ledger.current().and_then(|failure| failure.counted_steps().first().copied());
        let before_tries = first_try.map(Target::Step);
        let targets = before_tries.into_iter().chain([Target::Green, Target::Start]);
        let mut proposals: Vec<Proposal> =
            targets.filter_map(|target| propose(dir, points, target, state).ok()).collect();
        proposals.sort_by_key(|proposal| proposal.files.is_empty());
        Self { proposals, chosen: 0 }
    }

    pub fn press(&mut self, key: &KeyEvent) {
        let Some(proposal) = self.proposals.first_mut() else { return };
        match key.code {
            KeyCode::Up | KeyCode::Char('k') => self.chosen = self.chosen.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => {
                self.chosen = (self.chosen + 1).min(proposal.files.len().saturating_sub(1));
            }
            KeyCode::Char(' ') => {
                if let Some(file) = proposal.files.get_mut(self.chosen) {
                    file.toggle();
                }
            }
            KeyCode::Char('a') => proposal.choose_doubtful(left_doubtful(proposal) > 0),
            KeyCode::Right | KeyCode::Left => {
                self.proposals.rotate_left(1);
                self.chosen = 0;
            }
            _ => {}
        }
    }

    /// `None` while there is nothing to restore.
    pub fn rollback(&self) -> Option<Rollback> {
        self.proposals.first().map(Proposal::rollback).filter(|rollback| !rollback.restorations.is_empty())
    }

    pub fn lines(&self, scene: &Scene, width: usize, height: usize) -> Vec<Line<'static>> {
        let (theme, Some(proposal)) = (scene.theme, self.proposals.first()) else {
            return vec![Line::raw("Looking at the files…")];
        };
        let count = plural(proposal.rollback().files().count() as u64, "file");
        let heading = format!(
            "to {}: restores {count}, ends any command that still runs, and replans. It can be undone.",
            proposal.target
        );
        let mut lines = hanging(Span::styled("Roll back ", theme.accent), &heading, theme.text, width, 2);
        let doubtful = proposal.has_doubtful_files().then(|| match left_doubtful(proposal) {
            0 => "The files that may be yours are restored too. Press a to leave them.".to_owned(),
            left => format!(
                "Left alone, as they may be yours: {}. Press a to restore them too.",
                plural(left as u64, "file")
            ),
        });
        // The files get their rows first, since the person decides on the files. Notes get what is left.
        let note_rows = height.saturating_sub(lines.len() + proposal.files.len().min(MIN_FILE_ROWS));
        let notes = doubtful.iter().chain(&proposal.notes);
        lines.extend(
            notes.flat_map(|note| hanging(Span::raw(""), note, theme.warn, width, 3)).take(note_rows),
        );

        let room = height.saturating_sub(lines.len()).max(1);
        let room = if proposal.files.len() > room { (room - 1).max(1) } else { room };
        let first = (self.chosen + 1).saturating_sub(room);
        lines.extend(proposal.files.iter().enumerate().skip(first).take(room).map(|(index, file)| {
            let mark = if index == self.chosen { '>' } else { ' ' };
            let row = fit(&format!("{mark} {:11}{}  {}", file.verb(), file.path, file.remark()), width);
            match file.doubt {
                _ if index == self.chosen => Line::styled(row, theme.selected),
                Doubt::None | Doubt::Shared(_) => Line::styled(row, theme.text),
                _ => Line::styled(row, theme.warn),
            }
        }));
        let below = proposal.files.len().saturating_sub(first + room);
        if below > 0 {
            lines.push(Line::styled(format!("  ↓ {below} more"), theme.text));
        }
        lines.truncate(height);
        lines
    }
}

/// How many doubtful files are not being restored.
fn left_doubtful(proposal: &Proposal) -> usize {
    proposal.files.iter().filter(|file| file.doubt == Doubt::Author && file.extent < Extent::Doubtful).count()
}
