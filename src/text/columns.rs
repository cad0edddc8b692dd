//! Lays text out in a terminal's columns, where a Chinese character takes two.

use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `text` with spaces after it, up to `width`. The width of `format!` counts characters, and not columns.
pub fn pad(text: impl ToString, width: usize) -> String {
    let text = text.to_string();
    let spaces = width.saturating_sub(text.width());
    text + &" ".repeat(spaces)
}

/// `text` with spaces before it, up to `width`.
pub fn pad_start(text: impl ToString, width: usize) -> String {
    let text = text.to_string();
    " ".repeat(width.saturating_sub(text.width())) + &text
}

/// The width of the widest text.
pub fn widest<T: ToString>(texts: impl IntoIterator<Item = T>) -> usize {
    texts.into_iter().map(|text| text.to_string().width()).max().unwrap_or(0)
}

/// Wraps at spaces and between Chinese characters. A word or a path stays whole, so that it can be copied.
pub fn wrapping(width: usize) -> Options<'static> {
    Options::new(width.max(1))
        .break_words(false)
        .wrap_algorithm(WrapAlgorithm::FirstFit)
        .word_splitter(WordSplitter::NoHyphenation)
        .word_separator(WordSeparator::Custom(words))
}

/// Unicode's own rules also break after a `/` or a `-`, so those breaks are taken back.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let is_wide = |character: Option<char>| character.and_then(UnicodeWidthChar::width) == Some(2);
    let in_path = |end: usize| {
        let is_edge = |character: char| character.is_whitespace() || "，。；：、（）“”".contains(character);
        let mut sides = line[..end].rsplit(is_edge).take(1).chain(line[end..].split(is_edge).take(1));
        sides.clone().all(|side| !side.is_empty()) && sides.any(|side| side.contains('/'))
    };
    let has_slash = line.contains('/');
    let (mut start, mut end) = (0, 0);
    Box::new(WordSeparator::UnicodeBreakProperties.find_words(line).filter_map(move |piece| {
        end += piece.word.len() + piece.whitespace.len();
        let is_beside_wide = is_wide(piece.word.chars().next_back()) || is_wide(line[end..].chars().next());
        let may_break = end == line.len()
            || !piece.whitespace.is_empty()
            || (is_beside_wide && !(has_slash && in_path(end)));
        may_break.then(|| Word::from(&line[std::mem::replace(&mut start, end)..end]))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_and_a_hyphenated_word_stay_whole() {
        assert_eq!(
            textwrap::wrap("see src/very-long/name.rs and follow-up", wrapping(12)),
            ["see", "src/very-long/name.rs", "and", "follow-up"]
        );
        assert_eq!(
            textwrap::wrap("改动了 文档/说明.md，其余", wrapping(14)),
            ["改动了", "文档/说明.md，", "其余"]
        );
    }

    #[test]
    fn chinese_wraps_between_characters_and_never_before_a_stop() {
        assert_eq!(textwrap::wrap("测试仍然失败。请重试", wrapping(12)), ["测试仍然失", "败。请重试"]);
    }

    #[test]
    fn padding_counts_columns() {
        assert_eq!([pad("目标", 6), pad_start("目标", 5)], ["目标  ", " 目标"]);
    }
}
