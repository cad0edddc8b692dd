//! The ledger: what has failed, what the agent tried, and the result of each try.

use ratatui::text::{Line, Span};

use super::Scene;
use crate::state::{Attempt, Hypothesis};
use crate::ui::typeset::{fit, hanging};

const DIFF_LINES: usize = 6;

/// With the focus, the panel starts at the selected hypothesis, and shows each try's diff.
pub fn lines(scene: &Scene, width: usize, enough: usize, has_focus: bool) -> Vec<Line<'static>> {
    let theme = scene.theme;
    let wrapped = if has_focus { usize::MAX } else { 2 };
    let mut hypotheses = scene.state.ledger.by_relevance();
    let chosen =
        hypotheses.iter().position(|hypothesis| has_focus && Some(hypothesis.number) == scene.hypothesis);
    hypotheses.rotate_left(chosen.unwrap_or(0));
    let mut lines = Vec::new();
    let complaints = scene.state.ledger.complaints_in(scene.state.task.number).rev();
    for complaint in complaints.take(if has_focus { enough } else { 2 }) {
        lines.extend(hanging(
            Span::styled("✗  ", theme.bad),
            &tr!("you said “%{text}”", text = complaint.text),
            theme.text,
            width,
            wrapped,
        ));
    }
    for (index, hypothesis) in hypotheses.into_iter().enumerate() {
        if lines.len() >= enough {
            break;
        }
        let style = if has_focus && index == 0 { theme.selected } else { theme.accent };
        let label = Span::styled(format!("H{} ", hypothesis.number), style);
        let indent = || Span::raw(" ".repeat(label.width()));
        let heading = format!("{}: {}", hypothesis.standing.label(), hypothesis.subject());
        if hypothesis.is_solved() {
            lines.extend(hanging(label.clone(), &heading, theme.good, width, 1));
            continue;
        }
        lines.extend(hanging(label.clone(), &heading, theme.text, width, 1));
        lines.extend(hanging(indent(), &hypothesis.latest().failure.headline, theme.bad, width, wrapped));
        let mut shown_theory = None;
        let room = width.saturating_sub(label.width());
        for (attempt, in_brief) in
            hypothesis.attempts.iter().filter(|attempt| is_a_try(hypothesis, attempt)).zip(tries(hypothesis))
        {
            if let Some(theory) = &attempt.theory
                && shown_theory != Some(theory)
            {
                shown_theory = Some(theory);
                lines.extend(hanging(indent(), &format!("“{theory}”"), theme.dim, width, wrapped));
            }
            lines.push(Line::from(vec![indent(), Span::raw(fit(&in_brief, room))]));
            if !has_focus {
                continue;
            }
            let diff = attempt.edits.iter().flat_map(|edit| &edit.hunks).flat_map(|hunk| {
                let removed = hunk.old_text.lines().map(|line| ('-', line, theme.removed));
                removed.chain(hunk.new_text.lines().map(|line| ('+', line, theme.added)))
            });
            for (sign, line, style) in diff.take(DIFF_LINES) {
                let line = Span::styled(fit(&format!("  {sign}{line}"), room), style);
                lines.push(Line::from(vec![indent(), line]));
            }
        }
    }
    lines
}

/// Each try in a line, with its edit.
pub fn tries(hypothesis: &Hypothesis) -> Vec<String> {
    hypothesis.attempts.iter().filter(|attempt| is_a_try(hypothesis, attempt)).map(try_in_brief).collect()
}

/// The first occurrence of a failure is not a try, unless the count of retries includes it.
fn is_a_try(hypothesis: &Hypothesis, attempt: &Attempt) -> bool {
    let later_tries = hypothesis.attempts.iter().skip(1).filter(|attempt| !attempt.is_investigation).count();
    !std::ptr::eq(attempt, &hypothesis.attempts[0]) || hypothesis.retries > later_tries as u64
}

fn try_in_brief(attempt: &Attempt) -> String {
    let edit = if attempt.edits.is_empty() { tr!("no file changed") } else { &attempt.edit_in_brief };
    if attempt.is_investigation { tr!("? only a closer look: %{edit}", edit) } else { format!("✗ {edit}") }
}
