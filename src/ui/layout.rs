//! The dashboard's layout. The agent's size depends only on the terminal and the sidebar, so no overlay resizes it.

use ratatui::layout::{Constraint, Layout as Split, Rect};

use super::panels::Panel;
use crate::facts::Counter;
use crate::terminal::Size;

const SIDEBAR_FROM_COLUMNS: u16 = 120;
const SIDEBAR_WIDTH: u16 = 40;
/// A line for each gauge, the title, the recent spending, and the two windows of the quota.
const BUDGET_HEIGHT: u16 = Counter::ALL.len() as u16 + 4;

pub struct Layout {
    pub header: Rect,
    /// The agent and the sidebar together.
    pub body: Rect,
    pub agent: Rect,
    pub sidebar: Vec<(Panel, Rect)>,
    pub footer: Rect,
}

impl Layout {
    pub fn of(area: Rect, wants_sidebar: bool) -> Self {
        let [header, body, footer] =
            Split::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        if !wants_sidebar || area.width < SIDEBAR_FROM_COLUMNS {
            return Self { header, body, agent: body, sidebar: Vec::new(), footer };
        }
        let [agent, sidebar] =
            Split::horizontal([Constraint::Fill(1), Constraint::Length(SIDEBAR_WIDTH)]).areas(body);
        let heights = [
            Constraint::Length(BUDGET_HEIGHT.min(sidebar.height / 2)),
            Constraint::Fill(3),
            Constraint::Fill(2),
            Constraint::Fill(4),
        ];
        let areas: [Rect; 4] = Split::vertical(heights).areas(sidebar);
        Self { header, body, agent, sidebar: Panel::NUMBERED.into_iter().zip(areas).collect(), footer }
    }

    pub fn agent_size(&self) -> Size {
        Size { columns: self.agent.width, rows: self.agent.height }
    }
}
