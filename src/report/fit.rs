//! Cuts text to a number of terminal columns, and drops its control characters.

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
