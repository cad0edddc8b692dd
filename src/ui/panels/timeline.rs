//! The agent's calls, oldest first.

use ratatui::text::{Line, Span};

use super::Scene;
use crate::config::Counter;
use crate::engine::{Finding, MadeCall, Moment};
use crate::ui::typeset::{fit, spread, width_of};

const NOTABLE_MILLISECONDS: u64 = 5_000;

pub fn lines(scene: &Scene, width: usize, max_lines: usize) -> Vec<Line<'static>> {
    let moments = &scene.state.timeline.moments;
    let mark = |text: &str| Line::styled(fit(&format!("    ── {text} ──"), width), scene.theme.accent);
    let line = |moment: &Moment| match moment {
        Moment::Call(made) => call(scene, made, width),
        Moment::Refused(title) => Line::styled(fit(&format!("    not run: {title}"), width), scene.theme.dim),
        Moment::Decided(pause, decision) => mark(&format!("pause {pause}: {}", decision.past_tense())),
        Moment::Mark(text) => mark(text),
    };
    moments[moments.len().saturating_sub(max_lines)..].iter().map(line).collect()
}

fn call(scene: &Scene, made: &MadeCall, width: usize) -> Line<'static> {
    let theme = scene.theme;
    let style = match (made.finding, made.waste) {
        (Some(Finding::Failed { .. }), _) => theme.bad,
        (Some(Finding::Passed), None) => theme.good,
        _ => theme.warn,
    };
    let result = match made.finished_at.map(|end| end.saturating_sub(made.started_at)) {
        Some(time @ NOTABLE_MILLISECONDS..) => Span::styled(
            format!(" {} {}", Counter::Time.format(time), made.outcome()).trim_end().to_owned(),
            style,
        ),
        Some(_) => Span::styled(format!(" {}", made.outcome()).trim_end().to_owned(), style),
        None => Span::styled(" …", theme.dim),
    };
    let mut left = vec![
        Span::styled(format!("{:>3} ", made.step), theme.dim),
        Span::raw(format!("{:6}", made.call.verb())),
    ];
    left.push(Span::raw(fit(&made.call.title(), width.saturating_sub(width_of(&left) + result.width()))));
    spread(left, vec![result], width)
}
