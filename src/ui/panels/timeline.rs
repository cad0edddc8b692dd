//! The agent's calls, oldest first.

use std::ops::Range;

use ratatui::text::{Line, Span};

use super::Scene;
use crate::facts::Counter;
use crate::state::{CallRecord, CheckOutcome, TimelineItem};
use crate::text::pad;
use crate::ui::typeset::{fit, spread, width_of};

const NOTABLE_MILLISECONDS: u64 = 5_000;

pub fn length(scene: &Scene) -> usize {
    scene.state.timeline.earlier_calls.len() + scene.state.timeline.items.len()
}

pub fn lines(scene: &Scene, width: usize, shown: Range<usize>) -> Vec<Line<'static>> {
    let earlier = &scene.state.timeline.earlier_calls;
    let moments = &scene.state.timeline.items;
    let mark = |text: &str| Line::styled(fit(&format!("── {text} ──"), width), scene.theme.accent);
    let line = |item: &TimelineItem| match item {
        TimelineItem::Call(record) => call(scene, record, width),
        TimelineItem::Refused(title) => {
            Line::styled(fit(&format!("     {}", tr!("not run: %{title}", title)), width), scene.theme.dim)
        }
        TimelineItem::Decided(pause, decision) => {
            mark(&tr!("pause %{pause}: %{past_tense}", pause, past_tense = decision.past_tense()))
        }
        TimelineItem::Prompt(text) => mark(&tr!("you: %{text}", text)),
        TimelineItem::Mark(text) => mark(&text.to_string()),
    };
    let line_at = |index: usize| match earlier.get(index) {
        Some(call) => Line::styled(fit(&format!("    {call}"), width), scene.theme.dim),
        None => line(&moments[index - earlier.len()]),
    };
    shown.map(line_at).collect()
}

fn call(scene: &Scene, record: &CallRecord, width: usize) -> Line<'static> {
    let theme = scene.theme;
    let style = match (record.finding, record.waste) {
        (Some(CheckOutcome::Failed { .. }), _) => theme.bad,
        (Some(CheckOutcome::Passed), None) => theme.good,
        _ => theme.warn,
    };
    let result = |text: String| Span::styled(text.trim_end().to_owned(), style);
    let result = match record.finished_at.map(|end| end.saturating_sub(record.started_at)) {
        Some(time @ NOTABLE_MILLISECONDS..) => {
            result(format!(" {} {}", Counter::Time.format(time), record.outcome()))
        }
        Some(_) => result(format!(" {}", record.outcome())),
        None => Span::styled(" …", theme.dim),
    };
    // The mark shows that this is the number of a step in the whole run, and not a count like a gauge's.
    let step = Span::styled(format!("{:>4} ", format!("#{}", record.step)), theme.dim);
    let mut left = vec![step, Span::raw(pad(record.call.verb(), 6))];
    left.push(Span::raw(fit(&record.call.title(), width.saturating_sub(width_of(&left) + result.width()))));
    spread(left, vec![result], width)
}
