//! The changed files, and their diff.

use std::ops::Range;

use ratatui::text::{Line, Span};

use super::Scene;
use crate::ui::typeset::{fit, fit_end, hanging, spread, width_of};

pub fn length(scene: &Scene) -> usize {
    scene.state.task.spent.files.iter().len()
}

/// As many files as fit, and a count of the rest.
pub fn first_lines(scene: &Scene, width: usize, height: usize) -> Vec<Line<'static>> {
    let shown = if length(scene) > height { height.saturating_sub(1) } else { height };
    let mut lines = lines(scene, width, 0..shown);
    let hidden = length(scene) - lines.len();
    if hidden > 0 {
        lines.push(Line::styled(format!("and {hidden} more"), scene.theme.dim));
    }
    lines
}

pub fn lines(scene: &Scene, width: usize, shown: Range<usize>) -> Vec<Line<'static>> {
    let Scene { state, theme, .. } = *scene;
    let mut lines = Vec::new();
    for (path, file) in state.task.spent.files.iter().take(shown.end).skip(shown.start) {
        let scope = if state.is_follow_up(path) {
            " follow-up"
        } else if state.is_out_of_scope(path) {
            " out of scope"
        } else if file.is_doubtful {
            " may be yours"
        } else {
            ""
        };
        let right = [vec![Span::styled(scope, theme.warn)], counts(scene, file.added, file.removed)].concat();
        let path = fit_end(path, width.saturating_sub(width_of(&right) + 2));
        let status = Span::styled(format!("{} ", file.status()), theme.accent);
        lines.push(spread(vec![status, Span::raw(path)], right, width));
    }
    lines
}

pub fn diff(scene: &Scene, width: usize, enough: usize) -> Vec<Line<'static>> {
    let theme = scene.theme;
    let files = match scene.diff.map(|diff| &diff.files) {
        Some(Ok(files)) => files,
        Some(Err(error)) => return hanging(Span::raw("! "), error, theme.bad, width, usize::MAX),
        None => return Vec::new(),
    };
    let mut lines = Vec::new();
    for file in files {
        if lines.len() >= enough {
            break;
        }
        let path = Span::styled(fit_end(&file.path, width), theme.accent);
        lines.push([path].into_iter().chain(counts(scene, file.added, file.removed)).collect());
        lines.extend(file.lines.iter().take(enough).map(|line| {
            let style = match line.chars().next() {
                Some('+') => theme.added,
                Some('-') => theme.removed,
                Some('@') => theme.dim,
                _ => theme.text,
            };
            Line::styled(fit(line, width), style)
        }));
        lines.push(Line::default());
    }
    lines
}

fn counts(scene: &Scene, added: u32, removed: u32) -> Vec<Span<'static>> {
    let counts = [('+', added, scene.theme.added), ('-', removed, scene.theme.removed)];
    let shown = counts.into_iter().filter(|(_, count, _)| *count > 0);
    shown.map(|(sign, count, style)| Span::styled(format!(" {sign}{count}"), style)).collect()
}
