//! The agent's calls, oldest first.

use std::ops::Range;

use ratatui::text::{Line, Span};

use super::Scene;
use crate::facts::Counter;
use crate::state::{CallRecord, Finding, TimelineItem};
use crate::ui::typeset::{fit, spread, width_of};

const NOTABLE_MILLISECONDS: u64 = 5_000;

pub fn length(scene: &Scene) -> usize {
    scene.state.timeline.earlier_calls.len() + scene.state.timeline.moments.len()
}

pub fn lines(scene: &Scene, width: usize, shown: Range<usize>) -> Vec<Line<'static>> {
    let (earlier, moments) = (&scene.state.timeline.earlier_calls, &scene.state.timeline.moments);
    let mark = |text: &str| Line::styled(fit(&format!("    ── {text} ──"), width), scene.theme.accent);
    let line = |moment: &TimelineItem| match moment {
        TimelineItem::Call(made) => call(scene, made, width),
        TimelineItem::Refused(title) => {
            Line::styled(fit(&format!("    not run: {title}"), width), scene.theme.dim)
        }
        TimelineItem::Decided(pause, decision) => mark(&format!("pause {pause}: {}", decision.past_tense())),
        TimelineItem::Mark(text) => mark(text),
    };
    let line_at = |index: usize| match earlier.get(index) {
        Some(call) => Line::styled(fit(&format!("    {call}"), width), scene.theme.dim),
        None => line(&moments[index - earlier.len()]),
    };
    shown.map(line_at).collect()
}

fn call(scene: &Scene, made: &CallRecord, width: usize) -> Line<'static> {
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
