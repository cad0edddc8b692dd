//! Recognises test runners and build tools by their command lines.

use super::arguments::{self, Operands, RunnerSyntax};
use super::launchers::{ResolvedCommand, is_python, is_shell};
use super::role::{Role, located};
use super::syntax::Command;
use super::word::{file_name, texts};
use crate::facts::CheckKind;
use crate::facts::check::{Breadth, Invocation, is_source_file};
use crate::text::is_among;

const fn syntax(operands: Operands, name_flags: &'static str, package_flags: &'static str) -> RunnerSyntax {
    RunnerSyntax { operands, name_flags, package_flags }
}

const PYTEST: RunnerSyntax = syntax(Operands::Paths, "-k", "");
const PYTHON: RunnerSyntax = syntax(Operands::Modules, "-k", "");
const JAVASCRIPT: RunnerSyntax = syntax(
    Operands::Patterns,
    "-t -g --testNamePattern --grep --fgrep --match --test-name-pattern",
    "--project --selectProjects --workspace --filter",
);
/// A task passes its arguments on to a runner that we do not know.
pub const TASK: RunnerSyntax = syntax(
    Operands::Patterns,
    "-t -g -k -run --testNamePattern --grep --fgrep --match --test-name-pattern",
    JAVASCRIPT.package_flags,
);
const CARGO: RunnerSyntax = syntax(Operands::Names, "-E --filterset", "-p --package");
const MAVEN: RunnerSyntax = syntax(Operands::Goals, "-Dtest -Dit.test", "-pl --projects");
const GRADLE: RunnerSyntax = syntax(Operands::Goals, "--tests", "-p");
const PLAIN: RunnerSyntax = syntax(Operands::Paths, "", "");

/// Whether a test's result may depend on this program's version. Each is safe to run with a version flag.
pub fn is_known_tool(program: &str) -> bool {
    is_among(
        program,
        "python python3 pytest uv node npm deno bun cargo rustc go java ruby php dotnet gcc clang make cmake",
    )
}

/// Each test runner: the words that start it, and how it is told what to run.
const RUNNERS: &[(&str, RunnerSyntax)] = &[
    ("ava", JAVASCRIPT),
    ("bazel test", PLAIN),
    ("bun test", JAVASCRIPT),
    ("cargo nextest run", CARGO),
    ("cargo t", CARGO),
    ("cargo test", CARGO),
    ("ctest", syntax(Operands::Paths, "-R --tests-regex", "--test-dir")),
    ("cypress run", syntax(Operands::Paths, "--spec", "")),
    ("deno test", syntax(Operands::Paths, "--filter", "")),
    ("django test", PYTHON),
    ("django-admin test", PYTHON),
    ("dotnet test", syntax(Operands::Paths, "--filter", "")),
    ("go test", syntax(Operands::Paths, "-run --run", "")),
    ("jasmine", JAVASCRIPT),
    ("jest", JAVASCRIPT),
    ("manage.py test", PYTHON),
    ("mix test", PLAIN),
    ("mocha", JAVASCRIPT),
    ("nosetests", PYTHON),
    ("nox", syntax(Operands::Paths, "-k", "-s")),
    ("phpunit", syntax(Operands::Paths, "--filter", "")),
    ("playwright test", JAVASCRIPT),
    ("py.test", PYTEST),
    ("pytest", PYTEST),
    ("rails test", syntax(Operands::Paths, "-n", "")),
    ("rspec", syntax(Operands::Paths, "-e --example", "")),
    ("runtests.py", PYTHON),
    ("setup.py test", PYTHON),
    ("swift test", syntax(Operands::Paths, "--filter", "")),
    ("tap", JAVASCRIPT),
    ("tox", syntax(Operands::Paths, "-k", "-e")),
    ("unittest", PYTHON),
    ("vitest", JAVASCRIPT),
];

/// Commands that run the same tests as another.
const ALIASES: &[(&str, &str)] =
    &[("cargo t", "cargo test"), ("cargo nextest run", "cargo test"), ("py.test", "pytest")];

const BUILD_TOOLS: &str = "tsc tsgo vue-tsc mypy pyright ruff flake8 pylint black isort eslint oxlint biome \
    prettier rustc rustfmt gcc g++ cc c++ clang clang++ javac kotlinc cmake ninja meson gofmt golangci-lint \
    rubocop shellcheck py_compile compileall webpack rollup esbuild tsup";
const BUILD_VERBS: &str = "build b check c clippy vet lint fmt format compile";
const BUILD_TASKS: &str = "build compile lint typecheck type types check tsc vet clippy fmt format all";
/// After these programs, `run` is followed by the name of a program or an image, and not by the name of a task.
const PROGRAM_STARTERS: &str = "cargo go dotnet deno swift bazel docker podman kubectl";
const NO_RUN_FLAGS: &str = "-h --collect-only --co --list --listTests --list-tests -list --showConfig \
    --fixtures --markers --show-only -N --dry-run";

/// The command's role, if the command is a test runner or a build tool.
pub fn role(command: &Command, resolved: &ResolvedCommand) -> Option<Role> {
    role_of_words(&texts(&resolved.words), located(command, resolved))
}

/// Like [`role`], for a command that runs in the folder and the packages of `place`.
pub fn role_of_words(words: &[&str], place: Invocation) -> Option<Role> {
    let mut words = without_interpreter(words).to_vec();
    let path = *words.first()?;
    words[0] = file_name(path);
    let (kind, program, syntax, rest) = identify(&words, path)?;

    let has = |flags: &str| rest.iter().any(|word| is_among(word.split('=').next().unwrap_or(word), flags));
    if kind == CheckKind::Test && (has(NO_RUN_FLAGS) || rest.first() == Some(&"list")) {
        return Some(Role::Read);
    }
    let only_compiles = has("--no-run") || (program == "go test" && has("-c"));
    let kind = if only_compiles { CheckKind::Build } else { kind };
    let program = if only_compiles { format!("{program} --no-run") } else { program };
    let mut invocation = Invocation { kind, program, ..place };
    let is_narrowed = arguments::read(&rest, syntax, &mut invocation);
    // A task named `check` or `ci` may run tests too.
    let is_task = syntax.operands == Operands::Goals || invocation.program.contains(" run ");
    if kind == CheckKind::Build && is_task {
        invocation.may_test = Some(if is_narrowed { Breadth::Narrowed } else { Breadth::Round });
    }
    Some(Role::Check { invocation: Box::new(invocation), is_round: kind == CheckKind::Test && !is_narrowed })
}

/// `python tests/runtests.py` is `runtests.py`.
fn without_interpreter<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    let [interpreter, arguments @ ..] = words else { return words };
    let interpreter = file_name(interpreter);
    if !is_python(interpreter) && !is_shell(interpreter) {
        return words;
    }
    let mut rest = arguments;
    loop {
        match rest {
            [] | ["-c" | "-", ..] => return words,
            ["-W" | "-X", _, later @ ..] => rest = later,
            [flag, later @ ..] if flag.starts_with('-') => rest = later,
            _ => return rest,
        }
    }
}

/// A check's kind, its program, its syntax, and the arguments that follow the program.
type Tool<'a> = (CheckKind, String, RunnerSyntax, Vec<&'a str>);

fn identify<'a>(words: &[&'a str], path: &'a str) -> Option<Tool<'a>> {
    use CheckKind::{Build, Test};

    if let Some(&(start, syntax)) = RUNNERS.iter().find(|(start, _)| starts_with(words, start)) {
        let program = ALIASES.iter().find(|alias| alias.0 == start).map_or(start, |alias| alias.1);
        return Some((Test, program.to_owned(), syntax, words[start.split(' ').count()..].to_vec()));
    }
    let (&tool, rest) = words.split_first()?;
    let with_file = |file: &'a str, rest: &[&'a str]| [&[file], rest].concat();
    match (tool, rest) {
        ("node" | "tsx", _) if rest.contains(&"--test") => {
            let rest = rest.iter().copied().filter(|word| *word != "--test").collect();
            Some((Test, "node --test".to_owned(), JAVASCRIPT, rest))
        }
        ("make" | "gmake" | "just" | "task" | "rake", _) => {
            let is_test = |task: &&str| *task == "check" || task_kind(task) == Some(Test);
            let kind = if arguments::goals(rest).any(|task| is_test(&task)) { Test } else { Build };
            Some((kind, tool.to_owned(), syntax(Operands::Goals, "", "-C"), rest.to_vec()))
        }
        ("mvn" | "mvnw", _) => {
            let skips =
                rest.iter().any(|w| w.starts_with("-DskipTests") || w.starts_with("-Dmaven.test.skip"));
            let tests = arguments::goals(rest).any(|goal| is_among(goal, "test verify package install"));
            Some((if tests && !skips { Test } else { Build }, "mvn".to_owned(), MAVEN, rest.to_vec()))
        }
        ("gradle" | "gradlew", _) => {
            let skips = rest.windows(2).any(|pair| pair == ["-x", "test"]);
            let mut tasks = arguments::goals(rest).map(|task| task.rsplit(':').next().unwrap_or(task));
            let tests = tasks.any(|task| is_among(task, "test check build") || task.ends_with("Test"));
            Some((if tests && !skips { Test } else { Build }, "gradle".to_owned(), GRADLE, rest.to_vec()))
        }
        ("cargo", ["nextest", "list", ..]) => Some((Test, String::new(), CARGO, vec!["list"])),
        ("cargo" | "go" | "dotnet" | "deno" | "swift" | "vite" | "next" | "bazel", [verb, rest @ ..])
            if is_among(verb, BUILD_VERBS) =>
        {
            let syntax = if tool == "cargo" { CARGO } else { PLAIN };
            Some((Build, format!("{tool} {verb}"), syntax, rest.to_vec()))
        }
        _ if is_among(tool, BUILD_TOOLS) => {
            Some((Build, tool.to_owned(), syntax(Operands::Paths, "", "-p --project"), rest.to_vec()))
        }
        ("node" | "tsx" | "ruby", [file, rest @ ..]) if is_test_file(file_name(file)) => {
            Some((Test, format!("{tool} --test"), JAVASCRIPT, with_file(file, rest)))
        }
        _ if tool.ends_with(".py") && is_test_file(tool) => {
            Some((Test, "python".to_owned(), PYTHON, with_file(path, rest)))
        }
        _ if is_suite_script(tool, path) => Some((Test, tool.to_owned(), PYTEST, rest.to_vec())),
        _ if tool == path => {
            let (task, rest) = task_of(tool, rest)?;
            // After a task, nx takes the name of a project.
            let syntax = if tool == "nx" { RunnerSyntax { operands: Operands::Paths, ..TASK } } else { TASK };
            Some((task_kind(task)?, format!("{tool} run {task}"), syntax, rest.to_vec()))
        }
        _ => None,
    }
}

/// The task that any task runner starts with `run TASK`, and the task's arguments.
fn task_of<'a, 'b>(tool: &str, arguments: &'b [&'a str]) -> Option<(&'a str, &'b [&'a str])> {
    let (task, rest) = match arguments {
        ["run", task, rest @ ..] if !is_among(tool, PROGRAM_STARTERS) => (task, rest),
        ["task", task, rest @ ..] if tool == "deno" => (task, rest),
        // These runners allow leaving out the `run`.
        [task, rest @ ..] if is_among(tool, "turbo nx mise") => (task, rest),
        _ => return None,
    };
    (!task.starts_with('-') && !is_source_file(task)).then_some((task, rest))
}

/// Whether a command only formats the code, as agents do before a check.
pub fn only_formats(invocation: &Invocation) -> bool {
    let task = invocation.program.split_once(" run ").map_or("", |(_, task)| task);
    is_among(task, "fmt format") && invocation.options.is_empty()
}

fn starts_with(words: &[&str], start: &str) -> bool {
    start.split(' ').enumerate().all(|(index, expected)| words.get(index) == Some(&expected))
}

/// Classifies a task by the words in its name: `test:unit` is a test, while `build:test` and `test:types` are builds.
fn task_kind(task: &str) -> Option<CheckKind> {
    let mut words = task.split([':', '-', '_']);
    if words.clone().any(|word| word != "all" && is_among(word, BUILD_TASKS)) {
        Some(CheckKind::Build)
    } else {
        words.any(|word| is_among(word, "test tests spec e2e jest vitest mocha")).then_some(CheckKind::Test)
    }
}

fn is_test_file(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |split| split.0);
    is_source_file(name)
        && ((name.ends_with(".py") && (stem.starts_with("test_") || stem == "tests"))
            || ["_test", ".test", ".spec"].iter().any(|end| stem.ends_with(end)))
}

/// Whether this is a project's own script for its test suite, such as `bin/test` or `./run_tests.sh`.
fn is_suite_script(name: &str, path: &str) -> bool {
    is_among(name, "test.sh runtests.sh run_tests.sh run-tests.sh run_tests.py")
        || (name == "test" && path.contains('/'))
}
