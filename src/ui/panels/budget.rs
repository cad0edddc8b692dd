//! The gauges, and the account's quota.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Scene;
use crate::config::Theme;
use crate::facts::Counter;
use crate::report::{self, Gauge};
use crate::ui::quota::{self, Detail};
use crate::ui::typeset::{fit, hanging};

const NAME_WIDTH: usize = 9;
const FIGURES_WIDTH: usize = 14;
const MAX_BAR_WIDTH: usize = 32;
const NO_LIMIT: &str = ", no limit";

impl Scene<'_> {
    /// A gauge for each counter that this run knows.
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
            let figures = self.figures() + &self.remark();
            let has_room = NAME_WIDTH + figures.len() + NO_LIMIT.len() <= width;
            let no_limit = Span::styled(if has_room { NO_LIMIT } else { "" }, theme.dim);
            return Line::from(vec![name, Span::raw(figures), no_limit]);
        }
        let bar_width = width.saturating_sub(NAME_WIDTH + FIGURES_WIDTH + 2).min(MAX_BAR_WIDTH);
        let [filled, empty] = self.bar(theme, bar_width);
        let figures = format!("{:>FIGURES_WIDTH$}{}", self.figures(), self.mark());
        let figures = Span::styled(figures, self.warning_style(theme).unwrap_or_default());
        let mut line = Line::from(vec![name, filled, empty, figures]);
        let remark = self.remark();
        if line.width() + remark.len() <= width {
            line.push_span(remark);
        }
        line
    }
}

/// The account's windows. Without the focus, each has one line.
fn account_lines(scene: &Scene, width: usize, has_focus: bool) -> Vec<Line<'static>> {
    let detail = if has_focus { Detail::Everything } else { Detail::Reset };
    let lines = |status| {
        let Span { content, style } = quota::span(status, detail, scene.now, scene.theme);
        let text =
            if has_focus { content.into_owned() } else { fit(&content, width.saturating_sub(NAME_WIDTH)) };
        hanging(Span::raw(format!("{:NAME_WIDTH$}", "account")), &text, style, width, usize::MAX)
    };
    scene.state.quota.statuses().flat_map(lines).collect()
}

pub fn lines(scene: &Scene, width: usize, enough: usize, has_focus: bool) -> Vec<Line<'static>> {
    let Scene { state, theme, .. } = *scene;
    let gauges = scene.gauges().filter(|gauge| has_focus || gauge.is_worth_showing());
    let mut lines: Vec<Line> = gauges.map(|gauge| gauge.line(theme, width)).collect();
    lines.extend(account_lines(scene, width, has_focus));
    let timeline = &state.timeline;
    if let Some(rate) = timeline.effective_rate() {
        let actions = format!("{} of {} actions", timeline.effective_actions(), timeline.actions);
        lines.push(Line::raw(format!("effective {actions} ({:.0}%)", rate * 100.0)));
    }
    for (counter, ceiling) in state.ceiling.iter().filter(|(counter, _)| state.knows(*counter)) {
        let used = state.total(counter) + scene.lag(counter);
        let gauge = Gauge { used, limit: Some(ceiling), ..Gauge::of_run(state, counter) };
        let style = gauge.warning_style(theme).unwrap_or_default();
        lines.push(Line::styled(format!("ceiling {}", gauge.text()), style));
    }
    // The sidebar has room for the latest warnings only.
    let mut figures = if has_focus { report::findings_in_brief(state) } else { Vec::new() };
    figures.retain(|(label, _)| !["Effective", "Warning"].contains(label));
    if has_focus {
        figures.extend(report::unknown_counters(state).map(|names| ("Unknown", names)));
    }
    let warnings = state.warnings.iter().rev().take(enough.saturating_sub(lines.len()));
    for (label, text) in figures.into_iter().chain(warnings.map(|it| ("Warning", it.message.clone()))) {
        let style = if label == "Warning" { theme.warn } else { theme.text };
        let label = Span::styled(format!("{label}: "), theme.accent);
        lines.extend(hanging(label, &text, style, width, usize::MAX));
    }
    lines
}
