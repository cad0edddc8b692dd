//! Asks an agent to draft a plan. A malformed draft goes back to the agent with the error.

use std::fs;
use std::path::Path;

use anyhow::Result;
use toml::{Table, Value};

use super::prompt::Prompt;
use super::runner::Runner;
use crate::config::ConfigError;
use crate::config::plan::Plan;
use crate::facts::{Budget, ExitCode, PartOf};
use crate::journal::RunDir;
use crate::os::Interruption;
use crate::report::print_message;
use crate::state::StoredRun;
use crate::text::{clip, decode, plain_text};

const DRAFTS: u32 = 3;
const PARALLEL: i64 = 2;
const QUOTED_DRAFT_BYTES: usize = 40_000;
const FORM: &str = r#"```toml
setup = "cargo fetch"        # the shell command that prepares a new checkout; leave it out if none is needed
verify = ["cargo test"]      # shell commands that check the whole project; they must pass after each task

[[task]]
id = "register"              # letters, digits, - and _
title = "Add the registration endpoint" # the subject of the task's commit
prompt = "Implement the registration endpoint in src/routes/register.rs, with a test."
needs = ["model", "hashing"] # only the tasks whose result it builds on
verify = ["cargo check", "cargo test register"] # shell commands, cheapest first, that fail unless it is done
budget = "feature"           # or bugfix, refactor, tests
```"#;

pub struct Drafting<'a> {
    pub goal: &'a str,
    /// The agent's command, with a placeholder for the prompt.
    pub agent: &'a [String],
    pub budget: &'a Budget,
    pub folder: &'a Path,
    pub runner: &'a Runner,
}

/// Why the agent wrote no plan.
pub struct NoPlan {
    pub exit_code: ExitCode,
    pub message: String,
}

impl Drafting<'_> {
    /// Returns the first draft that `read` accepts, as text and as a plan.
    pub fn draft(
        &self,
        mut read: impl FnMut(&str) -> Result<Plan, ConfigError>,
    ) -> Result<Result<(String, Plan), NoPlan>> {
        let interruption = Interruption::catch_with_hang_up()?;
        let mut objection = String::new();
        for number in 1..=DRAFTS {
            let dir = RunDir::create(&self.runner.dirs.state)?;
            print_message(&tr!(
                "supervise: drafting, as run %{run} under the budget %{name}",
                run = dir.id,
                name = self.budget.name
            ));
            let prompt = Prompt::plain(format!("{}{objection}", request(self.goal)));
            let command = self.runner.agent_command(self.agent, &prompt)?;
            let mut budget = self.budget.clone();
            budget.task.goal = Some(format!("Draft a plan: {}", self.goal));
            let part_of = PartOf { plan: None, task: format!("draft {number}"), worker: None };
            let running = self.runner.start(dir, command, budget, self.folder, part_of)?;
            let run = running.follow(|_| interruption.signal().is_none())?;
            if let Some(failure) = super::task::run_failure(&run) {
                let exit_code = match (interruption.signal(), &run.state.ending) {
                    (Some(signal), _) => ExitCode::of_signal(signal.into()),
                    (None, Some(ending)) => ending.exit_code,
                    (None, None) => ExitCode::OUR_FAILURE,
                };
                let message =
                    tr!("run %{run} wrote no plan. %{reason}", run = run.dir.id, reason = failure.reason());
                return Ok(Err(NoPlan { exit_code, message }));
            }
            let reply = full_reply(&run);
            let draft = last_code_block(&reply);
            let problem = match self.completed(draft).map(|text| (read(&text), text)) {
                Ok((Ok(plan), text)) => return Ok(Ok((text, plan))),
                Ok((Err(error), _)) => error.to_string(),
                Err(problem) => problem,
            };
            print_message(&tr!("supervise: draft %{number} is malformed:\n%{problem}", number, problem));
            objection = format!(
                "\n\nYour last draft was:\n{}\n\nIt was refused:\n{problem}\n\nGive the whole plan again, corrected.",
                clip(draft, QUOTED_DRAFT_BYTES)
            );
        }
        let message = tr!("the agent gave %{drafts} malformed drafts", drafts = DRAFTS);
        Ok(Err(NoPlan { exit_code: ExitCode::STOPPED, message }))
    }

    /// A whole plan file: the draft's tasks, with the person's goal and agent.
    fn completed(&self, draft: &str) -> Result<String, String> {
        let mut drafted: Table = if draft.starts_with('{') {
            serde_json::from_str(draft).map_err(|error| format!("invalid JSON: {error}"))?
        } else {
            draft.parse().map_err(|error| format!("{error}"))?
        };
        let Some(Value::Array(mut tasks)) = drafted.remove("task") else {
            return Err("it has no [[task]]".to_owned());
        };
        // Only the person may choose the programs that run the tasks.
        for task in tasks.iter_mut().filter_map(Value::as_table_mut) {
            task.retain(|key, _| !["agent", "reviewer", "resolver"].contains(&key));
        }
        let entries: [(&str, Option<Value>); 6] = [
            ("goal", Some(self.goal.into())),
            ("agent", Some(self.agent.to_vec().into())),
            ("parallel", Some(PARALLEL.into())),
            ("setup", drafted.remove("setup").filter(|command| command.as_str() != Some(""))),
            ("verify", drafted.remove("verify")),
            ("task", Some(tasks.into())),
        ];
        let present = entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        toml::to_string(&Table::from_iter(present))
            // Parsing has turned any escape in the draft's strings into a real control character.
            .map(|text| plain_text(&text).into_owned())
            .map_err(|error| error.to_string())
    }
}

fn request(goal: &str) -> String {
    format!(
        "Split this goal into tasks for coding agents. Read what you need, and change no file.\n\nGoal: {goal}\n\n\
         A task should take an agent a few minutes. Its agent will see only the goal, the task's own prompt and a line on each task \
         that it needs, so each prompt must stand alone. Tasks that do not need each other run at once in separate checkouts, and \
         are then merged, so keep them to different files. A new checkout has only the files that git tracks, so give the \
         project's own set-up command, and the commands that check the whole project.\n\nEnd your answer with the whole plan, in one block of this form:\n\n{FORM}"
    )
}

/// The agent's output, since the journal clips a long message. With JSON output or none, the journal's message.
fn full_reply(run: &StoredRun) -> String {
    let output = fs::read(run.dir.output()).unwrap_or_default();
    let printed = decode(&output);
    let is_json_stream = printed.trim_start().starts_with("{\"type\"");
    match &run.state.last_message {
        Some(message) if is_json_stream || printed.trim().is_empty() => plain_text(message).into_owned(),
        _ => plain_text(&printed).into_owned(),
    }
}

/// The last code block that has a task, or else the whole reply. Only a fence at the start of a line counts.
fn last_code_block(reply: &str) -> &str {
    let blocks = pattern!(r"(?ms)^```\w*[ \t]*\n(.*?)^```[ \t]*$").captures_iter(reply);
    let texts = blocks.map(|block| block.extract::<1>().1[0]);
    texts.filter(|text| text.contains("task")).last().unwrap_or(reply).trim()
}
