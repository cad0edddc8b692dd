//! Decides whether a call has taught its thread anything.
//!
//! An equal output is not enough for a repeat. Each of several searches that find nothing rules something out, and
//! each of several actions that print "OK" has done its own work. So the question must be the same too.

use std::collections::HashSet;

use super::FinishedCall;
use crate::evidence::{Verdict, digest};
use crate::facts::{Action, Call, CheckKind, Recent, Seen, hash};
use crate::text::clip;

/// A shorter output may be a fixed phrase, such as "No files found". A longer output has content of its own.
const MAX_PHRASE_BYTES: usize = 300;
/// A longer command is a program, and its numbers are no counter.
const MAX_COMPARED_COMMAND_BYTES: usize = 2_000;
const COMPARED_OUTPUT_BYTES: usize = 16 << 10;

/// What one thread has seen since the files last changed.
#[derive(Default)]
pub struct KnownResults {
    counts: Recent<u64, u32>,
    /// What the thread's tools, other than the shell, have been asked about.
    subjects: Seen,
}

pub struct Lesson {
    /// How often the thread had learned the same before.
    pub repeats: u32,
    /// The very same read or check had given this result before.
    pub is_exact_repeat: bool,
    /// The output has only words of the command itself.
    pub is_echo: bool,
    /// Another failure with one of these hashes is this command failing again in the same way.
    pub failure_hashes: Vec<u64>,
}

impl KnownResults {
    pub fn learn(&mut self, finished: &FinishedCall) -> Lesson {
        let &FinishedCall { call, output, reading, is_invalid } = finished;
        let output = output.trim();
        let result = digest(call.action, output).unwrap_or_default();
        let is_phrase = output.len() <= MAX_PHRASE_BYTES;
        let is_read = call.action == Action::Read;
        // One command is another question in another folder.
        let folder = call.steps.last().and_then(|step| step.folder.as_deref());
        let failure = reading.and_then(|reading| match &reading.verdict {
            Verdict::Failed(failure) => Some(failure.fingerprint.as_str()),
            Verdict::Passed { .. } => None,
        });

        let mut exact = vec![hash((&call.key, &result))];
        exact.extend(failure.map(|fingerprint| hash((&call.key, fingerprint))));
        if let Some(reading) = reading.filter(|reading| reading.check.kind != CheckKind::Script) {
            // A check that is run again behind another filter shows other lines, and so is no repeat.
            exact.push(hash((reading.check.identity(), folder, &result)));
        }
        let mut repeats = self.count(&exact);
        if is_read && !call.is_shell && !is_invalid {
            // When a read tool is asked for a file again, it may only say that the file has not changed.
            let earlier_reads = self.count(&[hash(&call.key)]);
            if is_phrase {
                repeats = repeats.max(earlier_reads);
            }
        }
        let is_exact_repeat = repeats > 0;

        let mut variants = Vec::new();
        // The subject is only a part of a tool's input. With an equal subject, some other part has changed.
        let is_comparable = call.is_shell || self.subjects.insert(&call.subject);
        // Every edit, and every start of a sub-agent, gets the same confirmation, whatever it did.
        let is_confirmation = matches!(call.action, Action::Edit | Action::Delegate) && !is_invalid;
        if is_comparable && !is_confirmation && call.subject.len() <= MAX_COMPARED_COMMAND_BYTES {
            let question = hash((without_flags_and_counters(&call.subject), folder));
            variants.push(hash((question, &result)));
            variants.extend(failure.map(|fingerprint| hash((question, fingerprint))));
            if !is_read && let Some(masked) = without_own_numbers(call, output) {
                variants.push(hash((question, digest(call.action, &masked))));
            }
        }
        repeats = repeats.max(self.count(&variants));

        let echo = if is_phrase && !is_read { words_beside_echo(call, output) } else { None };
        let is_known_content = !(is_phrase || is_confirmation || (is_read && is_invalid));
        let is_known_error = finished.has_failed() && !is_read && !output.is_empty();
        let mut others = Vec::from_iter(echo);
        if is_known_content || is_known_error {
            let program = call.commands.first().and_then(|command| command.split(' ').next());
            others.push(if is_read { hash(&result) } else { hash((program, folder, &result, "output")) });
        }
        repeats = repeats.max(self.count(&others));

        let failure_hashes = if finished.has_failed() { [exact, variants].concat() } else { Vec::new() };
        Lesson { repeats, is_exact_repeat, is_echo: echo.is_some(), failure_hashes }
    }

    /// Counts each of these results, and returns how often the most frequent one had been seen before.
    fn count(&mut self, results: &[u64]) -> u32 {
        let before: Vec<u32> =
            results.iter().map(|result| self.counts.get(result).copied().unwrap_or(0)).collect();
        for (result, count) in results.iter().zip(&before) {
            self.counts.insert(*result, count.saturating_add(1));
        }
        before.into_iter().max().unwrap_or(0)
    }
}

/// The words of a command that say what the command asks for.
fn without_flags_and_counters(command: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut is_redirected = false;
    for word in command.split_whitespace() {
        let value = match word.strip_prefix('-') {
            Some(flag) => flag.split_once('=').map_or("", |(_, value)| value),
            None => word,
        };
        // `test_1.py` and `test_2.py` are two files, and not one file with a counter.
        let is_input_file = !is_redirected && pattern!(r#"^[^>]*\.[A-Za-z]{1,5}['";]?$"#).is_match(value);
        if is_input_file {
            words.push(value.to_owned());
        } else if value.chars().any(|character| !character.is_ascii_digit()) {
            words.push(value.replace(|character: char| character.is_ascii_digit(), ""));
        }
        is_redirected = word.ends_with('>');
    }
    words
}

/// The output without the numbers that the call itself has. `None` if the call has no number.
fn without_own_numbers(call: &Call, output: &str) -> Option<String> {
    let number = pattern!("[0-9]+");
    let own: HashSet<&str> = number.find_iter(&call.subject).map(|found| found.as_str()).collect();
    if own.is_empty() {
        return None;
    }
    let mask =
        |found: &regex::Captures| if own.contains(&found[0]) { String::new() } else { found[0].to_owned() };
    Some(number.replace_all(&clip(output, COMPARED_OUTPUT_BYTES), mask).into_owned())
}

/// If the output has only words of the command, a hash of the command's other words.
fn words_beside_echo(call: &Call, output: &str) -> Option<u64> {
    if !call.is_shell || call.subject.len() > MAX_COMPARED_COMMAND_BYTES {
        return None;
    }
    let command = call.subject.replace("\\n", " ");
    let printed: HashSet<&str> = words(output).collect();
    let given: HashSet<&str> = words(&command).collect();
    let others: Vec<&str> = words(&command).filter(|word| !printed.contains(word)).collect();
    (!printed.is_empty() && printed.is_subset(&given)).then(|| hash((others, "echo")))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}
