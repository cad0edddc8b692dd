//! Reads a whole plan, or returns an error that points at what is wrong.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use super::needs::{TaskEntries, check_for_cycles, check_names};
use super::{Machines, Plan, RunnerKind, Task, json, runner};
use crate::config::catalog::is_path;
use crate::config::entry::Entry;
use crate::config::source::Source;
use crate::config::{ConfigError, amount, keys};
use crate::facts::Budget;

const MAX_BYTES: u64 = 16 << 20;
/// TOML tokens, spaces included. Each costs some hundred bytes in the syntax tree, however short it is.
const MAX_TOKENS: usize = 1_500_000;
const MAX_TASKS: usize = 10_000;
const MAX_BUDGETS: usize = 256;
const MAX_PARALLEL: u64 = 256;
const MAX_ATTEMPTS: u64 = 100;
const PLAN_KEYS: [&str; 9] =
    ["goal", "parallel", "branch", "setup", "verify", "timeout", "ceiling", "runner", "task"];
const TASK_KEYS: [&str; 8] =
    ["id", "title", "prompt", "needs", "verify", "optional", "fallback_prompt", "estimate"];
/// Keys that a task may have. At the top of the file, they set the default for every task.
const SHARED_KEYS: [&str; 7] =
    ["agent", "budget", "attempts", "reviewer", "review_budget", "resolver", "resolve_budget"];

/// Why a value cannot be used, and a hint.
pub type Rejection = (String, String);
type AgentCheck<'a> = dyn Fn(&[String], Machine, &Plan) -> Result<(), String> + 'a;

/// Where a command of the plan runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Machine {
    Here,
    Worker,
}

/// What reading a plan needs from outside the file.
pub struct PlanReader<'a> {
    /// Loads a budget by name or path. With `None`, loads the budget that any run would get.
    pub budget: &'a mut dyn FnMut(Option<&str>) -> Result<Budget, ConfigError>,
    /// Says why a command cannot run a task.
    pub check_agent: &'a AgentCheck<'a>,
    pub check_branch: &'a dyn Fn(&str) -> Result<(), Rejection>,
    /// Tasks that are already merged. Other tasks may need them even if they are no longer in the file.
    pub finished: &'a HashSet<String>,
}

struct PlanBuilder<'a, 'r> {
    reader: &'a mut PlanReader<'r>,
    folder: PathBuf,
    plan: Plan,
    checked_agents: HashSet<(Vec<String>, Machine)>,
}

impl PlanReader<'_> {
    pub fn file(&mut self, path: &Path) -> Result<Plan, ConfigError> {
        self.read(&Source::read_up_to(path, MAX_BYTES)?)
    }

    pub fn text(&mut self, label: &str, text: &str) -> Result<Plan, ConfigError> {
        self.read(&Source::inline(label, text))
    }

    fn read(&mut self, source: &Source) -> Result<Plan, ConfigError> {
        if toml_parser::Source::new(&source.text).lex().nth(MAX_TOKENS).is_some() {
            let message = tr!(
                "%{source} has more than %{max_tokens} keys, values and marks",
                source = source.label,
                max_tokens = MAX_TOKENS
            );
            return Err(ConfigError::new(message, tr!("split the plan")));
        }
        let is_json = source.text.trim_start().starts_with('{');
        let entries =
            if is_json { Entry::all_in(source, "", &json::table(source)?) } else { source.entries()? };
        let folder = source.path.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).to_owned();
        let plan = Plan { parallel: 1, timeout: Duration::from_mins(30), ..Plan::default() };
        let mut builder = PlanBuilder { reader: self, folder, plan, checked_agents: HashSet::new() };

        let (shared, own): (Vec<&Entry>, Vec<&Entry>) =
            entries.iter().partition(|entry| SHARED_KEYS.contains(&entry.name()));
        own.iter().try_for_each(|entry| builder.plan_key(entry))?;
        if let Some(Machines { kind: RunnerKind::Ssh { hosts }, .. }) = &builder.plan.machines
            && own.iter().all(|entry| entry.key != "parallel")
        {
            builder.plan.parallel = hosts.len();
        }
        let mut defaults = Task { attempts: 3, review_budget: "explore".to_owned(), ..Task::default() };
        shared.iter().try_for_each(|entry| builder.task_key(&mut defaults, entry))?;

        let missing = |what: &str, help: &str| {
            ConfigError::new(tr!("%{source} has no %{what}", source = source.label, what), help)
        };
        let tasks = entries.iter().find(|entry| entry.key == "task");
        let tables = tasks.map(task_tables).transpose()?.unwrap_or_default();
        if builder.plan.goal.is_empty() {
            return Err(missing("goal", tr!(r#"start it with goal = "What the whole plan is for""#)));
        }
        if tables.is_empty() {
            return Err(missing("tasks", tr!("add a [[task]] with an id and a prompt")));
        }
        check_copies(&shared, tables.len())?;
        let written =
            tables.iter().map(|table| builder.task(table, &defaults)).collect::<Result<Vec<_>, _>>()?;
        check_names(&written, builder.reader.finished)?;
        check_for_cycles(&written)?;
        builder.plan.tasks = written.into_iter().map(|written| written.task).collect();
        Ok(builder.plan)
    }
}

impl PlanBuilder<'_, '_> {
    fn plan_key(&mut self, entry: &Entry) -> Result<(), ConfigError> {
        let plan = &mut self.plan;
        match entry.key.as_str() {
            "goal" => entry.text()?.trim().clone_into(&mut plan.goal),
            "parallel" => plan.parallel = at_least_one(entry, MAX_PARALLEL)? as usize,
            "branch" => {
                (self.reader.check_branch)(entry.literal()?)
                    .map_err(|(problem, help)| entry.invalid(problem, help))?;
                plan.branch = Some(entry.text()?.to_owned());
            }
            "setup" => plan.setup = Some(entry.literal()?.to_owned()),
            "verify" => plan.verify = texts(entry)?,
            "timeout" => plan.timeout = amount::duration(entry)?,
            "ceiling" => {
                let mut budget = Budget::default();
                let help = tr!("write [ceiling], and its keys below");
                let limits = entry.table().ok_or_else(|| entry.wrong_type(tr!("a table"), help))?;
                limits.iter().try_for_each(|limit| keys::apply(&mut budget, limit))?;
                plan.ceiling = budget.ceiling;
            }
            "runner" => plan.machines = runner::read(entry)?,
            "task" => {}
            _ => return Err(entry.unknown(&[&PLAN_KEYS[..], &SHARED_KEYS].concat())),
        }
        Ok(())
    }

    fn task<'e>(&mut self, table: &Entry<'e>, defaults: &Task) -> Result<TaskEntries<'e>, ConfigError> {
        let entries = table
            .table()
            .ok_or_else(|| table.wrong_type(tr!("a table"), tr!("start each task with [[task]]")))?;
        let mut task = defaults.clone();
        entries.iter().try_for_each(|entry| self.task_key(&mut task, entry))?;
        let find = |name: &str| entries.iter().find(|entry| entry.name() == name);
        let id = find("id")
            .ok_or_else(|| table.invalid(tr!("has no id"), tr!(r#"add one, as in id = "schema""#)))?
            .clone();
        let lacks = |what: &str, help: &str| {
            id.locate(ConfigError::new(tr!("task `%{id}` has no %{what}", id = task.id, what), help))
        };
        if task.prompt.is_empty() {
            return Err(lacks("prompt", tr!(r#"add prompt = "What to do""#)));
        }
        if task.agent.is_empty() {
            let help = tr!(r#"add agent = ["codex", "exec", "{prompt}"], here or at the top of the file"#);
            return Err(lacks("agent", help));
        }
        self.load_budget(&task.budget)?;
        if !task.reviewer.is_empty() {
            self.load_budget(&task.review_budget)?;
        }
        let needs = find("needs").map(Entry::list).transpose()?.unwrap_or_default();
        Ok(TaskEntries { task, id, needs })
    }

    fn task_key(&mut self, task: &mut Task, entry: &Entry) -> Result<(), ConfigError> {
        match entry.name() {
            "id" => task.id = safe_id(entry)?,
            "title" => task.title = Some(entry.text()?.trim().to_owned()),
            "prompt" => entry.text()?.trim().clone_into(&mut task.prompt),
            "needs" => task.needs = texts(entry)?.into_iter().unique().collect(),
            "verify" => task.verify = texts(entry)?,
            "optional" => task.optional = entry.boolean()?,
            "fallback_prompt" => task.fallback_prompt = Some(entry.text()?.trim().to_owned()),
            "estimate" => task.estimate = Some(amount::duration(entry)?),
            "attempts" => task.attempts = at_least_one(entry, MAX_ATTEMPTS)? as u32,
            "agent" => task.agent = self.command(entry)?,
            "reviewer" if entry.value.as_bool() == Some(false) => task.reviewer.clear(),
            "reviewer" => task.reviewer = self.command(entry)?,
            "resolver" => task.resolver = self.command(entry)?,
            "budget" => task.budget = self.budget(entry)?,
            "review_budget" => task.review_budget = self.budget(entry)?,
            "resolve_budget" => task.resolve_budget = Some(self.budget(entry)?),
            _ => return Err(entry.unknown(&[&TASK_KEYS[..], &SHARED_KEYS].concat())),
        }
        Ok(())
    }

    fn command(&mut self, entry: &Entry) -> Result<Vec<String>, ConfigError> {
        let help = tr!(r#"write a headless command word by word, as in ["codex", "exec", "{prompt}"]"#);
        let word = |word: &Entry| {
            word.check_visible()?;
            word.value.as_str().map(str::to_owned).ok_or_else(|| word.wrong_type("text", help))
        };
        if entry.value.as_array().is_none_or(|words| words.is_empty()) {
            return Err(entry.invalid(tr!("is no command"), help));
        }
        let command: Vec<String> = entry.list()?.iter().map(word).try_collect()?;
        // A conflict is resolved where the tasks are merged.
        let is_here = self.plan.machines.is_none() || entry.name() == "resolver";
        let machine = if is_here { Machine::Here } else { Machine::Worker };
        if self.checked_agents.insert((command.clone(), machine)) {
            (self.reader.check_agent)(&command, machine, &self.plan)
                .map_err(|problem| entry.invalid(problem, help))?;
        }
        Ok(command)
    }

    fn budget(&mut self, entry: &Entry) -> Result<String, ConfigError> {
        let name = entry.text()?.trim().to_owned();
        self.load_budget(&name).map_err(|error| entry.locate(error))?;
        Ok(name)
    }

    fn load_budget(&mut self, name: &str) -> Result<(), ConfigError> {
        if !self.plan.budgets.contains_key(name) {
            if self.plan.budgets.len() >= MAX_BUDGETS {
                let message =
                    tr!("the plan names more than %{max_budgets} budgets", max_budgets = MAX_BUDGETS);
                return Err(ConfigError::new(message, tr!("let tasks share one")));
            }
            let path = self.folder.join(name);
            let choice = if is_path(name) { path.to_string_lossy() } else { name.into() };
            let budget = (self.reader.budget)(if name.is_empty() { None } else { Some(&choice) })?;
            self.plan.budgets.insert(name.to_owned(), budget);
        }
        Ok(())
    }
}

fn task_tables<'a>(entry: &Entry<'a>) -> Result<Vec<Entry<'a>>, ConfigError> {
    match entry.value.as_array() {
        None => Err(entry.key_error(
            tr!("`task` is no list of tasks"),
            tr!("start each task with [[task]], in double brackets"),
        )),
        Some(tasks) if tasks.len() > MAX_TASKS => Err(entry.key_error(
            tr!("there are more than %{max_tasks} tasks", max_tasks = MAX_TASKS),
            tr!("split the plan"),
        )),
        Some(_) => entry.list(),
    }
}

/// Each task gets a copy of the top-level defaults, so a small file could still make a huge plan.
fn check_copies(shared: &[&Entry], tasks: usize) -> Result<(), ConfigError> {
    match shared.iter().find(|entry| entry.written().len() as u64 * tasks as u64 > MAX_BYTES) {
        None => Ok(()),
        Some(entry) => Err(entry.key_error(
            tr!(
                "`%{entry}`, repeated for %{tasks} tasks, is more than %{max_bytes} MiB",
                entry = entry.key,
                tasks,
                max_bytes = MAX_BYTES >> 20
            ),
            tr!("move the long text to a file that the agent reads"),
        )),
    }
}

fn texts(entry: &Entry) -> Result<Vec<String>, ConfigError> {
    entry.list()?.iter().map(|item| item.literal().map(str::to_owned)).collect()
}

fn at_least_one(entry: &Entry, max: u64) -> Result<u64, ConfigError> {
    match amount::count(entry, max)? {
        0 => Err(entry.invalid(tr!("is zero"), tr!("write 1 or more"))),
        count => Ok(count),
    }
}

fn safe_id(entry: &Entry) -> Result<String, ConfigError> {
    let id = entry.text()?;
    let is_safe =
        pattern!(r"^[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$").is_match(id) && !id.ends_with(".lock");
    if is_safe && id.len() <= 64 {
        return Ok(id.to_owned());
    }
    Err(entry.invalid(
        tr!("is no safe name for a branch and a folder"),
        tr!("use up to 64 letters, digits, `-` and `_`, starting with a letter or a digit"),
    ))
}
