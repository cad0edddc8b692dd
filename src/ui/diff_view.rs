//! Draws the lines of a diff, with line numbers and syntax colours.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthChar;

use crate::config::Theme;
use crate::report::syntax::{DiffLine, LineKind, Token};

const NUMBER_WIDTH: usize = 4;

/// One line of a diff, on as many rows as it needs. `is_chosen` marks the lines that a revert would take.
pub fn rows(line: &DiffLine, is_chosen: bool, theme: &Theme, width: usize) -> Vec<Line<'static>> {
    let (sign, sign_style) = match line.kind {
        LineKind::Added => ('+', theme.added.bold()),
        LineKind::Removed => ('-', theme.removed),
        LineKind::Same | LineKind::HunkStart | LineKind::Remark => (' ', theme.dim),
    };
    let mark = || Span::styled(if is_chosen { "▌" } else { " " }, theme.accent);
    let number = line.number.map(|number| number.to_string()).unwrap_or_default();
    let gutter = Span::styled(format!("{number:>NUMBER_WIDTH$} {sign}"), sign_style);
    let indent = gutter.width();
    let room = width.saturating_sub(indent + 1).max(2);
    let mut rows = vec![vec![mark(), gutter]];
    let mut used = 0;
    for (token, word) in &line.words {
        let style = match line.kind {
            LineKind::HunkStart if is_chosen => theme.accent,
            LineKind::HunkStart => theme.dim,
            LineKind::Remark => theme.warn,
            LineKind::Removed => theme.removed,
            LineKind::Added if *token == Token::Plain => theme.added,
            LineKind::Added | LineKind::Same => style_of(*token, theme),
        };
        let mut start = 0;
        for (index, character) in word.char_indices() {
            let columns = character.width().unwrap_or(0);
            if used + columns > room {
                rows.last_mut()
                    .into_iter()
                    .for_each(|row| row.push(Span::styled(word[start..index].to_owned(), style)));
                rows.push(vec![mark(), Span::styled(format!("{:>indent$}", '↪'), sign_style)]);
                (start, used) = (index, 0);
            }
            used += columns;
        }
        rows.last_mut().into_iter().for_each(|row| row.push(Span::styled(word[start..].to_owned(), style)));
    }
    rows.into_iter().map(Line::from).collect()
}

fn style_of(token: Token, theme: &Theme) -> Style {
    match token {
        Token::Plain => theme.text,
        Token::Keyword => theme.keyword,
        Token::String => theme.string,
        Token::Comment => theme.comment,
        Token::Constant => theme.constant,
        Token::Name => theme.name,
    }
}
