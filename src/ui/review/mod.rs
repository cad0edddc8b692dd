//! The review: a run's tasks and steps, their files, and the diff of one file. Any of these can be reverted.
//!
//! The review is a screen of its own, and also a page of the dashboard. A revert is a rollback like any other:
//! it shows a preview first, keeps other people's changes, and can be undone.

mod draw;
mod revert;
mod selection;

use std::time::Duration;

use anyhow::Result;
use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::{Constraint, Layout};
use ratatui::text::Line;

use self::revert::{PendingRevert, Subject};
use self::selection::{Pane, Selection};
use super::Preferences;
use super::full_screen::FullScreen;
use super::keys::{is_back, is_control, plain_character, scroll_distance};
use super::typeset::{fit, key_hints};
use crate::facts::ExitCode;
use crate::journal::RunDir;
use crate::os::Interruption;
use crate::recovery::Outline;

const REFRESH_INTERVAL: Duration = Duration::from_millis(500);

pub struct Review {
    outline: Outline,
    selection: Selection,
    pending: Option<PendingRevert>,
    /// Shown until the next key.
    notice: Option<String>,
}

impl Review {
    pub fn open(dir: &RunDir) -> Result<Self> {
        let outline = Outline::read(dir)?;
        Ok(Self { selection: Selection::new(&outline), outline, pending: None, notice: None })
    }

    /// Follows a live run.
    pub fn refresh(&mut self) {
        match self.outline.refresh() {
            Ok(true) => self.selection.follow(&self.outline),
            Ok(false) => {}
            Err(error) => self.notice = Some(format!("{error:#}")),
        }
    }

    pub fn key_hints(&self) -> Vec<(&'static str, &'static str)> {
        if self.pending.is_some() {
            return vec![("Enter", tr!("confirm")), ("Esc", tr!("cancel")), ("Space", tr!("keep a file"))];
        }
        let (revert, other) = match self.selection.pane {
            Pane::Parts if self.selection.is_on_step() => (tr!("revert step"), ("Enter", tr!("files"))),
            Pane::Parts if self.selection.is_on_task() => (tr!("revert task"), ("Enter", tr!("its steps"))),
            Pane::Parts => (tr!("revert all"), ("Enter", tr!("files"))),
            Pane::Files => (tr!("revert file"), ("Enter", tr!("diff"))),
            Pane::Diff => (tr!("revert hunk"), ("n p", tr!("next, previous hunk"))),
        };
        vec![
            ("r", revert),
            ("u", tr!("undo")),
            ("q", tr!("back")),
            ("←→", tr!("pane")),
            other,
            ("↑↓", tr!("move")),
        ]
    }

    pub fn scroll(&mut self, lines: i32) {
        if self.pending.is_none() {
            self.selection.move_by(lines as isize, &self.outline);
        }
    }

    /// Returns whether the review stays open.
    pub fn press(&mut self, key: &KeyEvent) -> bool {
        self.notice = None;
        if let Some(mut pending) = self.pending.take() {
            if key.code == KeyCode::Enter {
                self.notice = Some(pending.carry_out().unwrap_or_else(|error| format!("{error:#}")));
                self.refresh();
            } else if !is_back(key) {
                pending.preview.press(key);
                self.pending = Some(pending);
            }
            return true;
        }
        match (key.code, plain_character(key)) {
            _ if is_back(key) => return false,
            (KeyCode::Right | KeyCode::Tab, _) | (_, Some('l')) => {
                self.selection.change_pane(1, key.code == KeyCode::Tab);
            }
            (KeyCode::Left | KeyCode::BackTab, _) | (_, Some('h')) => {
                self.selection.change_pane(-1, key.code == KeyCode::BackTab);
            }
            (KeyCode::Enter, _) => self.selection.open(&self.outline),
            (_, Some('n')) => self.selection.move_to_hunk(1),
            (_, Some('p')) => self.selection.move_to_hunk(-1),
            (_, Some('r')) => self.propose(self.selection.subject()),
            (_, Some('u')) => self.propose(Some(Subject::Undo)),
            _ => self.scroll(scroll_distance(key, self.selection.page).unwrap_or(0)),
        }
        true
    }

    fn propose(&mut self, subject: Option<Subject>) {
        let Some(subject) = subject else {
            return self.notice = Some(tr!("No file was changed here.").to_owned());
        };
        match PendingRevert::new(&self.outline.dir, &subject) {
            Ok(pending) => self.pending = Some(pending),
            Err(error) => self.notice = Some(format!("{error:#}")),
        }
    }
}

/// Shows a run's review until the person leaves, and returns our exit code.
pub fn show_alone(dir: &RunDir, preferences: &Preferences) -> Result<ExitCode> {
    let review = Review::open(dir)?;
    let interruption = Interruption::catch()?;
    show(review, &mut FullScreen::enter()?, preferences, &interruption)?;
    Ok(interruption.signal().map_or(ExitCode::SUCCESS, |signal| ExitCode::of_signal(signal.into())))
}

pub(super) fn show(
    mut review: Review,
    screen: &mut FullScreen,
    preferences: &Preferences,
    interruption: &Interruption,
) -> Result<()> {
    let theme = &preferences.theme;
    while interruption.signal().is_none() {
        screen.draw(|frame| {
            let heights = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
            let [header, body, footer] = Layout::vertical(heights).areas(frame.area());
            let title = format!(" {}", tr!("Review of run %{run}", run = review.outline.dir.id));
            let title = format!("{title}  {}", review.outline.points.root().display());
            frame.render_widget(Line::styled(fit(&title, header.width.into()), theme.bar), header);
            review.draw(frame, body, theme);
            let hints = key_hints(&review.key_hints(), theme, footer.width.into());
            frame.render_widget(Line::from(hints).style(theme.bar), footer);
        })?;
        match screen.next_key(REFRESH_INTERVAL)? {
            Some(key) if is_control(&key, 'z') => screen.suspend()?,
            Some(key) if is_control(&key, 'c') || !review.press(&key) => break,
            Some(_) => {}
            None => review.refresh(),
        }
    }
    Ok(())
}
