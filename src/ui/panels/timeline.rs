//! The agent's calls, oldest first.

use ratatui::text::{Line, Span};

use super::Scene;
use crate::engine::{Finding, MadeCall, Moment};
use crate::ui::typeset::{fit, spread, width_of};

pub fn lines(scene: &Scene, width: usize, max_lines: usize) -> Vec<Line<'static>> {
    let moments = &scene.state.timeline.moments;
    let line = |moment: &Moment| match moment {
        Moment::Call(made) => call(scene, made, width),
        Moment::Refused(title) => Line::styled(fit(&format!("    not run: {title}"), width), scene.theme.dim),
        Moment::Mark(text) => Line::styled(fit(&format!("    ── {text} ──"), width), scene.theme.accent),
    };
    moments[moments.len().saturating_sub(max_lines)..].iter().map(line).collect()
}

fn call(scene: &Scene, made: &MadeCall, width: usize) -> Line<'static> {
    let theme = scene.theme;
    let result = match (made.finding, made.succeeded, made.finished_at) {
        (Some(Finding::Passed { .. }), ..) => Span::styled(" passed", theme.good),
        (Some(Finding::Failed { retries: 0 }), ..) => Span::styled(" failed", theme.bad),
        (Some(Finding::Failed { .. }), ..) => Span::styled(" failed again", theme.bad),
        (None, Some(false), _) => Span::styled(" error", theme.warn),
        (None, _, None) => Span::styled(" …", theme.dim),
        (None, ..) => Span::raw(""),
    };
    let mut left = vec![
        Span::styled(format!("{:>3} ", made.step), theme.dim),
        Span::raw(format!("{:6}", made.call.verb())),
    ];
    left.push(Span::raw(fit(&made.call.title(), width.saturating_sub(width_of(&left) + result.width()))));
    spread(left, vec![result], width)
}
