//! The panels. Each builds only the visible lines, so a frame costs the same in a run of any length.

mod budget;
mod files;
mod help;
mod ledger;
mod timeline;

use std::ops::Range;

use ratatui::text::Line;

use super::typeset::fit;
use crate::config::Theme;
use crate::state::State;

pub use self::ledger::tries;

/// All that drawing reads.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub state: &'a State,
    pub theme: &'a Theme,
    /// Milliseconds that the agent has worked since the journal's last entry.
    pub clock_lag: u64,
    /// In milliseconds since the epoch.
    pub now: u64,
    pub menu_key: char,
    /// The selected hypothesis, which a correction would apply to.
    pub hypothesis: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Panel {
    Budget,
    Ledger,
    Files,
    Timeline,
    Help,
}

impl Panel {
    pub const NUMBERED: [Self; 4] = [Self::Budget, Self::Ledger, Self::Files, Self::Timeline];

    pub fn title(self, scene: &Scene) -> String {
        let (added, removed) = scene.state.task.files.lines();
        match self {
            Self::Budget => format!("1 {}", tr!("Budget: %{name}", name = fit(&scene.state.budget.name, 24))),
            Self::Ledger => format!("2 {}", tr!("Failures")),
            Self::Files if added + removed > 0 => {
                format!("3 {} +{added} -{removed}", tr!("Files in this task"))
            }
            Self::Files => format!("3 {}", tr!("Files in this task")),
            Self::Timeline => format!("4 {}", tr!("Timeline")),
            Self::Help => tr!("Help").to_owned(),
        }
    }

    /// The panel's content without the focus: the `height` lines that matter most.
    pub fn lines(self, scene: &Scene, width: usize, height: usize) -> Vec<Line<'static>> {
        let mut lines = match self {
            Self::Budget => budget::lines(scene, width, height, false),
            Self::Ledger => ledger::lines(scene, width, height, false),
            Self::Files => files::first_lines(scene, width, height),
            Self::Timeline => {
                timeline::lines(scene, width, window(&mut { usize::MAX }, height, timeline::length(scene)))
            }
            Self::Help => self.page(scene, width, height, &mut 0),
        };
        lines.truncate(height);
        self.or_placeholder(lines, scene)
    }

    /// The panel's content with the focus: `height` lines from `scroll`, which is kept in range.
    pub fn page(self, scene: &Scene, width: usize, height: usize, scroll: &mut usize) -> Vec<Line<'static>> {
        let enough = scroll.saturating_add(height);
        let mut from_top = |mut lines: Vec<Line<'static>>| {
            let shown = window(scroll, height, lines.len());
            lines.drain(shown).collect()
        };
        let lines = match self {
            Self::Budget => from_top(budget::lines(scene, width, enough, true)),
            Self::Ledger => from_top(ledger::lines(scene, width, enough, true)),

            Self::Help => from_top(help::lines(scene, width)),
            Self::Files => files::lines(scene, width, window(scroll, height, files::length(scene))),
            Self::Timeline => timeline::lines(scene, width, window(scroll, height, timeline::length(scene))),
        };
        self.or_placeholder(lines, scene)
    }

    fn or_placeholder(self, lines: Vec<Line<'static>>, scene: &Scene) -> Vec<Line<'static>> {
        let remark = match self {
            _ if !lines.is_empty() => return lines,
            Self::Ledger => tr!("Nothing has failed."),
            Self::Files => tr!("No file has changed."),
            Self::Timeline => tr!("No call has been seen."),
            Self::Budget | Self::Help => "",
        };
        vec![Line::styled(remark, scene.theme.dim)]
    }
}

/// Which of `length` lines are visible. Keeps `scroll` in range.
fn window(scroll: &mut usize, height: usize, length: usize) -> Range<usize> {
    *scroll = (*scroll).min(length.saturating_sub(height));
    *scroll..length.min(*scroll + height)
}
