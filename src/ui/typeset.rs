//! Fits text into terminal cells. All untrusted text passes through here, and loses its control characters.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::plain_text;

/// One line of at most `width` columns, with an ellipsis where it was cut.
pub fn fit(text: &str, width: usize) -> String {
    let line = plain_text(text).replace('\n', " ");
    if line.width() <= width {
        return line;
    }
    let mut used = 1;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= width
    };
    line.chars().take_while(fits).chain((width > 0).then_some('…')).collect()
}

/// Like [`fit`], but keeps the end, where paths differ most.
pub fn fit_end(text: &str, width: usize) -> String {
    let reversed = |text: &str| text.chars().rev().collect::<String>();
    let text = plain_text(text);
    if text.width() <= width { text.replace('\n', " ") } else { reversed(&fit(&reversed(&text), width)) }
}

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
