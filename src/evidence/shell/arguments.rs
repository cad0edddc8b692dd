//! Sorts a runner's arguments into what it runs, what it leaves out, and what only changes its output.
//!
//! A flag that we do not know is assumed to matter, so that a pass without that flag does not clear a failure.

use super::word::{file_name, join, split_flag};
use crate::facts::check::{Invocation, is_source_file};
use crate::text::{is_among, masked_line};

pub const MAX_ARGUMENTS: usize = 200;
const MAX_ARGUMENT_CHARS: usize = 300;

/// Flags that change only output, speed or when the runner gives up.
const COSMETIC_SWITCHES: &str = "-- --verbose --quiet --silent --no-header --no-summary --disable-warnings \
    --showlocals --no-color --colors --no-colors --color --nocapture --no-capture --show-output --exact \
    --no-fail-fast --fail-fast --failfast -failfast --exitfirst --bail --buffer --run --runInBand --ci \
    --coverage --no-coverage --no-cov --cov --no-cache --watch --watchAll --no-watch --forceExit --exit \
    --passWithNoTests --noinput --no-input --keepdb --offline --locked --batch-mode -B -ntp --no-daemon \
    --stacktrace --info --output-on-failure --nologo --no-restore --no-build --pretty --durations --parallel \
    --no-file-parallelism --backtrace -cover -json -V -VV -i -b -o";
const COSMETIC_VALUE_FLAGS: &str = "--tb --maxfail --capture --reporter --reporters --test-reporter --format \
    --message-format --verbosity --console --logger -j --jobs -n --numprocesses --maxWorkers --minWorkers \
    --test-threads --pool --timeout -timeout --testTimeout -count --junitxml --cov-report --log-level -W -r";
const EXCLUDING_SWITCHES: &str = "--lib --bins --doc --lf --last-failed --onlyChanged --changed -short \
    --only-failures --rerun-failed --no-default-features";
const EXCLUDING_VALUE_FLAGS: &str = "--ignore --ignore-glob --deselect --skip -skip --exclude --exclude-tag \
    --testPathIgnorePatterns --shard -m --tag --bin -E";
const TARGET_FLAGS: &str = "--test --testPathPattern --testPathPatterns --start-directory";
const OTHER_VALUE_FLAGS: &str = "-c --config --settings --features -F --target --profile --manifest-path -p \
    --rootdir --root --dir --require --import --loader --environment -tags -C -f -P -D -A -I";
/// Subcommands that say what the runner does anyway.
const REDUNDANT_OPERANDS: &str = "run discover check true false";

/// What a runner's positional arguments are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operands {
    /// Files and folders.
    Paths,
    /// Paths, or parts of the names of files.
    Patterns,
    /// Paths or dotted Python names.
    Modules,
    /// Parts of the names of tests.
    Names,
    /// Build goals, such as `clean test`.
    Goals,
}

/// How a runner is told what to run.
#[derive(Debug, Clone, Copy)]
pub struct RunnerSyntax {
    pub operands: Operands,
    pub name_flags: &'static str,
    pub package_flags: &'static str,
}

/// Fills in `invocation`, and returns whether the command is narrowed to named tests or files.
pub fn read(arguments: &[&str], syntax: RunnerSyntax, invocation: &mut Invocation) -> bool {
    let mut arguments = arguments.iter().copied().take(MAX_ARGUMENTS).peekable();
    let mut has_file_flag = false;
    while let Some(argument) = arguments.next() {
        if !argument.starts_with('-') {
            read_operand(argument, syntax.operands, invocation);
            continue;
        }
        let (flag, attached) = split_flag(argument);
        let value_flags = [syntax.name_flags, syntax.package_flags, TARGET_FLAGS];
        let common_value_flags = [COSMETIC_VALUE_FLAGS, EXCLUDING_VALUE_FLAGS, OTHER_VALUE_FLAGS];
        let takes_value = common_value_flags.iter().chain(&value_flags).any(|list| is_among(flag, list))
            || (flag == "-x" && syntax.operands == Operands::Goals);
        let is_value = |next: &&str| {
            !next.starts_with('-')
                && (takes_value || next.parse::<u32>().is_ok() || is_among(next, "always never"))
        };
        let value = attached.or_else(|| arguments.next_if(is_value));
        let whole = value.map_or(flag.to_owned(), |value| format!("{flag}={value}"));
        match value {
            Some(name) if is_among(flag, syntax.name_flags) && !name.starts_with("not ") => {
                invocation.names.push(name.to_owned());
            }
            Some(package) if is_among(flag, syntax.package_flags) => {
                invocation.packages.push(package.to_owned());
            }
            Some(target) if is_among(flag, TARGET_FLAGS) => {
                has_file_flag |= flag == "--test";
                invocation.targets.push(join("", target));
            }
            Some(_) if is_among(flag, syntax.name_flags) || (flag == "-x" && takes_value) => {
                invocation.exclusions.push(whole);
            }
            _ if is_among(flag, EXCLUDING_SWITCHES) || is_among(flag, EXCLUDING_VALUE_FLAGS) => {
                invocation.exclusions.push(whole);
            }
            _ if is_cosmetic(flag) || whole.starts_with("-p=no:") => {}
            _ => invocation.options.push(whole),
        }
    }
    let is_narrowed = has_file_flag
        || !invocation.names.is_empty()
        || (!invocation.targets.is_empty()
            && invocation.targets.iter().all(|t| is_narrow(t, syntax.operands)));
    normalize(invocation);
    is_narrowed
}

/// The goals among a build tool's arguments.
pub fn goals<'a>(arguments: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let previous = std::iter::once("").chain(arguments.iter().copied());
    arguments.iter().copied().zip(previous).filter_map(|(argument, previous)| {
        let is_goal = !argument.starts_with('-') && !argument.contains('=');
        (is_goal && !is_among(previous, "-C -f -x -p -pl --tests")).then_some(argument)
    })
}

fn read_operand(operand: &str, operands: Operands, invocation: &mut Invocation) {
    match operands {
        Operands::Goals if operand == "clean" => {}
        Operands::Goals => invocation.options.push(operand.to_owned()),
        Operands::Names => invocation.names.push(operand.to_owned()),
        _ if is_among(operand, REDUNDANT_OPERANDS) => {}
        _ => invocation.targets.extend(Some(join("", operand)).filter(|target| !target.is_empty())),
    }
}

fn is_cosmetic(flag: &str) -> bool {
    let cluster = flag.strip_prefix('-').unwrap_or(flag);
    let is_counted = |letter: char| cluster.strip_prefix(letter).is_some_and(|n| n.parse::<u32>().is_ok());
    is_among(flag, COSMETIC_SWITCHES)
        || is_among(flag, COSMETIC_VALUE_FLAGS)
        || is_among(flag, "-ra -rA -rf -rs -rfE -rN")
        || flag.starts_with("--coverage.")
        || cluster.chars().all(|letter| "vqsxl".contains(letter))
        || ['j', 'v', 'n'].into_iter().any(is_counted)
}

/// Whether a target is a file or a test, rather than a folder or a package.
fn is_narrow(target: &str, operands: Operands) -> bool {
    let name = file_name(target);
    if name.contains('*') {
        return false;
    }
    let is_test_or_file =
        target.contains("::") || is_source_file(name.split([':', '[']).next().unwrap_or(name));
    is_test_or_file
        || match operands {
            Operands::Modules => name.split('.').enumerate().any(|(index, segment)| {
                (segment.starts_with("test_") && !name.ends_with("utils"))
                    || segment.starts_with(char::is_uppercase)
                    || (index > 0 && segment == "tests")
            }),
            Operands::Patterns => {
                let is_folder = target.contains('/')
                    || is_among(target, "src lib test tests spec __tests__ unit integration e2e packages");
                !is_folder || name.ends_with(".test") || name.ends_with(".spec")
            }
            Operands::Paths => name.starts_with("test_") && target == name,
            Operands::Names | Operands::Goals => false,
        }
}

/// Makes the lists comparable, and safe for the journal.
fn normalize(invocation: &mut Invocation) {
    let Invocation { packages, targets, names, exclusions, options, .. } = invocation;
    for list in [packages, targets, names, exclusions, options] {
        for entry in list.iter_mut() {
            *entry = masked_line(entry, MAX_ARGUMENT_CHARS);
        }
        list.sort();
        list.dedup();
    }
}
