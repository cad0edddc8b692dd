//! The gauges.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Scene;
use crate::config::Theme;
use crate::facts::Counter;
use crate::report::{self, Gauge};
use crate::ui::typeset::hanging;

const NAME_WIDTH: usize = 8;
const FIGURES_WIDTH: usize = 14;
const MAX_BAR_WIDTH: usize = 40;

impl Scene<'_> {
    /// One for each counter that can be seen.
    pub fn gauges(&self) -> impl Iterator<Item = Gauge> {
        self.state.counted.iter().map(|&counter| Gauge {
            counter,
            used: self.state.used(counter) + self.lag(counter),
            limit: self.state.limits.get(counter),
        })
    }

    fn lag(&self, counter: Counter) -> u64 {
        if counter == Counter::Time { self.clock_lag } else { 0 }
    }
}

impl Gauge {
    pub fn alarm(&self, theme: &Theme) -> Option<Style> {
        self.is_near().then_some(if self.share() >= 1.0 { theme.bad } else { theme.warn })
    }

    fn line(&self, theme: &Theme, width: usize) -> Line<'static> {
        let name = Span::raw(format!("{:NAME_WIDTH$}", self.name()));
        if self.limit.is_none() {
            return Line::from(vec![name, Span::raw(self.figures()), Span::styled(", no limit", theme.dim)]);
        }
        let bar_width = width.saturating_sub(NAME_WIDTH + FIGURES_WIDTH + 2).min(MAX_BAR_WIDTH);
        let filled = (self.share().min(1.0) * bar_width as f64).round() as usize;
        Line::from(vec![
            name,
            Span::styled("█".repeat(filled), self.alarm(theme).unwrap_or(theme.good)),
            Span::styled("░".repeat(bar_width - filled), theme.dim),
            Span::styled(
                format!("{:>FIGURES_WIDTH$}{}", self.figures(), self.mark()),
                self.alarm(theme).unwrap_or_default(),
            ),
        ])
    }
}

pub fn lines(scene: &Scene, width: usize, enough: usize, has_focus: bool) -> Vec<Line<'static>> {
    let Scene { state, theme, .. } = *scene;
    let mut lines: Vec<Line> = scene.gauges().map(|gauge| gauge.line(theme, width)).collect();
    let timeline = &state.timeline;
    if let Some(rate) = timeline.effective_rate() {
        lines.push(Line::raw(format!(
            "effective {} of {} actions ({:.0}%)",
            timeline.effective_actions(),
            timeline.actions,
            rate * 100.0
        )));
    }
    for (counter, ceiling) in state.ceiling.iter().filter(|(counter, _)| state.counted.contains(counter)) {
        let gauge = Gauge { counter, used: state.total(counter) + scene.lag(counter), limit: Some(ceiling) };
        lines.push(Line::styled(
            format!("ceiling {} {}{}", gauge.name(), gauge.figures(), gauge.mark()),
            gauge.alarm(theme).unwrap_or_default(),
        ));
    }
    // The sidebar has room for the latest warnings only.
    let figures = has_focus.then(|| report::findings_in_brief(state)).into_iter().flatten();
    let figures = figures.filter(|(label, _)| !["Effective", "Warning"].contains(label));
    let warnings = state.warnings.iter().rev().take(enough.saturating_sub(lines.len()));
    for (label, text) in figures.chain(warnings.map(|warning| ("Warning", warning.message.clone()))) {
        let style = if label == "Warning" { theme.warn } else { theme.text };
        lines.extend(hanging(
            Span::styled(format!("{label}: "), theme.accent),
            &text,
            style,
            width,
            usize::MAX,
        ));
    }
    lines
}
