//! A chat's prompts and tasks. Each prompt of the person's refills the limits, and only some prompts begin a task.

use std::collections::HashMap;

use super::ledger::Complaint;
use super::task::Task;
use super::{ChangedFiles, CheckResult, State, TimelineItem};
use crate::facts::{Action, Author, Change, Counter, Intent, Record, Reversal, ThreadId, push_bounded};
use crate::text::{Message, list_first, one_line, sentences};

const KEPT_PROMPTS: usize = 500;
const SUMMARY_CHARS: usize = 300;
const FILES_NAMED: usize = 4;

/// Numbers a run's tasks. A task in which nothing has happened is not kept: the next task takes its number.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TaskNumbers {
    /// From 1. It is 0 until the run has seen a prompt.
    pub current: u32,
    /// Whether the agent has made a call or changed a file in the current task.
    pub has_work: bool,
}

impl TaskNumbers {
    pub fn apply(&mut self, record: &Record) {
        match record {
            // A log may show the first prompt only after the first work on it.
            Record::TaskStarted { .. } if self.current == 0 => self.current = 1,
            Record::TaskStarted { .. } | Record::RequestTaken | Record::TaskOpened { .. } => {
                self.current = self.current.max(1) + u32::from(std::mem::take(&mut self.has_work));
            }
            Record::CallAdmitted { .. } => self.has_work = true,
            Record::TreeChanged { author: Author::Agent | Author::Doubtful, changes, .. } => {
                self.has_work |= changes.iter().any(Change::is_work);
            }
            _ => {}
        }
    }
}

/// What has been spent since some moment: the person's latest prompt, or the start of the run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spent {
    /// By counter.
    sums: [u64; Counter::ALL.len()],
    pub files: ChangedFiles,
}

impl Spent {
    pub fn of_run() -> Self {
        Self { files: ChangedFiles::of_run(), ..Self::default() }
    }

    pub fn amount(&self, counter: Counter) -> u64 {
        if counter == Counter::Files { self.files.count() } else { self.sums[counter as usize] }
    }

    pub fn add(&mut self, counter: Counter, amount: u64) {
        self.sums[counter as usize] = self.amount(counter).saturating_add(amount);
    }

    pub fn remove(&mut self, counter: Counter, amount: u64) {
        self.sums[counter as usize] = self.amount(counter).saturating_sub(amount);
    }
}

/// What starts again from zero when a person gives an idle agent a prompt.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SincePrompt {
    /// From 1. It is 0 until the run has seen a prompt.
    pub number: u32,
    pub text: String,
    pub spent: Spent,
    pub steps_at_checkpoint: u64,
    pub extensions: u32,
    pub was_replanned_automatically: bool,
    pub hand_backs: u32,
    /// Each thread's latest action that counted, because the next action may share its step.
    pub last_actions: HashMap<ThreadId, Action>,
}

/// A request for which the agent has made no call yet.
#[derive(Debug, Clone, PartialEq)]
pub struct OpenRequest {
    text: String,
    prompt: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PastPrompt {
    pub intent: Intent,
    /// The run's count of tool calls at the prompt.
    pub tool_calls: u64,
}

/// What a report says of a task. It stays small, since a run keeps one for each task.
#[derive(Debug, Clone, PartialEq)]
pub struct TaskSummary {
    pub number: u32,
    pub goal: String,
    pub first_prompt: u32,
    pub steps: u64,
    pub files: u64,
    /// The first few.
    pub file_names: Message,
    /// Added and removed.
    pub lines: (u64, u64),
    pub last_check: Option<CheckResult>,
    /// The task changed files after that check.
    is_check_stale: bool,
    pub closing_words: Option<String>,
    pub complaints: usize,
    pub reversal: Reversal,
}

impl TaskSummary {
    /// What we saw of the task's result, in a few sentences.
    pub fn result(&self) -> Message {
        let (files, names, (added, removed)) = (plural!(self.files, "file"), &self.file_names, self.lines);
        let changes = match self.reversal {
            _ if self.files == 0 => msg!("No file changed."),
            Reversal::None => {
                msg!("Changed %{files} (+%{added} -%{removed}): %{names}.", files, added, removed, names)
            }
            Reversal::Partial => {
                msg!("Changed %{files}, and some of that was rolled back: %{names}.", files, names)
            }
            Reversal::Whole => {
                msg!("Changed %{files}, and all of that was rolled back: %{names}.", files, names)
            }
        };
        let check = match &self.last_check {
            // The check says nothing about the files that are left.
            _ if self.reversal == Reversal::Whole => Message::default(),
            Some(check) if self.is_check_stale => {
                msg!("%{result}, but files changed after that.", result = check.result())
            }
            Some(check) => msg!("%{clause}.", clause = check.result()),
            None if self.files > 0 => msg!("No check ran."),
            None => Message::default(),
        };
        let complaints = match self.complaints {
            0 => Message::default(),
            1 => msg!("You said once that the result was wrong."),
            count => msg!("You said %{count} times that the result was wrong.", count),
        };
        sentences([changes, check, complaints])
    }
}

impl State {
    /// Every task of the run, oldest first. The last is the current task.
    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = TaskSummary> {
        self.earlier_tasks.iter().cloned().chain([self.summarize_task()])
    }

    /// What the person has asked for: the goal, and their latest prompt.
    pub fn asked(&self) -> String {
        format!("{}\n{}", self.task.goal.as_deref().unwrap_or_default(), self.since_prompt.text)
    }

    /// Whether the limits have been refilled since the task began, so that they count only a part of it.
    pub fn has_follow_ups(&self) -> bool {
        self.since_prompt.number > self.task.first_prompt.max(1)
    }

    fn summarize_task(&self) -> TaskSummary {
        let task = &self.task;
        let last_check = self.proof.latest_in_task(task.number);
        TaskSummary {
            number: task.number.max(1),
            goal: one_line(&self.goal_or_command(), SUMMARY_CHARS),
            first_prompt: task.first_prompt,
            steps: self.total(Counter::Steps).saturating_sub(task.first_step),
            files: task.files.count(),
            file_names: list_first(task.files.iter().map(|(path, _)| path), FILES_NAMED),
            lines: task.files.lines(),
            is_check_stale: last_check.is_some_and(|check| check.tree != self.tree),
            last_check: last_check.cloned(),
            closing_words: task.closing_words.as_ref().map(|words| one_line(words, SUMMARY_CHARS)),
            complaints: self.ledger.complaints_in(task.number).count(),
            reversal: task.reversal,
        }
    }

    /// A prompt that begins its task at once: the run's first prompt, or any prompt in a journal of format 1.
    pub(super) fn start_task(&mut self, prompt: &str) {
        self.first_prompt.get_or_insert_with(|| prompt.to_owned());
        self.refill(prompt, Intent::Request);
        self.begin_task(Some(prompt.to_owned()), self.since_prompt.number);
    }

    pub(super) fn receive_prompt(&mut self, prompt: &str, intent: Intent) {
        self.first_prompt.get_or_insert_with(|| prompt.to_owned());
        self.refill(prompt, intent);
        match intent {
            _ if intent == Intent::Request || (self.task.goal.is_none() && !self.task_numbers.has_work) => {
                self.open_request =
                    Some(OpenRequest { text: prompt.to_owned(), prompt: self.since_prompt.number });
            }
            // "Yes, do that" is about the request that the agent has just replied to.
            Intent::Answer => {}
            _ if self.task_numbers.has_work => self.open_request = None,
            _ => {}
        }
        if self.open_request.is_none() {
            for counter in &self.task.lifted_limits {
                self.limits.set(*counter, None);
            }
        }
        if intent == Intent::Complaint {
            self.task.complaints_in_a_row += 1;
            let (task, step) = (self.task.number, self.total(Counter::Steps));
            self.ledger.note_complaint(Complaint { task, step, text: one_line(prompt, SUMMARY_CHARS) });
        } else if intent == Intent::Thanks {
            self.task.complaints_in_a_row = 0;
        }
        self.timeline.push(TimelineItem::Prompt(one_line(prompt, SUMMARY_CHARS)));
    }

    pub(super) fn take_request(&mut self) {
        if let Some(OpenRequest { text, prompt }) = self.open_request.take() {
            self.begin_task(Some(text), prompt);
        }
    }

    pub(super) fn open_task(&mut self, goal: Option<&String>) {
        self.refill("", Intent::Request);
        self.begin_task(None, self.since_prompt.number);
        if let Some(goal) = goal {
            self.rename_goal(goal);
        }
    }

    pub(super) fn rename_goal(&mut self, goal: &str) {
        self.task.goal = Some(goal.to_owned());
        self.task.is_named = true;
    }

    fn refill(&mut self, prompt: &str, intent: Intent) {
        let number = self.since_prompt.number + 1;
        // What was spent before the first prompt belongs to that prompt.
        if number > 1 {
            self.since_prompt = SincePrompt::default();
            let allowed_retries = self.limits.get(Counter::Retries);
            self.limits = self.budget.limits.clone();
            // A prompt resets no count of retries, so the count would be over a limit that went back down.
            if allowed_retries.is_some() && self.ledger.retries() > 0 {
                self.limits.set(Counter::Retries, allowed_retries);
            }
            self.proof.claim = None;
        }
        self.since_prompt.number = number;
        self.since_prompt.text = prompt.to_owned();
        let past = PastPrompt { intent, tool_calls: self.total(Counter::ToolCalls) };
        push_bounded(&mut self.prompts, past, KEPT_PROMPTS);
    }

    fn begin_task(&mut self, goal: Option<String>, first_prompt: u32) {
        self.open_request = None;
        let (number, goal) = (self.task_numbers.current, self.budget.task.goal.clone().or(goal));
        if number == self.task.number.max(1) {
            self.task.number = number;
            self.task.first_prompt = self.task.first_prompt.max(1);
            if !self.task.is_named {
                self.task.goal = goal;
            }
            return;
        }
        self.earlier_tasks.push(self.summarize_task());
        self.task =
            Task { number, goal, first_prompt, first_step: self.total(Counter::Steps), ..Task::default() };
        self.history.start_task();
        self.timeline.push(TimelineItem::Mark(msg!("task %{number}", number)));
    }

    /// Notes how much of each task a rollback leaves reverted.
    pub(super) fn note_reversals(&mut self, reversals: &[(u32, Reversal)]) {
        for (number, reversal) in reversals {
            match self.earlier_tasks.iter_mut().find(|task| task.number == *number) {
                Some(task) => task.reversal = *reversal,
                None => self.task.reversal = *reversal,
            }
        }
    }
}
