//! The message of the one commit with which a task lands on the plan's branch.

use itertools::Itertools;

use crate::text::{Language, list_first, one_line, redact_and_clip};

const LINE_CHARS: usize = 72;
const BODY_BYTES: usize = 2_000;
const TRAILER: &str = "Plan-Task";

/// Asks the author for a message. Only the author knows what was done, and the request costs no extra response.
pub const REQUEST: &str = "End your last message with `Commit message:` and a commit message for this \
     task's whole change: a subject of up to 72 characters, and a body if one is needed.";

pub struct Landing<'a> {
    pub plan: &'a str,
    pub goal: &'a str,
    pub task: &'a str,
    /// The subject that the plan's file gives.
    pub title: Option<&'a str>,
    /// The message that the agent has proposed, or has committed with.
    pub proposal: Option<&'a str>,
    pub files: &'a [String],
}

impl Landing<'_> {
    pub fn message(&self) -> String {
        let proposal = redact_and_clip(self.proposal.unwrap_or_default(), BODY_BYTES);
        let (proposed_subject, body) = proposal.split_once('\n').unwrap_or((&proposal, ""));
        let proposed_subject = one_line(proposed_subject.trim_end_matches(['.', '。']), LINE_CHARS);
        let subject = match (self.title, proposed_subject.as_str()) {
            (Some(title), _) => one_line(title, usize::MAX),
            (None, "") => self.subject_from_files(),
            (None, proposed) => proposed.to_owned(),
        };
        let origin = format!("One task of the plan: {}", one_line(self.goal, 200));
        let body = textwrap::fill(if body.trim().is_empty() { &origin } else { body.trim() }, wrapping());
        [subject, body, trailer(self.plan, self.task)].join("\n\n")
    }

    fn subject_from_files(&self) -> String {
        let with = |shown| format!("{}: update {}", self.task, list_first(self.files, shown));
        let subjects = Language::English.write(|| [3, 2, 1].map(with));
        let fitting = subjects.iter().find_or_last(|subject| subject.chars().count() <= LINE_CHARS);
        one_line(fitting.map_or(self.task, String::as_str), LINE_CHARS)
    }
}

/// A path or an address stays on one line.
fn wrapping() -> textwrap::Options<'static> {
    textwrap::Options::new(LINE_CHARS)
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
}

/// The last line of a landed task's message.
pub fn trailer(plan: &str, task: &str) -> String {
    format!("{TRAILER}: {plan}/{task}")
}

/// A landing that was cut short leaves its commit on the task's branch, where the next landing finds the message.
pub fn without_trailer(message: &str) -> &str {
    message.rsplit_once(&format!("\n\n{TRAILER}: ")).map_or(message, |(before, _)| before)
}

/// The message of the commits that keep a task's work until it lands.
pub fn in_progress(task: &str) -> String {
    format!("{task}: work in progress")
}

/// Splits an agent's last message into what it reports and the commit message that it proposes.
pub fn split(message: &str) -> (&str, Option<&str>) {
    let marker = pattern!(r"(?im)^[#*_> \t]*commit message[*_]*[:：][*_]*").find_iter(message).last();
    let Some(marker) = marker else { return (message, None) };
    let rest = message[marker.end()..].trim();
    let fenced = pattern!(r"(?s)\A```\w*\n(.*?)\n```|\A`([^`\n]+)`\z").captures(rest);
    let proposal = fenced.map_or(rest, |found| found.extract::<1>().1[0].trim());
    (message[..marker.start()].trim_end(), Some(proposal).filter(|text| !text.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(title: Option<&str>, last_message: &str, files: &[&str]) -> String {
        let files: Vec<String> = files.iter().map(ToString::to_string).collect();
        let proposal = split(last_message).1;
        Landing { plan: "plan-k3f9", goal: "Add login", task: "model", title, proposal, files: &files }
            .message()
    }

    #[test]
    fn a_proposal_is_read_however_the_agent_marks_it_up() {
        for written in [
            "Done.\n\nCommit message: Add a User model.",
            "Done.\n\n**Commit message:** `Add a User model`",
            "Done.\n### Commit Message:\n```text\nAdd a User model\n```\nAnything else?",
        ] {
            assert_eq!(split(written).0, "Done.");
            assert_eq!(
                message(None, written, &["user.rs"]),
                "Add a User model\n\nOne task of the plan: Add login\n\nPlan-Task: plan-k3f9/model"
            );
        }
    }

    #[test]
    fn the_title_comes_first_and_the_files_last() {
        let proposed = format!("Commit message:\nAdd it\n\n{}", "word ".repeat(20));
        let titled = message(Some("Store users"), &proposed, &[]);
        assert_eq!(titled.lines().map(str::len).take(4).collect::<Vec<_>>(), [11, 0, 69, 29]);
        assert!(message(None, "Done.", &["a.rs", "b.rs"]).starts_with("model: update a.rs, b.rs\n\n"));
        let long = "folder/".repeat(5);
        let subject = message(None, "", &[&long, &long, &long]).lines().next().unwrap().to_owned();
        assert_eq!(subject, format!("model: update {long} and 2 more"));
    }
}
