//! The panels. Each is a list of lines, so the sidebar and the zoomed view share them.

mod budget;
mod files;
mod help;
mod hypothesis;
mod timeline;

use ratatui::text::Line;

pub use self::budget::Gauge;
pub use self::hypothesis::tries;
use super::dashboard::Diff;
use super::typeset::fit;
use crate::config::Theme;
use crate::engine::State;

/// All that drawing reads.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub state: &'a State,
    pub theme: &'a Theme,
    /// Milliseconds that the agent has worked since the journal's last word.
    pub clock_lag: u64,
    pub diff: Option<&'a Diff>,
    pub prefix: char,
    /// The one that a correction would apply to.
    pub hypothesis: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Panel {
    Budget,
    Hypothesis,
    Files,
    Timeline,
    Diff,
    Help,
}

impl Panel {
    pub const NUMBERED: [Self; 4] = [Self::Budget, Self::Hypothesis, Self::Files, Self::Timeline];

    pub fn title(self, scene: &Scene) -> String {
        let (added, removed) = scene.state.task.spent.files.lines();
        match self {
            Self::Budget => format!("1 Budget: {}", fit(&scene.state.budget.name, 24)),
            Self::Hypothesis => "2 Hypothesis ledger".to_owned(),
            Self::Files if added + removed > 0 => format!("3 Files +{added} -{removed}"),
            Self::Files => "3 Files".to_owned(),
            Self::Timeline => "4 Timeline".to_owned(),
            Self::Diff => "Diff: the agent's changes in this task".to_owned(),
            Self::Help => "Help".to_owned(),
        }
    }

    /// Its content. A long list gives only the `max_lines` that matter most.
    pub fn lines(self, scene: &Scene, width: usize, max_lines: usize) -> Vec<Line<'static>> {
        let (lines, when_empty) = match self {
            Self::Budget => (budget::lines(scene, width, max_lines), ""),
            Self::Hypothesis => (hypothesis::lines(scene, width, max_lines), "Nothing has failed."),
            Self::Files => (files::lines(scene, width, max_lines), "No file has changed."),
            Self::Timeline => (timeline::lines(scene, width, max_lines), "No call has been seen."),
            Self::Diff => (files::diff(scene, width), "No file has changed."),
            Self::Help => (help::lines(scene, width), ""),
        };
        if lines.is_empty() { vec![Line::styled(when_empty, scene.theme.dim)] } else { lines }
    }
}
