//! A test, build or script, described so that two runs of it can be compared.
//!
//! Checks are stored in the journal, so fields may be added but never renamed. A check contains no secrets,
//! and only the hash of any inline code.

use serde::{Deserialize, Serialize};

use crate::text::is_among;

/// What sort of evidence a check gives.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    /// A test runner.
    Test,
    /// A compiler, type checker or linter.
    Build,
    /// Any other program.
    #[default]
    Script,
}

/// The test, build or script whose result a shell call reports.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub kind: CheckKind,
    /// The command in short, for people.
    pub label: String,
    /// Every checking command of the call: `tsc && vitest` has two.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invocations: Vec<Invocation>,
    #[serde(default)]
    pub exit_code_proves: ExitCodeProves,
    /// How many lines a `head` lets through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head_lines: Option<usize>,
    /// Whether a filter or a redirect may hide the check's errors, so that an empty output is not a pass.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hides_output: bool,
}

/// All the errors from one run of a check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// The same for two runs that fail in the same way.
    pub fingerprint: String,
    /// The ids of the failing tests, sorted. Empty when the output names none.
    pub tests: Vec<String>,
    /// The error in one plain, masked line.
    pub headline: String,
    /// How many tests ran, passing or failing, if the runner said. Skipped tests do not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran: Option<u32>,
}

/// What the exit code of the whole call says about the check in it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitCodeProves {
    /// `pytest`
    PassOrFailure,
    /// `pytest && grep x log`, where a failure may come from `grep`.
    PassOnly,
    /// `pytest; mypy`, where a pass only shows that the last command passed.
    FailureOnly,
    /// `pytest | tail`
    #[default]
    Nothing,
}

/// One checking command, without the flags that only change how its output looks. The lists are sorted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Invocation {
    pub kind: CheckKind,
    /// The runner or tool, without its launcher. For a script, its name and the hash of its whole command.
    pub program: String,
    /// Where the command runs; empty for the call's own folder.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// The workspace members that the command is limited to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<String>,
    /// The folders, files, modules or test ids that the command is limited to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// Filters on the names of tests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// Flags that leave something out, such as `--ignore=slow`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclusions: Vec<String>,
    /// Other flags that may change the result, such as `--features=tls`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// What the command has run, if its output turns out to be a test runner's report. `None` for a command whose
    /// kind is certain, and for a command that may only print an old report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_test: Option<Breadth>,
    #[serde(skip_serializing_if = "Shown::is_all")]
    pub shown: Shown,
    /// The test command that this task has started, as the task runner printed it in a passing run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<Box<Invocation>>,
}

/// How many of a project's tests a command runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Breadth {
    /// Named tests or files.
    Narrowed,
    /// A whole suite, a package or a folder.
    Round,
}

/// How much of a command's output reaches the agent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shown {
    #[default]
    All,
    /// At most this many lines, as behind `head` or `tail`.
    Lines(usize),
    /// An unknown part, as behind `grep` or a redirect.
    Part,
    /// The lines that match a pattern which does not ask for failures, as behind `grep ok`.
    NoFailures,
}

impl Shown {
    fn is_all(&self) -> bool {
        *self == Self::All
    }
}

impl Check {
    /// Whether a pass of this check shows that `failure`, seen under `failed`, is gone.
    ///
    /// That is true for the same check, for a wider run of the same runner, and for a narrowed run that
    /// names every failing test.
    pub fn settles(&self, failed: &Check, failure: &Failure) -> bool {
        // Named tests show which part of `build && test` failed. Otherwise any part may have.
        let blames_tests = failed.kind == CheckKind::Test && !failure.tests.is_empty();
        let suspects: Vec<_> =
            failed.invocations.iter().filter(|old| !blames_tests || old.kind == CheckKind::Test).collect();
        let runs =
            || self.invocations.iter().flat_map(|run| std::iter::once(run).chain(run.started.as_deref()));
        // A script that showed failing tests, and now shows no tests at all, has not shown that they pass.
        let is_covered = |old: &&Invocation| {
            runs().any(|new| new.covers(old) && (old.kind != CheckKind::Test || new.kind == CheckKind::Test))
        };
        let is_rerun = |test: &String| runs().any(|new| suspects.iter().any(|old| new.reruns(test, old)));
        (!suspects.is_empty() && suspects.iter().all(is_covered))
            || (blames_tests && failure.tests.iter().all(is_rerun))
    }

    /// Whether both checks run the same things, whatever their pipes, launchers and verbosity.
    pub fn is_same(&self, other: &Check) -> bool {
        self.invocations.len() == other.invocations.len()
            && self.invocations.iter().zip(&other.invocations).all(|(a, b)| a.covers(b) && b.covers(a))
    }

    /// Whether this check runs some of the tests that `other` runs, but not all.
    pub fn is_narrower_than(&self, other: &Check) -> bool {
        let tests = |check: &'_ Check| {
            check.invocations.clone().into_iter().filter(|run| run.kind == CheckKind::Test)
        };
        let is_within = |inner: &Check, outer: &Check| {
            tests(inner).all(|run| tests(outer).any(|wider| wider.covers(&run)))
        };
        is_within(self, other) && !is_within(other, self)
    }

    /// Distinguishes this check from others, for failures whose outputs are alike.
    pub fn identity(&self) -> String {
        let words = self.invocations.iter().flat_map(|run| {
            let lists = [&run.packages, &run.targets, &run.names, &run.exclusions, &run.options];
            [&run.program, &run.folder].into_iter().chain(lists.into_iter().flatten())
        });
        words.map(String::as_str).collect::<Vec<_>>().join("\n")
    }
}

impl Invocation {
    /// Whether this command runs everything that `other` runs.
    fn covers(&self, other: &Invocation) -> bool {
        self.program == other.program
            && self.shares_folder_with(other)
            && selects_all(&self.packages, &other.packages, str::eq)
            && self.has_targets_of(other)
            && selects_all(&self.names, &other.names, str::eq)
            && is_subset(&self.exclusions, &other.exclusions)
            && is_subset(&other.options, &self.options)
    }

    fn has_targets_of(&self, other: &Invocation) -> bool {
        // Go takes the packages below a folder only for `folder/...`, and with no target only the current package.
        if self.program == "go test" {
            let is_recursive = |target: &str| target.ends_with("...");
            return match (&self.targets[..], &other.targets[..]) {
                ([], targets) => targets.is_empty(),
                (targets, []) => targets.iter().any(|target| target == "..."),
                (wide, narrow) => selects_all(wide, narrow, |whole, part| {
                    whole == part || (is_recursive(whole) && contains_target(whole, part))
                }),
            };
        }
        selects_all(&self.targets, &other.targets, contains_target)
    }

    /// Agents often `cd` to the absolute path of the folder that they are already in.
    fn shares_folder_with(&self, other: &Invocation) -> bool {
        let is_restated = |a: &str, b: &str| a.is_empty() && b.starts_with('/');
        self.folder == other.folder
            || is_restated(&self.folder, &other.folder)
            || is_restated(&other.folder, &self.folder)
    }

    /// Whether this command selects `test`, which failed under `failed`.
    fn reruns(&self, test: &str, failed: &Invocation) -> bool {
        let is_comparable = self.kind == CheckKind::Test
            && (self.program == failed.program || self.hides_its_runner() || failed.hides_its_runner())
            && (self.folder == failed.folder || self.folder.is_empty() || failed.folder.is_empty())
            && (failed.packages.is_empty() || selects_all(&self.packages, &failed.packages, str::eq))
            && is_subset(&self.exclusions, &failed.exclusions)
            && (self.program != failed.program || is_subset(&failed.options, &self.options));
        let is_targeted = self.targets.iter().any(|target| target_names_test(target, test));
        if self.names.is_empty() {
            return is_comparable && is_targeted;
        }
        // Many runners leave the file out of a test's name, and then only the filter can be compared.
        let is_elsewhere = !self.targets.is_empty() && !is_targeted && mentions_file(test);
        is_comparable && !is_elsewhere && self.names.iter().any(|filter| filter_names_test(filter, test))
    }

    fn hides_its_runner(&self) -> bool {
        self.program.contains(" run ") || is_among(&self.program, "make just task tox nox")
    }
}

/// An empty selection means everything.
fn selects_all(wide: &[String], narrow: &[String], includes: impl Fn(&str, &str) -> bool) -> bool {
    wide.is_empty()
        || (!narrow.is_empty() && narrow.iter().all(|part| wide.iter().any(|whole| includes(whole, part))))
}

fn is_subset(some: &[String], all: &[String]) -> bool {
    some.iter().all(|item| all.contains(item))
}

fn contains_target(whole: &str, part: &str) -> bool {
    let whole = whole.trim_end_matches("/...");
    whole == "..."
        || part
            .strip_prefix(whole)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ':', '.', '[']))
}

fn mentions_file(test: &str) -> bool {
    test.split([':', ' ']).next().is_some_and(is_source_file)
}

/// Whether `path` has the extension of a source file.
pub fn is_source_file(path: &str) -> bool {
    let extensions = "py js jsx mjs cjs ts tsx mts cts vue svelte rs go rb java kt cs c cc cpp php exs sh";
    path.rsplit_once('.').is_some_and(|(_, extension)| is_among(extension, extensions))
}

/// Compares by segment, since `tests/test_a.py::T` and `tests.test_a.T` name the same thing.
fn target_names_test(target: &str, test: &str) -> bool {
    fn segments(id: &str) -> Vec<&str> {
        id.split(['/', ':', '.', '>', '[', ']', '#'])
            .map(str::trim)
            .filter(|segment| !matches!(*segment, "" | "py"))
            .collect()
    }
    let is_absolute = target.starts_with('/');
    let (target, test) = (segments(target), segments(test));
    let leads_test = |skipped: usize| target.len() - skipped >= 2 && test.starts_with(&target[skipped..]);
    !target.is_empty()
        && (test.windows(target.len()).any(|window| window == target)
            || (is_absolute && (0..target.len()).any(leads_test)))
}

fn filter_names_test(filter: &str, test: &str) -> bool {
    let test = test.replace(" > ", " ");
    !filter.starts_with("not ")
        && filter.split('|').flat_map(|part| part.split(" or ")).any(|choice| {
            let name = choice.trim_matches(['^', '$', '(', ')', '*', ' ']).replace('#', ".");
            let is_anchored = choice.ends_with('$');
            // In Go, a filter that names a test also runs its subtests, such as `TestAdd/zero`.
            let is_whole = || test.ends_with(&name) || test.split('/').next() == Some(&name);
            !name.is_empty() && if is_anchored { is_whole() } else { test.contains(&name) }
        })
}

#[cfg(test)]
mod tests;
