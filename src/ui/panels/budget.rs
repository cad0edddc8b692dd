//! The gauges, and the account's quota.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::Scene;
use crate::config::Theme;
use crate::facts::Counter;
use crate::report::{self, Gauge};
use crate::text::{pad, pad_start};
use crate::ui::quota::{self, Detail};
use crate::ui::typeset::{fit, hanging, spread};

const NAME_WIDTH: usize = 9;
const FIGURES_WIDTH: usize = 14;
const MAX_BAR_WIDTH: usize = 32;
const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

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
    pub fn name_if_needed(&self) -> String {
        if self.counter == Counter::Time { String::new() } else { self.counter.short_label().to_string() }
    }

    /// The filled part of a bar, and its empty part. A thin bar does not run into the bar on the next line.
    pub fn bar(&self, theme: &Theme, width: usize) -> [Span<'static>; 2] {
        let filled = (self.share().min(1.0) * width as f64).round() as usize;
        let style = self.warning_style(theme).unwrap_or(theme.good);
        [Span::styled("━".repeat(filled), style), Span::styled("┄".repeat(width - filled), theme.dim)]
    }

    fn line(&self, theme: &Theme, width: usize) -> Line<'static> {
        let name = Span::raw(pad(self.counter.short_label(), NAME_WIDTH));
        let bar_width = width.saturating_sub(NAME_WIDTH + FIGURES_WIDTH + 2).min(MAX_BAR_WIDTH);
        let bar = match self.limit {
            Some(_) => self.bar(theme, bar_width).to_vec(),
            None => vec![Span::styled(pad(fit(tr!("no limit"), bar_width), bar_width), theme.dim)],
        };
        let figures = pad_start(self.figures(), FIGURES_WIDTH) + self.mark();
        let figures = Span::styled(figures, self.warning_style(theme).unwrap_or_default());
        let mut line = Line::from([vec![name], bar, vec![figures]].concat());
        let remark = self.remark();
        if line.width() + remark.width() <= width {
            line.push_span(remark);
        }
        line
    }
}

/// The tokens of each recent minute, with the present minute on the right.
fn spending_history(scene: &Scene, width: usize) -> Option<Line<'static>> {
    let minutes = width.saturating_sub(NAME_WIDTH + FIGURES_WIDTH + 2).min(MAX_BAR_WIDTH);
    let tokens = scene.state.spending.recent_tokens(scene.now, minutes);
    let peak = tokens.iter().copied().max().filter(|peak| *peak > 0)?;
    let level = |amount: &u64| match amount {
        0 => Span::styled("·", scene.theme.dim),
        _ => Span::styled(
            LEVELS[(*amount as f64 / peak as f64 * 7.0) as usize].to_string(),
            scene.theme.accent,
        ),
    };
    let name = Span::raw(pad(tr!("last %{minutes}m", minutes), NAME_WIDTH));
    let peak =
        Span::styled(tr!("peak %{tokens}/min", tokens = Counter::Tokens.format(peak)), scene.theme.dim);
    Some(spread(
        [name].into_iter().chain(tokens.iter().map(level)).collect(),
        vec![peak],
        NAME_WIDTH + minutes + FIGURES_WIDTH,
    ))
}

/// The account's windows. Without the focus, each has one line.
fn account_lines(scene: &Scene, width: usize, has_focus: bool) -> Vec<Line<'static>> {
    let detail = if has_focus { Detail::Everything } else { Detail::Reset };
    let lines = |status| {
        let Span { content, style } = quota::span(status, detail, scene.now, scene.theme);
        let text =
            if has_focus { content.into_owned() } else { fit(&content, width.saturating_sub(NAME_WIDTH)) };
        hanging(Span::raw(pad(tr!("account"), NAME_WIDTH)), &text, style, width, usize::MAX)
    };
    scene.state.quota.statuses().flat_map(lines).collect()
}

pub fn lines(scene: &Scene, width: usize, enough: usize, has_focus: bool) -> Vec<Line<'static>> {
    let Scene { state, theme, .. } = *scene;
    let gauges = scene.gauges().filter(|gauge| has_focus || gauge.is_worth_showing());
    let mut lines: Vec<Line> = gauges.map(|gauge| gauge.line(theme, width)).collect();
    lines.extend(spending_history(scene, width));
    if state.since_prompt.number > 1 {
        lines.insert(0, Line::styled(fit(tr!("Since your last prompt:"), width), theme.dim));
    }
    lines.extend(account_lines(scene, width, has_focus));
    if has_focus && state.since_prompt.number > 1 {
        lines.extend(hanging(
            Span::styled(format!("{} ", tr!("Whole run:")), theme.accent),
            &report::text::totals_in_brief(state),
            theme.text,
            width,
            usize::MAX,
        ));
    }
    for (counter, ceiling) in state.ceiling.iter().filter(|(counter, _)| state.knows(*counter)) {
        let used = state.total(counter) + scene.lag(counter);
        let gauge = Gauge { used, limit: Some(ceiling), ..Gauge::of_run(state, counter) };
        let style = gauge.warning_style(theme).unwrap_or_default();
        lines.push(Line::styled(tr!("ceiling %{text}", text = gauge.text()), style));
    }
    let mut figures = if has_focus { report::findings_in_brief(state) } else { Vec::new() };
    if has_focus {
        figures.extend(report::unknown_counters(state).map(|names| (tr!("Not counted"), names)));
    }
    for (label, text) in figures {
        lines.extend(hanging(
            Span::styled(format!("{label}: "), theme.accent),
            &text,
            theme.text,
            width,
            usize::MAX,
        ));
    }
    for warning in state.warnings.iter().rev().take(enough.saturating_sub(lines.len())) {
        lines.extend(hanging(
            Span::styled("! ", theme.warn),
            &warning.message.to_string(),
            theme.warn,
            width,
            usize::MAX,
        ));
    }
    lines
}
