//! The keys of a budget file: which exist, and how each changes a [`Budget`].
//!
//! Files and `--set` both come through [`apply`], so they accept the same keys and values.

use itertools::Itertools;
use regex::Regex;

use super::ConfigError;
use super::amount::{self, MAX_COUNT};
use super::catalog::EXTENDS;
use super::entry::Entry;
use super::error::{closest, suggest};
use super::source::Source;
use crate::facts::budget::patterns::{self, MAX_REGEXES};
use crate::facts::{
    AtUsageLimit, Budget, Counter, Globs, Patterns, Response, Signal, UnattendedAction, Window,
};
use crate::text::plain_line;

const TABLES: &[&str] = &[
    "task",
    "limits",
    "progress",
    "ceiling",
    "daily",
    "quota",
    "scope",
    "checkpoint",
    "signals",
    "commands",
    "unattended",
    "recovery",
];

const MAX_RESUMES: u64 = 20;
const MAX_GROWTH: u64 = 100;
const MAX_EXTENSIONS: u64 = 1000;
const MAX_GLOBS: usize = 2000;
const MAX_WORDS: usize = 1000;

type Setter = fn(&mut Budget, &Entry) -> Result<(), ConfigError>;

/// The setter for a field of the budget, given how to parse the field's value.
macro_rules! set {
    ($($field:ident).+, $parse:expr) => {
        |budget, entry| {
            budget.$($field).+ = $parse(entry)?;
            Ok(())
        }
    };
}

/// Every key that is not a counter's or a signal's name.
const SINGLE_KEYS: &[(&str, Setter)] = &[
    ("description", set!(description, |entry: &Entry| entry.text().map(plain_line))),
    ("task.goal", set!(task.goal, |entry: &Entry| entry.text().map(unless_empty))),
    ("task.done_when", set!(task.done_when, |entry: &Entry| entry.literal().map(unless_empty))),
    (
        "progress.grow_up_to",
        set!(progress.grow_up_to, |entry: &Entry| {
            entry.unless("off", |entry| amount::count(entry, MAX_GROWTH)).map(Option::unwrap_or_default)
        }),
    ),
    ("progress.within_steps", set!(progress.within_steps, |entry| amount::count(entry, MAX_COUNT))),
    ("scope.allow", set!(scope.allow, |entry: &Entry| entry.unless("off", |it| globs(it, Globs::check)))),
    ("scope.confirm", set!(scope.confirm, |entry| globs(entry, Globs::check_guard))),
    ("scope.ignore", set!(scope.ignore, |entry| globs(entry, Globs::check))),
    ("checkpoint.every", set!(checkpoint.every, interval)),
    ("checkpoint.pause", set!(checkpoint.pause, Entry::boolean)),
    (
        "checkpoint.ask_agent",
        set!(checkpoint.ask_agent, |entry| Entry::unless(entry, "auto", Entry::boolean)),
    ),
    ("checkpoint.require_reason", set!(checkpoint.require_reason, Entry::boolean)),
    ("signals.stall_after", set!(signals.stall_after, amount::duration)),
    ("commands.test", set!(commands.test, patterns)),
    ("commands.confirm", set!(commands.confirm, patterns)),
    ("commands.once", set!(commands.once, patterns)),
    ("recovery.resumes", set!(recovery.resumes, |entry| small_count(entry, MAX_RESUMES))),
    ("recovery.backoff", set!(recovery.backoff, amount::duration)),
    ("recovery.fallback", set!(recovery.fallback, words)),
    ("unattended.action", set!(unattended.action, |entry: &Entry| entry.one_of(ACTIONS))),
    ("unattended.extensions", set!(unattended.extensions, |entry| small_count(entry, MAX_EXTENSIONS))),
    ("unattended.after", set!(unattended.after, |entry: &Entry| entry.unless("off", amount::duration))),
    (
        "unattended.at_usage_limit",
        set!(unattended.at_usage_limit, |entry: &Entry| entry.one_of(AT_USAGE_LIMIT)),
    ),
];

const ACTIONS: &[(&str, Option<UnattendedAction>)] = &[
    ("stop", Some(UnattendedAction::Stop)),
    ("wait", Some(UnattendedAction::Wait)),
    ("replan", Some(UnattendedAction::Replan)),
    ("auto", None),
];

const AT_USAGE_LIMIT: &[(&str, AtUsageLimit)] = &[("stop", AtUsageLimit::Stop), ("wait", AtUsageLimit::Wait)];

const RESPONSES: &[(&str, Response)] =
    &[("pause", Response::Pause), ("warn", Response::Warn), ("off", Response::Off)];

enum Key {
    Limit(Counter),
    Ceiling(Counter),
    Daily(Counter),
    Quota(Window),
    Signal(Signal),
    Single(Setter),
}

/// Every key that can be parsed, by its dotted name.
fn all_keys() -> impl Iterator<Item = (String, Key)> {
    let limits = Counter::ALL.map(|counter| (format!("limits.{}", counter.key()), Key::Limit(counter)));
    let ceilings = Counter::ALL.map(|counter| (format!("ceiling.{}", counter.key()), Key::Ceiling(counter)));
    let daily = Counter::DAILY.map(|counter| (format!("daily.{}", counter.key()), Key::Daily(counter)));
    let quota = Window::ALL.map(|window| (format!("quota.{}", window.key()), Key::Quota(window)));
    let signals = Signal::all().map(|signal| (format!("signals.{}", signal.key()), Key::Signal(signal)));
    let singles = SINGLE_KEYS.iter().map(|&(name, set)| (name.to_owned(), Key::Single(set)));
    limits.into_iter().chain(ceilings).chain(daily).chain(quota).chain(signals).chain(singles)
}

/// The dotted names of the keys that this version accepts.
pub(super) fn accepted_keys() -> Vec<String> {
    all_keys().map(|(name, _)| name).collect()
}

/// Applies a file's keys to a budget. The caller handles `extends`.
pub(super) fn apply_file(budget: &mut Budget, source: &Source) -> Result<(), ConfigError> {
    for entry in source.entries()?.iter().filter(|entry| entry.key != EXTENDS) {
        if TABLES.contains(&entry.key.as_str()) {
            let help = tr!("put [%{entry}] on a line of its own, with its keys below", entry = entry.key);
            let table = entry.table().ok_or_else(|| entry.wrong_type(tr!("a table"), help))?;
            table.iter().try_for_each(|entry| apply(budget, entry))?;
        } else {
            apply(budget, entry)?;
        }
    }
    Ok(())
}

/// Sets one key.
pub(super) fn apply(budget: &mut Budget, entry: &Entry) -> Result<(), ConfigError> {
    let (_, key) = all_keys().find(|(name, _)| *name == entry.key).ok_or_else(|| unknown_key(entry))?;
    match key {
        Key::Limit(counter) => {
            budget.limits.set(counter, amount::limit(entry, counter)?);
            budget.default_limits.remove(&counter);
        }
        Key::Ceiling(counter) => budget.ceiling.set(counter, amount::limit(entry, counter)?),
        Key::Daily(counter) => budget.daily.set(counter, amount::limit(entry, counter)?),
        Key::Quota(window) => match amount::limit(entry, Counter::Quota)? {
            Some(level) => _ = budget.quota.insert(window, level),
            None => _ = budget.quota.remove(&window),
        },
        Key::Signal(signal) => budget.signals.set(signal, entry.one_of(RESPONSES)?),
        Key::Single(set) => set(budget, entry)?,
    }
    Ok(())
}

/// Suggests the key that was meant, which may be in another table.
fn unknown_key(entry: &Entry) -> ConfigError {
    if entry.value.is_table() && !entry.key.contains('.') {
        return entry.unknown(TABLES);
    }
    let accepted = accepted_keys();
    let keys: Vec<(&str, &str)> = accepted.iter().map(String::as_str).chain([EXTENDS]).map(split).collect();
    let (table, name) = split(&entry.key);
    let table = closest(table, TABLES).unwrap_or_default();
    let siblings: Vec<&str> = keys.iter().filter(|key| key.0 == table).map(|key| key.1).collect();
    let everywhere: Vec<&str> = keys.iter().map(|key| key.1).collect();

    let exact = everywhere.contains(&name).then_some(name);
    let likely = exact.or_else(|| closest(name, &siblings)).or_else(|| closest(name, &everywhere));
    // `min_by_key` returns the first of equal items, so a bare `steps` suggests [limits], not [ceiling].
    let meant = keys.iter().filter(|key| Some(key.1) == likely).min_by_key(|key| key.0 != table);
    entry.unknown_with_hint(match meant {
        Some(("", EXTENDS)) if entry.is_override => {
            tr!("choose the budget to start from with --budget").to_owned()
        }
        Some(("", name)) if entry.is_override => tr!("did you mean `%{name}`?", name),
        Some((home, name)) if entry.is_override => tr!("did you mean `%{home}.%{name}`?", home, name),
        Some((home, name)) if *home == table => tr!("did you mean `%{name}`?", name),
        Some(("", name)) => tr!("`%{name}` belongs at the top, before the first table", name),
        Some((home, name)) => tr!("did you mean `%{name}`, under [%{home}]?", name, home),
        None if table.is_empty() => {
            tr!("keys belong to one of the tables %{tables}", tables = TABLES.join(", "))
        }
        None => suggest(name, &siblings),
    })
}

/// A key's table and its name in that table. At the top level, the table is the empty string.
fn split(key: &str) -> (&str, &str) {
    key.split_once('.').unwrap_or(("", key))
}

/// An empty string clears an inherited value.
fn unless_empty(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn small_count(entry: &Entry, max: u64) -> Result<u32, ConfigError> {
    Ok(amount::count(entry, max)? as u32)
}

fn interval(entry: &Entry) -> Result<Option<u64>, ConfigError> {
    match entry.unless("off", |entry| amount::count(entry, MAX_COUNT))? {
        Some(0) => {
            Err(entry.invalid(tr!("must be at least 1"), tr!(r#"write "off" for no routine checkpoints"#)))
        }
        steps => Ok(steps),
    }
}

/// The items of a list. `"off"` is an empty list.
fn items<'a>(entry: &Entry<'a>, most: usize) -> Result<Vec<Entry<'a>>, ConfigError> {
    let items = entry.unless("off", Entry::list)?.unwrap_or_default();
    if items.len() > most {
        let message = tr!("`%{entry}` has more than %{most} items", entry = entry.key, most);
        return Err(entry.key_error(message, tr!("use fewer, such as one pattern that covers several")));
    }
    Ok(items)
}

/// A command, as a list of words or as one string in a shell's quoting.
fn words(entry: &Entry) -> Result<Vec<String>, ConfigError> {
    let items = items(entry, MAX_WORDS)?;
    let words: Vec<String> = items.iter().map(|item| item.literal().map(str::to_owned)).try_collect()?;
    match words.as_slice() {
        [line] => shlex::split(line).ok_or_else(|| {
            entry.invalid(tr!("has an unclosed quote"), tr!(r#"write a list, as in ["claude", "-p"]"#))
        }),
        _ => Ok(words),
    }
}

fn globs(entry: &Entry, check: fn(&str) -> Result<(), String>) -> Result<Globs, ConfigError> {
    let help = tr!(r#"write paths from the workspace root as in .gitignore, such as "src/" or "*.snap""#);
    let mut patterns = Vec::new();
    for item in items(entry, MAX_GLOBS)? {
        let pattern = item.literal()?;
        if item.is_override && pattern.contains(',') && !pattern.contains('{') {
            return Err(item.invalid(tr!("looks like several globs in one"), item.list_override_help()));
        }
        check(pattern).map_err(|cause| item.invalid(tr!("has a bad glob: %{cause}", cause), help))?;
        patterns.push(pattern.to_owned());
    }
    Globs::try_from(patterns)
        .map_err(|error| entry.invalid(tr!("has a bad glob: %{kind}", kind = error.kind()), help))
}

fn patterns(entry: &Entry) -> Result<Patterns, ConfigError> {
    let items = items(entry, MAX_REGEXES)?;
    items.iter().map(|item| regex(item, items.len())).collect::<Result<_, _>>().map(Patterns::new)
}

fn regex(item: &Entry, count: usize) -> Result<Regex, ConfigError> {
    let help = tr!(r"write a regex in single quotes, with \ before a literal . ( [ * or +: '^\./check\.sh'");
    match item.literal()? {
        "" => Err(item.invalid(tr!("has an empty regex, which matches every command"), help)),
        pattern => patterns::compile(pattern, count)
            .map_err(|cause| item.invalid(tr!("has a bad regex: %{cause}", cause), help)),
    }
}
