//! Makes `man/supervise.1`: one page for all commands, where clap_mangen would write one for each.

use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::subcommands;
use crate::cli::{Cli, help};

const DESCRIPTION: &str = "supervise runs COMMAND, a coding agent, and counts its steps, changed files, retries \
    on one failure, test rounds, tool calls, requests, sub-agents, tokens, time, cost and a subscription's quota. \
    At a limit it holds the agent before its next action, \
    and asks you whether to continue, replan, roll back or stop. With no arguments it lists every run, \
        starting with the runs that need you.";

const EXIT_CODES: &[(&str, &str)] = &[
    ("0", "The agent succeeded, or you detached from it or released it."),
    ("123", "The agent finished, but done_when fails, or passes only after a failing test was weakened."),
    (
        "124",
        "A person or the unattended policy stopped the run, or a plan did not finish. It can be resumed.",
    ),
    ("125", "supervise itself failed, or was called wrongly."),
    ("126, 127", "COMMAND cannot be run, or was not found."),
    ("129, 130, 143", "supervise got SIGHUP, SIGINT or SIGTERM. The run can be resumed."),
    ("any other", "The agent failed with that code, or with 128 plus its signal."),
];

const ENVIRONMENT: &[(&str, &str)] = &[
    ("XDG_CONFIG_HOME", "Holds the folder supervise, called CONFIG below. By default ~/.config."),
    ("XDG_STATE_HOME", "Holds the folder supervise, called STATE below. By default ~/.local/state."),
    ("NO_COLOR", "If not empty, a theme keeps only bold, dim and reverse."),
];

const FILES: &[(&str, &str)] = &[
    ("supervise.toml", "The repository's budget, which is used once you have agreed to its content."),
    (
        "CONFIG/budget.toml",
        "Your default budget. Its [ceiling], [daily] and [quota] apply under every budget.",
    ),
    (
        "CONFIG/budgets, CONFIG/themes, CONFIG/agents",
        "Files that --budget, --theme and --agent find by name.",
    ),
    ("CONFIG/settings.toml", "The theme, the menu key, the mouse and notifications."),
    ("CONFIG/prices.toml", "Prices of models, which override the built-in prices."),
    ("STATE/runs, STATE/plans", "Journals, snapshots and worktrees."),
];

fn page() -> String {
    let root = Cli::command();
    let mut roff = Roff::new();
    let source = concat!("supervise ", env!("CARGO_PKG_VERSION"));
    // Hyphens at line ends would look like parts of flags and paths.
    roff.control("TH", ["SUPERVISE", "1", "\"\"", source]).control("nh", []).control("ad", ["l"]);
    roff.control("SH", ["NAME"]).text([roman(format!("supervise - {}", root.get_about().unwrap()))]);
    roff.control("SH", ["SYNOPSIS"]).control("nf", []);
    for line in usage(&root).lines() {
        roff.text([roman(line.trim())]);
    }
    roff.control("fi", [])
        .control("SH", ["DESCRIPTION"])
        .text([roman(DESCRIPTION)])
        .control("SH", ["OPTIONS"]);

    let mut page = roff.render() + &options(root);
    page += &Roff::new().control("SH", ["COMMANDS"]).to_roff();
    page.extend(subcommands().into_iter().map(subsection));
    let examples = help::examples().into_iter();
    page += &definitions("EXIT STATUS", EXIT_CODES.iter().copied());
    page += &definitions("ENVIRONMENT", ENVIRONMENT.iter().copied());
    page += &definitions("FILES", FILES.iter().copied());
    page += &definitions("EXAMPLES", examples);
    // Not every roff reads UTF-8.
    page.replace('…', "...")
}

fn usage(command: &Command) -> String {
    command.clone().render_usage().to_string().trim_start_matches("Usage: ").to_owned()
}

fn subsection(command: Command) -> String {
    let mut roff = Roff::new();
    roff.control("SS", []).text([roman(usage(&command))]);
    roff.text([roman(format!("{}.", command.get_about().unwrap()))]);
    roff.to_roff() + &options(command.mut_arg("help", |help| help.hide(true)))
}

/// What clap_mangen writes below its own heading.
fn options(command: Command) -> String {
    let mut section = Vec::new();
    Man::new(command).render_options_section(&mut section).unwrap();
    let section = String::from_utf8(section).unwrap();
    section.split_once(".SH OPTIONS\n").map_or("", |(_, body)| body).to_owned()
}

fn definitions<'a>(heading: &str, terms: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut roff = Roff::new();
    roff.control("SH", [heading]);
    for (term, meaning) in terms {
        roff.control("TP", []).text([bold(term)]).text([roman(meaning.trim())]);
    }
    roff.to_roff()
}

/// `UPDATE_EXPECT=1 cargo test --lib man_page` rewrites the page.
#[test]
fn is_current() {
    expect_test::expect_file![concat!(env!("CARGO_MANIFEST_DIR"), "/man/supervise.1")].assert_eq(&page());
}
