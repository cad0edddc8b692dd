//! The form's page for sorting changed files and raised issues by their relevance to the goal.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::{Line, Span};

use crate::facts::{Item, Relevance, Triaged};
use crate::state::State;
use crate::text::pad;
use crate::ui::panels::Scene;
use crate::ui::typeset::{fit, hanging};

pub struct Sorting {
    /// Each item, with its relevance when the form opened and its relevance now.
    rows: Vec<(Item, Option<Relevance>, Option<Relevance>)>,
    chosen: usize,
}

impl Sorting {
    pub fn new(state: &State) -> Self {
        let row = |item: Item| {
            let relevance = state.triaged.get(&item).copied();
            (item, relevance, relevance)
        };
        Self { rows: state.items().map(row).collect(), chosen: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn press(&mut self, key: &KeyEvent) {
        let relevance = match key.code {
            KeyCode::Up | KeyCode::Char('k') => return self.chosen = self.chosen.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => None,
            KeyCode::Char('b') => Some(Relevance::Blocking),
            KeyCode::Char('r') => Some(Relevance::Related),
            KeyCode::Char('o') => Some(Relevance::Opportunistic),
            _ => return,
        };
        if let Some((_, _, now)) = self.rows.get_mut(self.chosen) {
            *now = relevance.or(*now);
        }
        self.chosen = (self.chosen + 1).min(self.rows.len().saturating_sub(1));
    }

    pub fn changes(&self) -> Vec<Triaged> {
        let changed = self.rows.iter().filter(|(_, before, now)| before != now);
        changed
            .filter_map(|(item, _, now)| Some(Triaged { item: item.clone(), relevance: (*now)? }))
            .collect()
    }

    pub fn lines(&self, scene: &Scene, width: usize, height: usize) -> Vec<Line<'static>> {
        let theme = scene.theme;
        let mut lines = hanging(
            Span::raw(""),
            tr!(
                "A blocking item stays in this task. A related or an opportunistic item is set aside for later, and the agent is told to leave it."
            ),
            theme.dim,
            width,
            2,
        );
        let room = height.saturating_sub(lines.len()).max(1);
        let shown = self.rows.iter().enumerate().skip((self.chosen + 1).saturating_sub(room)).take(room);
        lines.extend(shown.map(|(index, (item, _, relevance))| {
            let kind = if matches!(item, Item::File(_)) { tr!("file") } else { tr!("issue") };
            let mark = if index == self.chosen { '>' } else { ' ' };
            let row = format!(
                "{mark} {}{}{}",
                pad(relevance.map_or("-".to_owned(), |it| it.label().to_string()), 14),
                pad(kind, 6),
                item.text()
            );
            Line::styled(fit(&row, width), if index == self.chosen { theme.selected } else { theme.text })
        }));
        lines
    }
}
