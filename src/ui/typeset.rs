//! Fits text into terminal cells. All untrusted text passes through here, and loses its control characters.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

pub use crate::report::{fit, fit_end};
use crate::text::plain_text;

/// At most `max_lines` lines, and at least one.
pub fn wrap(text: &str, width: usize, max_lines: usize) -> Vec<String> {
    let text = plain_text(text).replace('\n', " ");
    let mut lines: Vec<String> = textwrap::wrap(&text, width.max(1)).into_iter().map(Into::into).collect();
    if lines.len() > max_lines.max(1) {
        let rest = lines.split_off(max_lines.max(1) - 1).join(" ");
        lines.push(fit(&rest, width));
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
