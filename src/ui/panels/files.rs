//! The changed files.

use std::ops::Range;

use ratatui::text::{Line, Span};

use super::Scene;
use crate::ui::typeset::{fit_end, line_counts, spread, width_of};

pub fn length(scene: &Scene) -> usize {
    scene.state.task.files.iter().len()
}

/// As many files as fit, and a count of the rest.
pub fn first_lines(scene: &Scene, width: usize, height: usize) -> Vec<Line<'static>> {
    let shown = if length(scene) > height { height.saturating_sub(1) } else { height };
    let mut lines = lines(scene, width, 0..shown);
    let hidden = length(scene) - lines.len();
    if hidden > 0 {
        lines.push(Line::styled(tr!("and %{hidden} more", hidden), scene.theme.dim));
    }
    lines
}

pub fn lines(scene: &Scene, width: usize, shown: Range<usize>) -> Vec<Line<'static>> {
    let Scene { state, theme, .. } = *scene;
    let mut lines = Vec::new();
    for (path, file) in state.task.files.iter().take(shown.end).skip(shown.start) {
        let scope = if state.is_follow_up(path) {
            tr!("set aside")
        } else if state.is_out_of_scope(path) {
            tr!("out of scope")
        } else if file.is_doubtful {
            tr!("may be yours")
        } else {
            ""
        };
        let right = [
            vec![Span::styled(format!(" {scope}").trim_end().to_owned(), theme.warn)],
            line_counts(file.added, file.removed, theme),
        ]
        .concat();
        let path = fit_end(path, width.saturating_sub(width_of(&right) + 2));
        let status = Span::styled(format!("{} ", file.status()), theme.accent);
        lines.push(spread(vec![status, Span::raw(path)], right, width));
    }
    lines
}
