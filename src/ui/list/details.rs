//! The details page of a finished run: what the run did, and how to resume it.

use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;

use crate::config::Theme;
use crate::facts::Source;
use crate::report::{brief_facts, headline};
use crate::state::StoredRun;
use crate::text::pad;
use crate::ui::typeset::hanging;

const LABEL_WIDTH: usize = 19;

pub struct RunDetails {
    pub title: String,
    /// Three paragraphs of labelled facts.
    facts: [Vec<(String, String)>; 3],
    /// The first line on the screen. Drawing keeps it in range.
    pub scroll: usize,
}

impl RunDetails {
    pub fn of(run: &StoredRun) -> Self {
        let commands = vec![
            (tr!("To resume").to_owned(), run.state.command_to_go_on()),
            (tr!("To see more").to_owned(), format!("supervise show {}", run.dir.id)),
        ];
        let checkpoint = run.state.checkpoint.iter().flatten().map(|(name, field)| {
            let mark = if field.source == Source::Agent { tr!("[agent]") } else { "" };
            (name.label().to_string(), format!("{mark} {}", field.text).trim_start().to_owned())
        });
        Self { title: headline(run), facts: [brief_facts(run), commands, checkpoint.collect()], scroll: 0 }
    }

    /// The part of `lines` that fits in `height` from the scroll position.
    pub fn scrolled(&mut self, mut lines: Vec<Line<'static>>, height: u16) -> Paragraph<'static> {
        self.scroll = self.scroll.min(lines.len().saturating_sub(height.into()));
        Paragraph::new(lines.split_off(self.scroll))
    }

    pub fn lines(&self, theme: &Theme, width: usize) -> Vec<Line<'static>> {
        let fact = |(label, text): &(String, String)| {
            let label = Span::styled(format!(" {} ", pad(label, LABEL_WIDTH.min(width / 4))), theme.accent);
            hanging(label, text, theme.text, width, usize::MAX)
        };
        let paragraphs = self.facts.iter().filter(|facts| !facts.is_empty());
        paragraphs
            .flat_map(|facts| [Line::default()].into_iter().chain(facts.iter().flat_map(fact)))
            .collect()
    }
}
