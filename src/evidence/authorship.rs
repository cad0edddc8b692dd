//! Decides whether one call is evidence that the agent made a change.
//!
//! A false positive makes a rollback revert the person's work, while a false negative only costs a key press. So a
//! broad target, such as "any file that `xargs` passes on", is never enough: the change must also fit the command.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::Path;

use crate::facts::{Call, Certainty, Change, Effect, Matcher, Pace, Place};
use crate::text::path_text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// The change is of the kind that the command makes.
    Inferred,
    /// The call names the path.
    Named,
}

type Words<'a> = LazyCell<HashSet<&'a str>, Box<dyn FnOnce() -> HashSet<&'a str> + 'a>>;

/// A call that may have made a change.
pub struct Suspect<'a> {
    pub call: &'a Call,
    root: &'a Path,
    /// The call began so recently that a person is unlikely to have saved a file since.
    is_recent: bool,
    named: HashSet<&'a String>,
    matchers: Vec<Matcher<'a>>,
    words: Words<'a>,
}

impl<'a> Suspect<'a> {
    pub fn new(call: &'a Call, root: &'a Path, is_recent: bool) -> Self {
        let words = move || {
            let texts = call.steps.iter().flat_map(|step| &step.words).chain([&call.subject]);
            let words = texts.flat_map(|text| {
                text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_')
            });
            // In `printf 'a\nb'`, the second word is `b`.
            words.flat_map(|word| [word, word.strip_prefix(['n', 't']).unwrap_or(word)]).collect()
        };
        let words: Words = LazyCell::new(Box::new(words));
        let matchers = call.targets.iter().map(|target| target.matcher()).collect();
        Self { call, root, is_recent, named: call.paths().collect(), matchers, words }
    }

    pub fn basis(&self, change: &Change) -> Option<Basis> {
        let covering: Vec<&Matcher> = self.covering(change).collect();
        // A rollback would remove the only copy of what was moved in.
        let is_moved_in = change.renamed_from.is_none()
            && change.after.is_some()
            && covering.iter().any(|matcher| matcher.target.effect == Effect::MoveIn);
        if is_moved_in {
            return None;
        }
        if change.paths().any(|path| self.named.contains(path)) {
            return Some(Basis::Named);
        }
        covering.into_iter().filter_map(|matcher| self.basis_in(matcher, change)).max()
    }

    /// The effects of the targets that cover this change.
    pub fn effects_on(&self, change: &Change) -> Vec<Effect> {
        self.covering(change).map(|matcher| matcher.target.effect).collect()
    }

    fn covering(&self, change: &Change) -> impl Iterator<Item = &Matcher<'a>> {
        let paths: Vec<_> = change.paths().map(|path| self.root.join(path_text::unescape(path))).collect();
        // A command may create the folders above its target.
        let is_new_folder = change.path.ends_with('/') && change.before.is_none();
        self.matchers.iter().filter(move |matcher| {
            let leads_to_target = |path: &Path| is_new_folder && matcher.file.starts_with(path);
            paths.iter().any(|path| matcher.covers(path) || leads_to_target(path))
        })
    }

    /// The change must be of a kind that the target's effect can make. A target that is only a guess needs more
    /// evidence: the timing, the file's name or the changed words.
    fn basis_in(&self, matcher: &Matcher, change: &Change) -> Option<Basis> {
        let target = matcher.target;
        let clues = &change.clues;
        let pace = self.call.pace();
        let is_rename = change.renamed_from.is_some();
        let is_new = change.before.is_none();
        let is_deleted = change.after.is_none();
        // An ignored file is often a database, which the person's own programs may write to at any moment.
        let may_be_in_use = change.place == Place::Ignored && !is_new && !is_deleted;
        let is_immediate = self.is_recent && pace == Pace::Brief && !may_be_in_use;
        let fits = match target.effect {
            Effect::Substitute | Effect::Format => !is_new && !is_deleted && !is_rename,
            Effect::Remove | Effect::MoveAway | Effect::Clean | Effect::CleanIgnored => {
                is_deleted || is_rename
            }
            Effect::MoveIn => is_rename,
            Effect::Touch => is_new || is_deleted || change.added + change.removed == 0,
            Effect::Append | Effect::Overwrite | Effect::CopyIn | Effect::Generate => !is_deleted,
            Effect::Edit | Effect::Discard => true,
        };
        let is_inferred = match (target.effect, target.certainty) {
            _ if !fits => false,
            (Effect::Format, _) => clues.is_reformatting || (pace <= Pace::Writer && clues.adds_nothing),
            (Effect::Generate, Certainty::Guess) => pace <= Pace::Writer && is_new && !is_prose(&change.path),
            (Effect::Generate, _) => true,
            (Effect::Discard, _) => {
                clues.is_in_git || is_deleted || (is_immediate && matcher.file.ends_with(&change.path))
            }
            (_, Certainty::Sure | Certainty::Possible) => return Some(Basis::Named),
            // An editor with autosave may write at any moment, so the changed words decide if they are known.
            (Effect::Substitute, Certainty::Guess) if clues.new_words.is_some() && !self.computes_text() => {
                has_stem(matcher) || self.contains_changed_words(change)
            }
            (_, Certainty::Guess) => {
                is_immediate || is_rename || has_stem(matcher) || self.contains_changed_words(change)
            }
        };
        // Formatters and generators leave ignored files alone.
        let is_tool = matches!(target.effect, Effect::Format | Effect::Generate);
        (is_inferred && !(is_tool && change.place != Place::Project)).then_some(Basis::Inferred)
    }

    /// Whether the command may write words that its text does not have, as `s/(a)(b)/\2\1/` does.
    fn computes_text(&self) -> bool {
        self.call.steps.iter().flat_map(|step| &step.words).any(|word| word.contains(['\\', '$', '&']))
    }

    /// Whether the command's text has every word that the change adds, or a word that the change only removes.
    fn contains_changed_words(&self, change: &Change) -> bool {
        let is_in_command = |word: &String| self.words.contains(word.as_str());
        // A substitution may replace a part of a word, as `s/get/fetch/` does in `getUser`.
        let is_derived = |word: &String| {
            let parts = self.words.iter().filter(|part| part.len() >= 3);
            let mut added_parts = parts.clone().filter(|new| word.contains(**new));
            added_parts
                .any(|new| parts.clone().any(|old| change.clues.lost_words.contains(&word.replace(new, old))))
        };
        match change.clues.new_words.as_deref() {
            None => false,
            Some([]) => change.clues.is_reformatting || change.clues.lost_words.iter().any(is_in_command),
            Some(words) => words.iter().all(|word| is_in_command(word) || is_derived(word)),
        }
    }
}

/// Whether a pattern fixes a part of the file's name, as `test_*.py` does and `*.py` does not.
fn has_stem(matcher: &Matcher) -> bool {
    let name =
        matcher.target.pattern.as_deref().and_then(|pattern| pattern.rsplit('/').next()).unwrap_or_default();
    !name.starts_with(['*', '{']) && !name.is_empty()
}

fn is_prose(path: &str) -> bool {
    [".md", ".txt", ".rst", ".org", ".docx"].iter().any(|extension| path.ends_with(extension))
}

/// The words in the lines of a command's output that report a written file.
///
/// A listing, a status and a traceback name files too, so a line needs a verb of writing.
pub fn written_according_to(output: &str) -> HashSet<&str> {
    let verb = pattern!(concat!(
        r"(?i)(?-u:\b)(?:wrote|writ(?:e|ing|ten)|creat(?:e|ed|ing)|generat(?:ed|ing)|updat(?:ed|ing)|sav(?:ed|ing)",
        r"|(?:re)?formatted|fix(?:ed|ing)|patch(?:ed|ing)|rewr(?:ote|iting)|inflating|extracting|emitted)(?-u:\b)[^/._-]",
        r"|(?-u:\b)(?:written|created|generated|updated|saved|formatted|fixed)$|生成|写入|保存|创建|更新",
    ));
    // `git commit` lists whatever was staged in this way.
    let lines =
        output.lines().take(20_000).filter(|line| !line.starts_with(" create mode ") && verb.is_match(line));
    let words =
        lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'`:,()[]：，。".contains(c)));
    let words = words.map(|word| word.trim_start_matches("./").trim_end_matches('.'));
    words.filter(|word| !word.is_empty()).collect()
}
