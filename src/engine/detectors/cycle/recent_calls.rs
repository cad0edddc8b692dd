//! The latest calls of one thread since the files last changed, and the rules by which those calls are a cycle.

use std::collections::VecDeque;

use itertools::Itertools;

use super::FinishedCall;
use super::lesson::Lesson;
use crate::evidence::Verdict;
use crate::text::{Message, excerpt, list_first, masked_line};

const KEPT_CALLS: usize = 24;
/// A cycle is this many repeats among the latest [`WINDOW`] calls, with one result seen for the third time.
const REPEATS_IN_CYCLE: usize = 6;
const WINDOW: usize = 8;
/// A cycle is also this many equal failures of one command, or this many failed edits, among the kept calls.
const FAILURES_IN_CYCLE: usize = 5;
/// With no other call between them, fewer equal failures are enough. At the fifth equal call, some agents end their
/// own run as if the work were done.
const FAILURES_IN_A_ROW: usize = 4;
const TITLE_CHARS: usize = 50;
const ERROR_CHARS: usize = 160;

#[derive(Default)]
pub struct RecentCalls(VecDeque<Entry>);

struct Entry {
    /// Empty for a call that no message can name.
    title: String,
    lesson: Lesson,
    is_failed_edit: bool,
}

impl RecentCalls {
    /// Returns a message if this call completes a cycle.
    pub fn add(&mut self, finished: &FinishedCall, lesson: Lesson, is_failed_edit: bool) -> Option<Message> {
        let may_be_named = lesson.repeats > 0 || is_failed_edit;
        let title = if may_be_named { excerpt(&finished.call.title(), TITLE_CHARS) } else { String::new() };
        if self.0.len() == KEPT_CALLS {
            self.0.pop_front();
        }
        self.0.push_back(Entry { title, lesson, is_failed_edit });
        let message = self
            .failed_edits(finished)
            .or_else(|| self.same_failures(finished))
            .or_else(|| self.repeats())?;
        self.0.clear();
        Some(message)
    }

    fn failed_edits(&self, latest: &FinishedCall) -> Option<Message> {
        let failed = self.0.iter().filter(|entry| entry.is_failed_edit);
        let count = failed.clone().count();
        (count >= FAILURES_IN_CYCLE).then(|| {
            msg!("The agent repeats itself: %{count} edits did not apply, and no file changed: %{titles}.%{error}", count, titles = titles(failed), error = error(latest))
        })
    }

    fn same_failures(&self, latest: &FinishedCall) -> Option<Message> {
        let Entry { title, lesson, .. } = self.0.back()?;
        let is_same = |entry: &&Entry| {
            entry.lesson.failure_hashes.iter().any(|own| lesson.failure_hashes.contains(own))
        };
        let count = self.0.iter().filter(is_same).count();
        let in_a_row = self.0.iter().rev().take_while(is_same).count();
        (count >= FAILURES_IN_CYCLE || in_a_row >= FAILURES_IN_A_ROW).then(|| {
            msg!("The agent repeats itself: `%{title}` failed %{count} times the same way, with no file changed between.%{error}", title, count, error = error(latest))
        })
    }

    fn repeats(&self) -> Option<Message> {
        let window = self.0.iter().skip(self.0.len().saturating_sub(WINDOW));
        let repeats = window.clone().filter(|entry| entry.lesson.repeats > 0);
        let count = repeats.clone().count();
        if count < REPEATS_IN_CYCLE || repeats.clone().all(|entry| entry.lesson.repeats < 2) {
            return None;
        }
        let echoes = repeats.clone().filter(|entry| entry.lesson.is_echo).count();
        let finding = match echoes {
            0 => msg!("brought results already seen"),
            _ if echoes == count => msg!("only printed their own arguments"),
            _ => msg!("brought results already seen or only printed their own arguments"),
        };
        Some(msg!(
            "The agent repeats itself: %{count} of the last %{window} calls %{finding}, with no file changed: %{titles}.",
            count,
            window = window.len(),
            finding,
            titles = titles(repeats)
        ))
    }
}

fn titles<'a>(entries: impl Iterator<Item = &'a Entry>) -> Message {
    list_first(entries.map(|entry| &entry.title).unique().map(|title| format!("`{title}`")), 3)
}

/// A sentence with the call's error, or nothing if the call printed none.
fn error(finished: &FinishedCall) -> Message {
    let text = match finished.reading.map(|reading| &reading.verdict) {
        Some(Verdict::Failed(failure)) => failure.headline.clone(),
        _ if finished.is_invalid => {
            // An edit's error goes on to quote the file, which may be private.
            let first_line = finished.output.trim().lines().next().unwrap_or_default();
            masked_line(first_line, ERROR_CHARS)
        }
        _ => String::new(),
    };
    if text.is_empty() { Message::default() } else { msg!(" The latest error: %{text}", text) }
}
