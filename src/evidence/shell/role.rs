//! Says what one simple command is for. A program that we do not know is a script.

use regex::Regex;

use super::launchers::{ResolvedCommand, has_short_flag, is_python, is_shell};
use super::syntax::Command;
use super::word::{file_name, has_any, join, texts};
use super::{inline, tools, wrapped};
use crate::facts::CheckKind;
use crate::facts::check::{Invocation, is_source_file};
use crate::text::{is_among, short_hash};

const NO_OPS: &str = "cd pushd popd echo printf true : set shopt source . export unset exit return break \
    continue shift read trap ulimit umask alias seq yes test [ clear sync disown deactivate";
const READERS: &str = "cat bat tac nl head less more rg grep egrep fgrep zgrep ag ack ls tree fd wc uniq cut tr \
    paste join comm column fold fmt rev expand diff cmp stat file du df pwd which whereis type command realpath \
    readlink basename dirname jq xxd od hexdump strings zcat md5sum sha1sum sha256sum cksum env printenv date \
    whoami id uname hostname nproc free uptime lscpu lsof ss netstat man locate nm objdump readelf ldd base64 \
    expr bc xargs";
const WAITS: &str = "sleep wait jobs ps pgrep pidof top watch";
const EDITORS: &str = "mv cp rm rmdir mkdir touch ln chmod truncate unlink patch apply_patch applypatch ed";
const FORMATTERS: &str = "black isort rustfmt autopep8";
const HOUSEKEEPING: &str = "kill pkill killall mktemp chown";
const PACKAGE_READS: &str = "list ls show view info why freeze tree metadata env doc version search";
const GIT_READS: &str = "log diff status show blame grep ls-files ls-tree rev-parse rev-list cat-file describe \
    shortlog reflog merge-base check-ignore show-ref for-each-ref diff-tree name-rev ls-remote";

#[derive(Debug)]
pub enum Role {
    /// Does nothing that counts, such as `cd` or `echo`.
    NoOp,
    Read,
    /// Sleeps, or looks at running processes.
    Wait,
    Edit,
    /// Gets a URL. After a sleep this is a poll, and otherwise it is like [`Role::FallbackCheck`].
    Fetch,
    /// Does something whose result is no evidence, such as `git add` or `kill`.
    Housekeeping,
    /// An install, a commit or a push. The command counts as a check only when the call has no other check.
    FallbackCheck,
    Check {
        invocation: Box<Invocation>,
        is_round: bool,
    },
}

impl Role {
    pub fn of(command: &Command, resolved: &ResolvedCommand, extra_test_runners: &[Regex]) -> Role {
        let is_users_runner =
            resolved.forms.iter().any(|form| extra_test_runners.iter().any(|runner| runner.is_match(form)));
        let role = Role::built_in(command, resolved);
        if !is_users_runner || role.check_kind() == Some(CheckKind::Test) {
            return role;
        }
        if has_any(resolved.arguments(), "--help --version") {
            return Role::Read;
        }
        let invocation = Invocation { kind: CheckKind::Test, ..script_invocation(command, resolved) };
        Role::Check { invocation: Box::new(invocation), is_round: true }
    }

    pub fn check_kind(&self) -> Option<CheckKind> {
        match self {
            Role::Check { invocation, .. } => Some(invocation.kind),
            _ => None,
        }
    }

    fn built_in(command: &Command, resolved: &ResolvedCommand) -> Role {
        let program = resolved.program();
        let arguments = texts(resolved.arguments());
        let has = |flags: &str| has_any(resolved.arguments(), flags);
        let edit_if = |edits: bool| if edits { Role::Edit } else { Role::Read };
        let verb = arguments.first().copied().unwrap_or_default();
        let only_checks = has("--check --diff --check-only --dry-run");
        match program {
            "" => Role::NoOp,
            // `./test` and `bin/test` are the user's scripts, not the shell's builtin.
            _ if resolved.words[0].text.starts_with("./") || resolved.words[0].text.ends_with("/test") => {
                Role::running(command, resolved)
            }
            _ if is_among(program, NO_OPS) => Role::NoOp,
            _ if is_among(program, READERS) => Role::Read,
            _ if is_among(program, WAITS) => Role::Wait,
            "kill" if has("-0") => Role::Wait,
            _ if is_among(program, HOUSEKEEPING) => Role::Housekeeping,
            _ if has("--help --version") || arguments == ["-V"] => Role::Read,
            _ if is_among(program, EDITORS) => edit_if(!only_checks),
            "tail" if has("-f -F --follow") => Role::Wait,
            "tail" => Role::Read,
            "tee" if arguments.iter().all(|a| a.starts_with('-') || a.starts_with("/dev/")) => Role::NoOp,
            "tee" => Role::Edit,
            "sed" | "yq" => edit_if(edits_in_place(&arguments)),
            "perl" | "ruby" if edits_in_place(&arguments) => Role::Edit,
            "perl" if has("-ne -pe -lne -nle") => Role::Read,
            "awk" | "gawk" => edit_if(has("inplace")),
            "sort" => edit_if(has("-o")),
            "find" => find_role(&arguments),
            "git" => git_role(&arguments),
            "curl" if !has("-o -O -X -d -F -T --output --request --data --json") || has("/dev/null") => {
                Role::Fetch
            }
            "curl" | "wget" | "tar" | "unzip" | "gzip" | "gunzip" | "rsync" => Role::FallbackCheck,
            _ if is_among(program, FORMATTERS) && !only_checks => Role::Edit,
            "prettier" | "gofmt" | "goimports" | "clang-format" | "biome" if has("--write -w -i") => {
                Role::Edit
            }
            "cargo" | "go" | "ruff" | "deno" if is_among(verb, "fmt format") && !only_checks => Role::Edit,
            "pip" | "pip3" | "npm" | "pnpm" | "yarn" | "cargo" | "go" | "apt" | "conda" | "gem"
                if is_among(verb, PACKAGE_READS) =>
            {
                Role::Read
            }
            "pip" | "pip3" | "apt" | "apt-get" | "brew" | "conda" | "gem" | "uv" | "poetry"
                if verb != "run" =>
            {
                Role::FallbackCheck
            }
            "npm" | "pnpm" | "yarn" | "cargo" | "bundle"
                if is_among(verb, "install i ci add remove update") =>
            {
                Role::FallbackCheck
            }
            _ if inline::code(command, resolved).is_some_and(inline::only_rewrites_files) => Role::Edit,
            _ => Role::running(command, resolved),
        }
    }

    fn running(command: &Command, resolved: &ResolvedCommand) -> Role {
        tools::role(command, resolved).unwrap_or_else(|| wrapped::role(command, resolved))
    }
}

/// The invocation of a script. Two scripts are the same check only if their words and their input are equal.
pub fn script_invocation(command: &Command, resolved: &ResolvedCommand) -> Invocation {
    let mut words = texts(&resolved.words);
    let is_interpreted = is_python(resolved.program()) || is_shell(resolved.program());
    if is_interpreted {
        words.remove(0);
        words.retain(|word| !is_among(word, "-u -B -x"));
    }
    let script = words.first().copied().unwrap_or_default();
    let name =
        if script.is_empty() || script.starts_with('-') { resolved.program() } else { file_name(script) };
    let words = words.iter().map(|word| word.trim_start_matches("./"));
    // Arguments and inline code can be long or secret, and are only ever compared.
    let hash = short_hash(words.chain(command.input.as_deref()));
    Invocation { program: format!("{name} {hash}"), ..located(command, resolved) }
}

/// An invocation in which only the folder and the packages are set.
pub fn located(command: &Command, resolved: &ResolvedCommand) -> Invocation {
    Invocation {
        folder: join(command.folder.as_deref().unwrap_or("?"), &resolved.folder),
        packages: resolved.packages.clone(),
        ..Invocation::default()
    }
}

fn edits_in_place(arguments: &[&str]) -> bool {
    arguments.iter().any(|argument| {
        // In `-Ilib` and `-Mstrict`, the letters after the first are a value.
        let is_cluster =
            !argument.starts_with("-I") && !argument.starts_with("-M") && !argument.starts_with("-r")
                || argument.starts_with("-ri");
        argument.starts_with("--in-place") || (is_cluster && has_short_flag(argument, 'i'))
    })
}

fn find_role(arguments: &[&str]) -> Role {
    let mut role = if arguments.contains(&"-delete") { Role::Edit } else { Role::Read };
    for (index, _) in arguments.iter().enumerate().filter(|(_, flag)| is_among(flag, "-exec -execdir -ok")) {
        match arguments.get(index + 1).map_or("", |program| file_name(program)) {
            "sed" if edits_in_place(&arguments[index..]) => role = Role::Edit,
            program if is_among(program, EDITORS) => role = Role::Edit,
            program if is_among(program, READERS) || is_among(program, "sed tail echo") => {}
            _ => return Role::Housekeeping,
        }
    }
    role
}

fn git_role(arguments: &[&str]) -> Role {
    let Some((&verb, rest)) = arguments.split_first() else { return Role::Read };
    let has = |flags: &str| rest.iter().any(|argument| is_among(argument, flags));
    let only_lists = rest.iter().all(|a| is_among(a, "-a -r -v -vv --all --show-current"))
        || has("-l --list --get --contains --merged get-url");
    match verb {
        _ if is_among(verb, GIT_READS) => Role::Read,
        "branch" | "tag" | "remote" | "config" if only_lists => Role::Read,
        "config" if rest.len() == 1 => Role::Read,
        "stash" | "worktree" if has("list show") => Role::Read,
        "apply" if has("--check --stat") => Role::Read,
        "rm" if has("--cached") => Role::Housekeeping,
        "restore" if has("--staged") && !has("--worktree") => Role::Housekeeping,
        "mv" | "rm" | "apply" | "restore" => Role::Edit,
        "checkout" if has("-- .") || rest.last().is_some_and(|last| is_source_file(last)) => Role::Edit,
        "commit" | "push" | "pull" | "fetch" | "clone" | "merge" | "rebase" | "cherry-pick" => {
            Role::FallbackCheck
        }
        _ => Role::Housekeeping,
    }
}
