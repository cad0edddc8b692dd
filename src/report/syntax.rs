//! A file's diff, line by line, with line numbers and the kind of each word. The review and the page both show it.

use std::path::Path;
use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use crate::text::plain_text;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first scope that matches decides, from the innermost outwards.
const SCOPES: [(&str, Token); 10] = [
    ("comment", Token::Comment),
    ("string", Token::String),
    ("constant", Token::Constant),
    ("keyword.operator", Token::Plain),
    ("keyword", Token::Keyword),
    ("storage", Token::Keyword),
    ("entity.name", Token::Name),
    ("support.type", Token::Name),
    ("support.function", Token::Name),
    ("markup.heading", Token::Keyword),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Token {
    Plain,
    Keyword,
    String,
    Comment,
    Constant,
    Name,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    HunkStart,
    /// Something that lines cannot show, such as a rename.
    Remark,
    Same,
    Added,
    Removed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DiffLine {
    pub kind: LineKind,
    /// In the new file, or for a removed line in the old file.
    pub number: Option<u32>,
    /// Without the sign, and without control characters.
    pub words: Vec<(Token, String)>,
}

/// Colours the lines only as far as they are asked for, since a grammar is slow on a long file.
pub struct ColouredDiff {
    lines: Vec<DiffLine>,
    coloured: usize,
    syntax: Option<&'static SyntaxReference>,
    parser: Option<(ParseState, ScopeStack)>,
}

impl ColouredDiff {
    /// `lines` are those of a [`FileDiff`](crate::facts::FileDiff).
    pub fn new<'a>(path: &str, lines: impl IntoIterator<Item = &'a str>) -> Self {
        let path = Path::new(path);
        let names =
            [path.file_name(), path.extension()].into_iter().flatten().filter_map(|name| name.to_str());
        let syntax = names.into_iter().find_map(|name| SYNTAXES.find_syntax_by_extension(name));
        let (mut old, mut new) = (0_u32, 0_u32);
        let line = |line: &str| {
            let (sign, text) = line.split_at_checked(1).unwrap_or((" ", line));
            let (kind, number, text) = match (sign, pattern!(r"^@@ -(\d+)\S* \+(\d+)").captures(line)) {
                (_, Some(starts)) => {
                    [old, new] = [1, 2].map(|side| starts[side].parse().unwrap_or(0));
                    (LineKind::HunkStart, None, line)
                }
                ("@", None) => (LineKind::Remark, None, line.trim_matches(['@', ' '])),
                ("+", None) => (LineKind::Added, Some(new), text),
                ("-", None) => (LineKind::Removed, Some(old), text),
                (_, None) => (LineKind::Same, Some(new), text),
            };
            old += u32::from(matches!(kind, LineKind::Removed | LineKind::Same));
            new += u32::from(matches!(kind, LineKind::Added | LineKind::Same));
            DiffLine {
                kind,
                number,
                words: vec![(Token::Plain, plain_text(&text.replace('\t', "    ")).into_owned())],
            }
        };
        Self { lines: lines.into_iter().map(line).collect(), coloured: 0, syntax, parser: None }
    }

    /// All lines, of which only some may have their colours.
    pub fn lines(&self) -> &[DiffLine] {
        &self.lines
    }

    /// The first `count` lines, with their colours.
    pub fn coloured(&mut self, count: usize) -> &[DiffLine] {
        let count = count.min(self.lines.len());
        for line in self.lines.iter_mut().take(count).skip(self.coloured) {
            match (line.kind, &mut self.parser) {
                (LineKind::HunkStart, _) => {
                    self.parser = self.syntax.map(|it| (ParseState::new(it), ScopeStack::new()));
                }
                // A removed line is no part of the text that the grammar follows.
                (LineKind::Same | LineKind::Added, Some((parser, stack))) => {
                    line.words = words(&line.words[0].1, parser, stack).unwrap_or_else(|| line.words.clone());
                }
                _ => {}
            }
        }
        self.coloured = self.coloured.max(count);
        &self.lines[..count]
    }
}

fn words(text: &str, parser: &mut ParseState, stack: &mut ScopeStack) -> Option<Vec<(Token, String)>> {
    static KNOWN: LazyLock<Vec<(Scope, Token)>> = LazyLock::new(|| {
        SCOPES.iter().filter_map(|(name, token)| Some((Scope::new(name).ok()?, *token))).collect()
    });
    let line = format!("{text}\n");
    let mut words: Vec<(Token, String)> = Vec::new();
    for (piece, change) in ScopeRegionIterator::new(&parser.parse_line(&line, &SYNTAXES).ok()?, &line) {
        stack.apply(change).ok()?;
        let known =
            stack.scopes.iter().rev().find_map(|scope| KNOWN.iter().find(|(it, _)| it.is_prefix_of(*scope)));
        let (token, piece) = (known.map_or(Token::Plain, |(_, token)| *token), piece.trim_end_matches('\n'));
        match words.last_mut() {
            Some((last, text)) if *last == token => text.push_str(piece),
            _ if piece.is_empty() => {}
            _ => words.push((token, piece.to_owned())),
        }
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_get_their_numbers_and_words_their_kinds() {
        let lines = ["@@ -7,2 +9,2 @@", " def add():", "-    pass", "+    return 'x'  # why"];
        let mut diff = ColouredDiff::new("src/calc.py", lines);
        let lines = diff.coloured(usize::MAX);
        assert_eq!(
            lines.iter().map(|line| line.number).collect::<Vec<_>>(),
            [None, Some(9), Some(8), Some(10)]
        );
        let marked = lines[3].words.iter().filter(|(token, _)| *token != Token::Plain);
        assert_eq!(
            marked.map(|(token, text)| (*token, text.as_str())).collect::<Vec<_>>(),
            [(Token::Keyword, "return"), (Token::String, "'x'"), (Token::Comment, "# why")]
        );
    }
}
