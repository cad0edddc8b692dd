//! Finds the program that a command really runs.
//!
//! A wrapper (`timeout 60`, `sudo`) says nothing about the command, and is dropped. A launcher (`npx`,
//! `uv run`, `git -C dir`) may matter to a user's regex, so the command is listed with it and without.

use super::syntax::Command;
use super::word::{Word, file_name, join, split_flag, texts};
use crate::text::is_among;

/// Bounds the work on `npx npx npx ...`.
const MAX_LAYERS: usize = 8;

/// Each wrapper, its flags that take a value, and how many operands it has of its own.
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("builtin", "", 0),
    ("command", "", 0),
    ("doas", "-u", 0),
    ("env", "-u --unset -C --chdir", 0),
    ("exec", "-a", 0),
    ("flock", "-w", 1),
    ("ionice", "-c -n", 0),
    ("nice", "-n", 0),
    ("nohup", "", 0),
    ("setsid", "", 0),
    ("stdbuf", "-i -o -e", 0),
    ("sudo", "-u -g -D --user", 0),
    ("taskset", "", 1),
    ("time", "-f -o", 0),
    ("timeout", "-k -s --kill-after --signal", 1),
    ("xargs", "-I -n -P -d -L -a -s -E", 0),
    ("xvfb-run", "-s -n", 0),
];

const FOLDER_FLAGS: &str = "-C --dir --cwd --prefix --directory";
const PACKAGE_FLAGS: &str = "--filter -F --workspace";
const LAUNCHER_VALUE_FLAGS: &str = "-p --package --with --python --extra --group --from --project -n --name \
    --env-file --source --rcfile --reporter --loglevel --workspace-concurrency --git-dir --work-tree -W -X";
/// What `pnpm NAME` and `yarn NAME` run directly, rather than as a script of the package.
const PACKAGE_BINARIES: &str = "jest vitest mocha ava tap playwright cypress tsc vue-tsc tsx ts-node node \
    eslint prettier biome oxlint turbo nx";

/// Drops wrappers and env prefixes. Also returns whether a wrapper detaches the command, as `nohup` does.
pub fn without_wrappers(mut words: &[Word]) -> (Vec<Word>, bool) {
    let mut is_detached = false;
    let mut has_unseen_operands = false;
    while let Some((first, rest)) = words.split_first() {
        let name = file_name(&first.text);
        let Some(&(_, value_flags, operands)) = WRAPPERS.iter().find(|wrapper| wrapper.0 == name) else {
            break;
        };
        let is_lookup = name == "command" && rest.first().is_some_and(|flag| is_among(&flag.text, "-v -V"));
        let inner = skip_assignments(skip_flags(rest, value_flags).get(operands..).unwrap_or_default());
        if is_lookup || inner.is_empty() {
            break;
        }
        is_detached |= matches!(name, "nohup" | "setsid");
        has_unseen_operands |= name == "xargs";
        words = inner;
    }
    let mut words = words.to_vec();
    for word in &mut words {
        word.is_literal &= !has_unseen_operands;
    }
    (words, is_detached)
}

/// The script in `bash -lc SCRIPT`, `bash <<EOF` or `eval SCRIPT`.
pub fn nested_script(command: &Command) -> Option<String> {
    let (program, arguments) = command.words.split_first()?;
    if program.text == "eval" && arguments.iter().all(|word| word.is_literal) {
        return Some(texts(arguments).join(" "));
    }
    if !is_shell(file_name(&program.text)) {
        return None;
    }
    let operands = skip_flags(arguments, "-o -O -eo -euo");
    let flags = &arguments[..arguments.len() - operands.len()];
    let has_script = flags.iter().any(|flag| has_short_flag(&flag.text, 'c'));
    match operands.first() {
        Some(script) => has_script.then(|| script.text.clone()),
        None => command.input.clone(),
    }
}

pub fn is_shell(program: &str) -> bool {
    is_among(program, "sh bash zsh dash ksh")
}

pub fn is_python(program: &str) -> bool {
    is_among(program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'), "python pypy py")
}

/// Whether `argument` is a cluster of flags, such as `-lc`, that contains `letter`.
pub fn has_short_flag(argument: &str, letter: char) -> bool {
    let cluster = argument.strip_prefix('-').unwrap_or_default();
    cluster.chars().take_while(char::is_ascii_alphanumeric).any(|c| c == letter)
}

fn skip_flags<'a>(mut words: &'a [Word], value_flags: &str) -> &'a [Word] {
    while let Some(flag) = words.first().filter(|word| word.text.starts_with('-')) {
        words = words.get(1 + usize::from(is_among(&flag.text, value_flags))..).unwrap_or_default();
    }
    words
}

fn skip_assignments(words: &[Word]) -> &[Word] {
    &words[words.iter().take_while(|word| word.text.contains('=')).count()..]
}

/// A command without its launchers, and the folder and packages that the launchers chose.
#[derive(Debug, Default)]
pub struct ResolvedCommand {
    /// The innermost command. A package script is always `npm run NAME`, whichever package manager runs it.
    pub words: Vec<Word>,
    /// The command as text, from the outermost form to the innermost.
    pub forms: Vec<String>,
    /// The folder that a launcher changes to.
    pub folder: String,
    /// The workspace members that a launcher picks.
    pub packages: Vec<String>,
}

impl ResolvedCommand {
    pub fn of(words: &[Word]) -> ResolvedCommand {
        let mut resolved = ResolvedCommand { words: words.to_vec(), ..ResolvedCommand::default() };
        resolved.add_form(words);
        for _ in 0..MAX_LAYERS {
            let outer = std::mem::take(&mut resolved.words);
            let inner = resolved.strip_launcher(&outer).unwrap_or_default();
            if inner.is_empty() || texts(&inner) == texts(&outer) {
                resolved.words = outer;
                break;
            }
            let (words, _) = without_wrappers(&inner);
            if !texts(&inner).starts_with(&["npm", "run"]) {
                resolved.add_form(&words);
            }
            resolved.words = words;
        }
        resolved
    }

    /// The innermost program, without its folder.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| file_name(&word.text))
    }

    pub fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    fn add_form(&mut self, words: &[Word]) {
        let form = texts(words).join(" ");
        if !form.is_empty() && !self.forms.contains(&form) {
            self.forms.push(form);
        }
    }

    /// The command inside the outermost launcher. `None` if `words` start with no launcher.
    fn strip_launcher(&mut self, words: &[Word]) -> Option<Vec<Word>> {
        let (first, rest) = words.split_first()?;
        let program = file_name(&first.text);
        let with_program = |name: &str, rest: &[Word]| Some([&[Word::literal(name)], rest].concat());
        let is_suite_script = program == "test" && !is_among(&first.text, "/bin/test /usr/bin/test");
        let is_installed =
            first.text.contains("bin/") && (first.text.starts_with('/') || first.text.contains('.'));
        if is_installed && !is_suite_script {
            return with_program(program, rest);
        }
        match program {
            "npx" | "pnpx" | "bunx" | "uvx" | "corepack" | "c8" | "nyc" => {
                let (tool, rest) = self.take_flags(rest).split_first()?;
                let unversioned =
                    tool.text.rsplit_once('@').map(|split| split.0).filter(|name| !name.is_empty());
                with_program(unversioned.unwrap_or(&tool.text), rest)
            }
            "cross-env" => Some(skip_assignments(rest).to_vec()),
            "npm" | "pnpm" | "yarn" | "bun" => self.strip_package_manager(program, rest),
            "uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "rye" | "pixi" | "conda" | "mamba"
            | "micromamba" | "bundle" | "coverage" => {
                let (verb, rest) = self.take_flags(rest).split_first()?;
                let inner = self.take_flags(rest);
                // Some of these launchers also run tasks, and nobody launches the shell's own `test`.
                let is_task = inner.first().is_some_and(|task| task.text == "test");
                (is_among(&verb.text, "run exec") && !is_task).then(|| inner.to_vec())
            }
            "git" => with_program("git", self.take_flags_with(rest, "-c")).filter(|inner| inner.len() > 1),
            "cargo" if rest.first()?.text.starts_with('+') => with_program("cargo", &rest[1..]),
            "node" if rest.first()?.text == "--run" => {
                with_program("npm", &[&[Word::literal("run")], &rest[1..]].concat())
            }
            "node" => {
                let (script, rest) = skip_flags(rest, "-r --require --import").split_first()?;
                let tool = file_name(&script.text).split('.').next()?.trim_start_matches('_');
                if script.text.contains("node_modules/") { with_program(tool, rest) } else { None }
            }
            _ if is_python(program) => {
                let operands = skip_flags(rest, "-W -X");
                let last_flag = rest[..rest.len() - operands.len()].last()?;
                (last_flag.text == "-m").then(|| operands.to_vec())
            }
            _ => None,
        }
    }

    fn strip_package_manager(&mut self, manager: &str, arguments: &[Word]) -> Option<Vec<Word>> {
        let package_flag = if manager == "npm" { "-w" } else { "" };
        let (verb, rest) = self.take_flags_with(arguments, package_flag).split_first()?;
        let script = |words: &[Word]| Some([&[Word::literal("npm"), Word::literal("run")], words].concat());
        let direct = [std::slice::from_ref(verb), rest].concat();
        let own_verbs = "install i ci add remove rm update up ls list why view info init link pack publish \
                         config cache store outdated audit version root bin";
        match verb.text.as_str() {
            "exec" | "dlx" | "x" => Some(self.take_flags(rest).to_vec()),
            "run" | "run-script" => script(self.take_flags_with(rest, package_flag)),
            "workspace" => {
                let (package, rest) = rest.split_first()?;
                self.packages.push(package.text.clone());
                Some([&[Word::literal(manager)], rest].concat())
            }
            "test" if manager == "bun" => None,
            "t" => script(&[&[Word::literal("test")], rest].concat()),
            name if is_among(name, PACKAGE_BINARIES) => Some(direct),
            name if is_among(name, own_verbs) || (manager == "npm" && name != "test") => None,
            _ => script(&direct),
        }
    }

    fn take_flags<'a>(&mut self, words: &'a [Word]) -> &'a [Word] {
        self.take_flags_with(words, "")
    }

    /// Skips a launcher's flags, and keeps the folder and the packages that they name.
    fn take_flags_with<'a>(&mut self, mut words: &'a [Word], value_flag: &str) -> &'a [Word] {
        while let Some((word, rest)) = words.split_first().filter(|(word, _)| word.text.starts_with('-')) {
            words = rest;
            let (flag, attached) = split_flag(&word.text);
            let lists = [FOLDER_FLAGS, PACKAGE_FLAGS, LAUNCHER_VALUE_FLAGS, value_flag];
            if !lists.iter().any(|list| is_among(flag, list)) {
                continue;
            }
            let value = attached.or_else(|| words.split_off_first().map(|value| value.text.as_str()));
            let value = value.unwrap_or_default();
            if is_among(flag, FOLDER_FLAGS) {
                self.folder = join(&self.folder, value);
            } else if is_among(flag, PACKAGE_FLAGS) || flag == "-w" {
                self.packages.push(value.to_owned());
            }
        }
        words
    }
}
