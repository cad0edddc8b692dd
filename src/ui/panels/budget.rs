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
    /// A gauge for each counter that this run can count.
    pub fn gauges(&self) -> impl Iterator<Item = Gauge> {
        Gauge::all(self.state).map(|gauge| Gauge { used: gauge.used + self.lag(gauge.counter), ..gauge })
    }

    fn lag(&self, counter: Counter) -> u64 {
        if counter == Counter::Time { self.clock_lag } else { 0 }
    }
}

impl Gauge {
    pub fn warning_style(&self, theme: &Theme) -> Option<Style> {
        self.is_near().then_some(if self.share() >= 1.0 { theme.bad } else { theme.warn })
    }

    /// Empty for a time, whose figures show what they are.
    pub fn name_if_needed(&self) -> &'static str {
        if self.counter == Counter::Time { "" } else { self.counter.short_label() }
    }

    /// The filled part of a bar, and its empty part.
    pub fn bar(&self, theme: &Theme, width: usize) -> [Span<'static>; 2] {
        let filled = (self.share().min(1.0) * width as f64).round() as usize;
        let style = self.warning_style(theme).unwrap_or(theme.good);
        [Span::styled("█".repeat(filled), style), Span::styled("░".repeat(width - filled), theme.dim)]
    }

    fn line(&self, theme: &Theme, width: usize) -> Line<'static> {
        let name = Span::raw(format!("{:NAME_WIDTH$}", self.counter.short_label()));
        if self.limit.is_none() {
            return Line::from(vec![name, Span::raw(self.figures()), Span::styled(", no limit", theme.dim)]);
        }
        let bar_width = width.saturating_sub(NAME_WIDTH + FIGURES_WIDTH + 2).min(MAX_BAR_WIDTH);
        let [filled, empty] = self.bar(theme, bar_width);
        let figures = format!("{:>FIGURES_WIDTH$}{}", self.figures(), self.mark());
        Line::from(vec![
            name,
            filled,
            empty,
            Span::styled(figures, self.warning_style(theme).unwrap_or_default()),
        ])
    }
}

pub fn lines(scene: &Scene, width: usize, enough: usize, has_focus: bool) -> Vec<Line<'static>> {
    let Scene { state, theme, .. } = *scene;
    let mut lines: Vec<Line> = scene.gauges().map(|gauge| gauge.line(theme, width)).collect();
    let timeline = &state.timeline;
    if let Some(rate) = timeline.effective_rate() {
        let actions = format!("{} of {} actions", timeline.effective_actions(), timeline.actions);
        lines.push(Line::raw(format!("effective {actions} ({:.0}%)", rate * 100.0)));
    }
    for (counter, ceiling) in state.ceiling.iter().filter(|(counter, _)| state.counted.contains(counter)) {
        let gauge = Gauge { counter, used: state.total(counter) + scene.lag(counter), limit: Some(ceiling) };
        let style = gauge.warning_style(theme).unwrap_or_default();
        lines.push(Line::styled(format!("ceiling {}", gauge.text()), style));
    }
    // The sidebar has room for the latest warnings only.
    let mut figures = if has_focus { report::findings_in_brief(state) } else { Vec::new() };
    figures.retain(|(label, _)| !["Effective", "Warning"].contains(label));
    let warnings = state.warnings.iter().rev().take(enough.saturating_sub(lines.len()));
    for (label, text) in figures.into_iter().chain(warnings.map(|it| ("Warning", it.message.clone()))) {
        let style = if label == "Warning" { theme.warn } else { theme.text };
        let label = Span::styled(format!("{label}: "), theme.accent);
        lines.extend(hanging(label, &text, style, width, usize::MAX));
    }
    lines
}
