//! Has an agent draft a plan, and hands a malformed draft back with what is wrong.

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
use crate::report::tell;
use crate::text::{clip, pattern, plain_text};

const DRAFTS: u32 = 3;
const PARALLEL: i64 = 2;
const QUOTED_DRAFT_BYTES: usize = 40_000;
const FORM: &str = r#"```toml
[[task]]
id = "register"              # letters, digits, - and _
prompt = "Implement the registration endpoint in src/routes/register.rs, with a test."
needs = ["model", "hashing"] # only the tasks whose result it builds on
verify = ["cargo check", "cargo test register"] # shell commands, cheapest first, that fail unless it is done
budget = "feature"           # or bugfix, refactor, tests
```"#;

pub struct Drafting<'a> {
    pub goal: &'a str,
    /// With a place for the prompt.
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
    /// The text of a plan that `read` accepts, and that plan. Or why there is none, with the exit code.
    pub fn draft(
        &self,
        mut read: impl FnMut(&str) -> Result<Plan, ConfigError>,
    ) -> Result<Result<(String, Plan), NoPlan>> {
        let interruption = Interruption::catch_with_hang_up()?;
        let mut objection = String::new();
        for number in 1..=DRAFTS {
            let dir = RunDir::create(&self.runner.dirs.state)?;
            tell(&format!("supervise: drafting, as run {} under the budget {}", dir.id, self.budget.name));
            let given = self
                .runner
                .given(self.agent, &Prompt::plain(format!("{}{objection}", request(self.goal))))?;
            let mut budget = self.budget.clone();
            budget.task.goal = Some(format!("Draft a plan: {}", self.goal));
            let running = self.runner.start(
                dir,
                given,
                budget,
                self.folder,
                PartOf { plan: None, task: format!("draft {number}") },
            )?;
            let run = running.follow(|_| interruption.signal().is_none())?;
            if let Some(shortfall) = super::task::shortfall(&run) {
                let exit_code = match interruption.signal() {
                    None => {
                        run.state.ending.as_ref().map_or(ExitCode::OUR_FAILURE, |ending| ending.exit_code)
                    }
                    Some(signal) => ExitCode::of_signal(signal.into()),
                };
                return Ok(Err(NoPlan {
                    exit_code,
                    message: format!("run {} wrote no plan. {}", run.dir.id, shortfall.reason()),
                }));
            }
            // The journal clips a long message, and with a JSON flag the output is not the message.
            let printed =
                String::from_utf8_lossy(&fs::read(run.dir.output()).unwrap_or_default()).into_owned();
            let is_stream = printed.trim_start().starts_with("{\"type\"");
            let said = run
                .state
                .last_message
                .clone()
                .filter(|_| is_stream || printed.trim().is_empty())
                .unwrap_or(printed);
            let said = plain_text(&said);
            let draft = fenced(&said);
            let problem = match self.completed(draft).map(|text| (read(&text), text)) {
                Ok((Ok(plan), text)) => return Ok(Ok((text, plan))),
                Ok((Err(error), _)) => error.to_string(),
                Err(problem) => problem,
            };
            tell(&format!("supervise: draft {number} is malformed:\n{problem}"));
            objection = format!(
                "\n\nYour last draft was:\n{}\n\nIt was refused:\n{problem}\n\nGive the whole plan again, mended.",
                clip(draft, QUOTED_DRAFT_BYTES)
            );
        }
        Ok(Err(NoPlan {
            exit_code: ExitCode::STOPPED,
            message: format!("the agent gave {DRAFTS} malformed drafts"),
        }))
    }

    /// The draft's tasks, under the person's goal and agent.
    fn completed(&self, draft: &str) -> Result<String, String> {
        let mut drafted: Table = if draft.starts_with('{') {
            serde_json::from_str(draft).map_err(|error| format!("invalid JSON: {error}"))?
        } else {
            draft.parse().map_err(|error| format!("{error}"))?
        };
        let Some(Value::Array(mut tasks)) = drafted.remove("task") else {
            return Err("it has no [[task]]".to_owned());
        };
        // Which programs run the tasks is the person's to say.
        for task in tasks.iter_mut().filter_map(Value::as_table_mut) {
            task.retain(|key, _| !["agent", "reviewer", "resolver"].contains(&key));
        }
        let head: [(&str, Value); 4] = [
            ("goal", self.goal.into()),
            ("agent", self.agent.to_vec().into()),
            ("parallel", PARALLEL.into()),
            ("task", tasks.into()),
        ];
        toml::to_string(&Table::from_iter(head.map(|(key, value)| (key.to_owned(), value))))
            // An escape in one of the draft's strings has become the character itself.
            .map(|text| plain_text(&text).into_owned())
            .map_err(|error| error.to_string())
    }
}

fn request(goal: &str) -> String {
    format!(
        "Split this goal into tasks for coding agents. Read what you need, and change no file.\n\nGoal: {goal}\n\n\
         A task should take an agent a few minutes. Its agent will see only the goal, the task's own prompt and a line on each task \
         that it needs, so each prompt must stand alone. Tasks that do not need each other run at once in separate checkouts, and \
         are then merged, so keep them to different files.\n\nEnd your answer with the whole plan, in one block of this form:\n\n{FORM}"
    )
}

/// The last block of code, or all of it. A prompt within may hold a fence of its own, but not at the start of a line.
fn fenced(said: &str) -> &str {
    let blocks = pattern!(r"(?ms)^```\w*[ \t]*\n(.*?)^```[ \t]*$")
        .captures_iter(said)
        .filter_map(|block| block.get(1));
    blocks.map(|block| block.as_str()).filter(|block| block.contains("task")).last().unwrap_or(said).trim()
}
