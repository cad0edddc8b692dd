//! Fits text into terminal cells. All untrusted text passes through here, and loses its control characters.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType};

use crate::config::Theme;
use crate::text::{plain_text, wrapping};

pub use crate::report::{fit, fit_end};

/// At most `max_lines` lines, and at least one.
pub fn wrap(text: &str, width: usize, max_lines: usize) -> Vec<String> {
    let text = plain_text(text).replace('\n', " ");
    // Only a word that is wider than a whole line is broken, since the screen would cut its end off.
    let mut lines: Vec<String> =
        textwrap::wrap(&text, wrapping(width).break_words(true)).into_iter().map(Into::into).collect();
    if lines.len() > max_lines.max(1) {
        lines.truncate(max_lines.max(1));
        let last = lines.pop().unwrap_or_default();
        lines.push(fit(&format!("{last}…"), width));
    }
    lines
}

/// `text` wrapped beside `label`, with a hanging indent.
pub fn hanging(
    label: Span<'static>,
    text: &str,
    style: Style,
    width: usize,
    max_lines: usize,
) -> Vec<Line<'static>> {
    let indent = label.width();
    let labels = std::iter::once(label).chain(std::iter::repeat(Span::raw(" ".repeat(indent))));
    let lines = wrap(text, width.saturating_sub(indent), max_lines);
    labels.zip(lines).map(|(label, line)| Line::from(vec![label, Span::styled(line, style)])).collect()
}

/// `left`, then `right` against the far edge.
pub fn spread(mut left: Vec<Span<'static>>, right: Vec<Span<'static>>, width: usize) -> Line<'static> {
    left.push(Span::raw(" ".repeat(width.saturating_sub(width_of(&left) + width_of(&right)))));
    left.extend(right);
    Line::from(left)
}

pub fn width_of(spans: &[Span]) -> usize {
    spans.iter().map(Span::width).sum()
}

/// "key what", for each key that fits. The keys come in the order of their importance.
pub fn key_hints(hints: &[(&str, &str)], theme: &Theme, width: usize) -> Vec<Span<'static>> {
    let mut spans = Vec::new();
    for (key, what) in hints {
        let hint = [
            Span::styled(format!(" {key}"), Style::new().bold()),
            Span::styled(format!(" {what} "), theme.text),
        ];
        if width_of(&spans) + width_of(&hint) <= width + 1 {
            spans.extend(hint);
        }
    }
    spans
}

/// A frame with a title. The frame of the pane that has the keys differs also where there are no colours.
pub fn pane(title: &str, has_focus: bool, theme: &Theme, width: u16) -> Block<'static> {
    let title = Line::styled(format!(" {} ", fit(title, usize::from(width).saturating_sub(4))), theme.accent);
    let (kind, style) =
        if has_focus { (BorderType::Thick, theme.accent) } else { (BorderType::Rounded, theme.border) };
    Block::bordered().border_type(kind).border_style(style).title(title)
}

/// " +3 -1", without a count that is 0.
pub fn line_counts(added: u32, removed: u32, theme: &Theme) -> Vec<Span<'static>> {
    let counts = [('+', added, theme.added), ('-', removed, theme.removed)];
    let shown = counts.into_iter().filter(|(_, count, _)| *count > 0);
    shown.map(|(sign, count, style)| Span::styled(format!(" {sign}{count}"), style)).collect()
}

/// The first visible row of a list, moved as little as keeps `selected` in view.
pub fn keep_in_view(first: &mut usize, selected: usize, height: usize) -> usize {
    *first = (*first).clamp((selected + 1).saturating_sub(height.max(1)), selected);
    *first
}
