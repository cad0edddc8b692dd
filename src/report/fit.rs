//! Cuts or wraps text to a number of terminal columns, and drops its control characters.

use std::os::fd::AsFd;

use itertools::Itertools;
use regex::Captures;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::{plain_text, wrapping};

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

/// The columns of the terminal that a stream goes to. `None` for a file or a pipe.
pub fn width_of_terminal(stream: impl AsFd) -> Option<usize> {
    rustix::termios::tcgetwinsize(stream).ok().map(|size| usize::from(size.ws_col)).filter(|width| *width > 0)
}

/// Wraps each line that is too long. The rest of a line stands under the start of its text, after any label.
pub fn wrapped(text: &str, width: Option<usize>) -> String {
    const JOINED: &str = "\u{a0}";
    let Some(width) = width else { return text.to_owned() };
    let wrap = |line: &str| {
        if line.width() <= width {
            return line.to_owned();
        }
        let label = pattern!(r"^ *(?:\S+(?: \S+){0,3}  +)?").find(line).map_or("", |label| label.as_str());
        let label = if label.width() > width / 2 { "" } else { label };
        let indent = " ".repeat(label.width());
        // A command stays on one line, so that it can be copied.
        let rest = pattern!("`[^`]{1,50}`")
            .replace_all(&line[label.len()..], |code: &Captures| code[0].replace(' ', JOINED));
        textwrap::fill(&rest, wrapping(width).initial_indent(label).subsequent_indent(&indent))
            .replace(JOINED, " ")
    };
    text.split('\n').map(wrap).join("\n")
}

/// Like [`fit`], but keeps the end, where paths differ most.
pub fn fit_end(text: &str, width: usize) -> String {
    let reversed = |text: &str| text.chars().rev().collect::<String>();
    let text = plain_text(text);
    if text.width() <= width { text.replace('\n', " ") } else { reversed(&fit(&reversed(&text), width)) }
}
