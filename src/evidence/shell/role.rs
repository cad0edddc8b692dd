//! Says what one simple command is for. A program that we do not know is a script.

use regex::Regex;

use super::launch::{Launch, has_short_flag, is_python, is_shell};
use super::syntax::Command;
use super::word::{file_name, join, texts};
use super::{inline, tools};
use crate::facts::CheckKind;
use crate::facts::check::Invocation;
use crate::text::{is_among, short_hash};

const FILLERS: &str = "cd pushd popd echo printf true : set shopt source . export unset exit return break \
    continue shift read trap ulimit umask alias seq yes test [ clear sync disown deactivate";
const READERS: &str = "cat bat tac nl head less more rg grep egrep fgrep zgrep ag ack ls tree fd wc uniq cut tr \
    paste join comm column fold fmt rev expand diff cmp stat file du df pwd which whereis type command realpath \
    readlink basename dirname jq xxd od hexdump strings zcat md5sum sha1sum sha256sum cksum env printenv date \
    whoami id uname hostname nproc free uptime lscpu lsof ss netstat man locate nm objdump readelf ldd base64 \
    expr bc xargs";
const WAITS: &str = "sleep wait jobs ps pgrep pidof top watch";
const EDITORS: &str = "mv cp rm rmdir mkdir touch ln chmod truncate unlink patch apply_patch applypatch ed";
const FORMATTERS: &str = "black isort rustfmt autopep8";
const CHORES: &str = "kill pkill killall mktemp chown";
const GIT_READS: &str = "log diff status show blame grep ls-files ls-tree rev-parse rev-list cat-file describe \
    shortlog reflog merge-base check-ignore show-ref for-each-ref diff-tree name-rev ls-remote";

#[derive(Debug)]
pub enum Role {
    /// Does nothing that counts, such as `cd` or `echo`.
    Filler,
    Read,
    /// Sleeps, or looks at running processes.
    Wait,
    Edit,
    /// Gets a URL: a poll after a sleep, and otherwise an errand.
    Fetch,
    /// Does something whose result is no evidence, such as `git add` or `kill`.
    Chore,
    /// An install, a commit or a push: a check only when the call has no better one.
    Errand,
    Check {
        invocation: Box<Invocation>,
        is_round: bool,
    },
}

impl Role {
    pub fn of(command: &Command, launch: &Launch, extra_test_runners: &[Regex]) -> Role {
        let is_users_runner =
            launch.forms.iter().any(|form| extra_test_runners.iter().any(|runner| runner.is_match(form)));
        let role = Role::built_in(command, launch);
        if !is_users_runner || role.check_kind() == Some(CheckKind::Test) {
            return role;
        }
        if launch.arguments().iter().any(|word| is_among(&word.text, "--help --version")) {
            return Role::Read;
        }
        let invocation = Invocation { kind: CheckKind::Test, ..script_invocation(command, launch) };
        Role::Check { invocation: Box::new(invocation), is_round: true }
    }

    pub fn check_kind(&self) -> Option<CheckKind> {
        match self {
            Role::Check { invocation, .. } => Some(invocation.kind),
            _ => None,
        }
    }

    fn built_in(command: &Command, launch: &Launch) -> Role {
        let program = launch.program();
        let arguments = texts(launch.arguments());
        let has = |flags: &str| arguments.iter().any(|argument| is_among(argument, flags));
        let edit_if = |edits: bool| if edits { Role::Edit } else { Role::Read };
        let verb = arguments.first().copied().unwrap_or_default();
        let only_checks = has("--check --diff --check-only --dry-run");
        match program {
            "" => Role::Filler,
            // `./test` and `bin/test` are the user's scripts, not the shell's builtin.
            _ if launch.words[0].text.starts_with("./") || launch.words[0].text.ends_with("/test") => {
                Role::running(command, launch)
            }
            _ if is_among(program, FILLERS) => Role::Filler,
            _ if is_among(program, READERS) => Role::Read,
            _ if is_among(program, WAITS) => Role::Wait,
            "kill" if has("-0") => Role::Wait,
            _ if is_among(program, CHORES) => Role::Chore,
            _ if has("--help --version") || arguments == ["-V"] => Role::Read,
            _ if is_among(program, EDITORS) => edit_if(!only_checks),
            "tail" if has("-f -F --follow") => Role::Wait,
            "tail" => Role::Read,
            "tee" if arguments.iter().all(|a| a.starts_with('-') || a.starts_with("/dev/")) => Role::Filler,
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
            "curl" | "wget" | "tar" | "unzip" | "gzip" | "gunzip" | "rsync" => Role::Errand,
            _ if is_among(program, FORMATTERS) && !only_checks => Role::Edit,
            "prettier" | "gofmt" | "goimports" | "clang-format" | "biome" if has("--write -w -i") => {
                Role::Edit
            }
            "cargo" | "go" | "ruff" | "deno" if is_among(verb, "fmt format") && !only_checks => Role::Edit,
            "pip" | "pip3" | "npm" | "pnpm" | "yarn" | "cargo" | "go" | "apt" | "conda" | "gem"
                if is_among(
                    verb,
                    "list ls show view info why freeze tree metadata env doc version search",
                ) =>
            {
                Role::Read
            }
            "pip" | "pip3" | "apt" | "apt-get" | "brew" | "conda" | "gem" | "uv" | "poetry" => Role::Errand,
            "npm" | "pnpm" | "yarn" | "cargo" | "bundle"
                if is_among(verb, "install i ci add remove update") =>
            {
                Role::Errand
            }
            _ if inline::code(command, launch).is_some_and(inline::only_rewrites_files) => Role::Edit,
            _ => Role::running(command, launch),
        }
    }

    fn running(command: &Command, launch: &Launch) -> Role {
        tools::role(command, launch).unwrap_or_else(|| Role::Check {
            invocation: Box::new(script_invocation(command, launch)),
            is_round: false,
        })
    }
}

/// A command that is the same check as another only when its words and its input are.
pub fn script_invocation(command: &Command, launch: &Launch) -> Invocation {
    let mut words = texts(&launch.words);
    let is_interpreted = is_python(launch.program()) || is_shell(launch.program());
    if is_interpreted {
        words.remove(0);
        words.retain(|word| !is_among(word, "-u -B -x"));
    }
    let script = words.first().copied().unwrap_or_default();
    let name =
        if script.is_empty() || script.starts_with('-') { launch.program() } else { file_name(script) };
    let words = words.iter().map(|word| word.trim_start_matches("./"));
    // Arguments and inline code can be long or secret, and are only ever compared.
    let hash = short_hash(words.chain(command.input.as_deref()));
    Invocation { program: format!("{name} {hash}"), ..placed(command, launch) }
}

/// An invocation that has only its folder and its packages yet.
pub fn placed(command: &Command, launch: &Launch) -> Invocation {
    Invocation {
        folder: join(command.folder.as_deref().unwrap_or("?"), &launch.folder),
        packages: launch.packages.clone(),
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
            _ => return Role::Chore,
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
        "rm" if has("--cached") => Role::Chore,
        "restore" if has("--staged") && !has("--worktree") => Role::Chore,
        "mv" | "rm" | "apply" | "restore" => Role::Edit,
        "checkout"
            if has("-- .") || rest.last().is_some_and(|last| crate::facts::check::is_source_file(last)) =>
        {
            Role::Edit
        }
        "commit" | "push" | "pull" | "fetch" | "clone" | "merge" | "rebase" | "cherry-pick" => Role::Errand,
        _ => Role::Chore,
    }
}
