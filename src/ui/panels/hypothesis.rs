//! What has failed, and what was tried against it.

use std::cmp::Reverse;

use ratatui::text::{Line, Span};

use super::Scene;
use crate::engine::{Attempt, Hypothesis};
use crate::ui::typeset::{fit, hanging};

pub fn lines(scene: &Scene, width: usize, max_lines: usize) -> Vec<Line<'static>> {
    let theme = scene.theme;
    let mut hypotheses: Vec<&Hypothesis> = scene.state.ledger.hypotheses.iter().collect();
    hypotheses.sort_by_key(|hypothesis| (hypothesis.solved_at.is_some(), Reverse(hypothesis.latest().step)));
    let wrapped = if max_lines == usize::MAX { max_lines } else { 2 };
    let mut lines = Vec::new();
    for hypothesis in hypotheses.into_iter().take(max_lines) {
        let label = Span::styled(format!("H{} ", hypothesis.number), theme.accent);
        let indent = || Span::raw(" ".repeat(label.width()));
        if let Some(step) = hypothesis.solved_at {
            lines.extend(hanging(
                label.clone(),
                &format!("solved at step {step}: {}", hypothesis.subject()),
                theme.good,
                width,
                1,
            ));
            continue;
        }
        lines.extend(hanging(
            label.clone(),
            &hypothesis.latest().failure.headline,
            theme.bad,
            width,
            wrapped,
        ));
        lines.extend(hanging(indent(), &format!("in {}", hypothesis.subject()), theme.text, width, 1));
        if let Some(statement) = hypothesis.statement() {
            lines.extend(hanging(indent(), &format!("“{statement}”"), theme.dim, width, wrapped));
        }
        let room = width.saturating_sub(label.width());
        lines.extend(
            tries(hypothesis).iter().map(|tried| Line::from(vec![indent(), Span::raw(fit(tried, room))])),
        );
    }
    lines
}

/// Each retry in a line: the step at which it failed, and the edit that came before.
pub fn tries(hypothesis: &Hypothesis) -> Vec<String> {
    hypothesis
        .attempts
        .iter()
        .skip(1)
        .map(|attempt| format!("✗ step {} {}", attempt.step, edit_of(attempt)))
        .collect()
}

fn edit_of(attempt: &Attempt) -> String {
    let Some(edit) = attempt.edits.last() else { return "with no edit".to_owned() };
    let written = edit
        .hunks
        .iter()
        .flat_map(|hunk| hunk.new_text.lines())
        .map(str::trim)
        .rfind(|line| !line.is_empty());
    let others = attempt.edits.iter().filter(|other| other.path != edit.path).count();
    let others = if others > 0 { format!(" (+{others})") } else { String::new() };
    format!(
        "{}{others}: {}",
        edit.path,
        written.map_or_else(|| format!("+{} -{}", edit.added, edit.removed), str::to_owned)
    )
}
