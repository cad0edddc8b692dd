//! The list of all runs, on the screen and as text, and the digests behind it.

use std::fs;
use std::io::Read;

use rustix::process::Signal;

use crate::support::*;

const SMALL: (u16, u16) = (80, 24);

/// Starts a run that pauses before it creates the file `name`, and returns it with its id.
fn paused_run(project: &Project, name: &str) -> (Job, String) {
    let agent = project.agent(&format!("call 'sh -c true'; call 'touch {name}'"));
    let settings = "--set limits.steps=1 --set unattended.action=wait --set checkpoint.ask_agent=false";
    let job = project.start(&format!("exec supervise --goal 'Make {name}' {settings} {agent}"));
    let summary = project.wait_until("/checkpoint/goal", format!("Make {name}"));
    (job, summary["run"].as_str().unwrap().to_owned())
}

#[test]
fn a_form_is_answered_from_the_list_and_for_the_selected_run_only() {
    let project = Project::new();
    let terminal = Terminal::running(&project, SMALL, "supervise");
    terminal.see("No runs yet");
    let (first_job, first) = paused_run(&project, "first");
    terminal.see(&format!("> {first}"));

    // The newer run takes the top row, and the selection stays with the older.
    let (_second_job, second) = paused_run(&project, "second");
    let screen = terminal.see("2 NEED YOU");
    assert_says(&screen, &format!("Runs {second}, {first} share a working tree"));
    assert_says(&screen, &format!("> {first} PAUSED"));
    assert_says(&stderr(&project.run("supervise list")), "share a working tree");

    terminal.send("\r");
    terminal.see("c  Continue");
    terminal.see(FORM_IS_READY);
    terminal.send("c\r");
    assert!(!terminal.see(&format!("Run {first} done.")).contains("share a working tree"));
    assert_exit(&first_job.wait(), 0);
    assert!(project.has("first") && !project.has("second"));

    terminal.see("q quit");
    terminal.send("\t\r");
    assert_says(&terminal.see("c  Continue"), "Make second");
    terminal.see(FORM_IS_READY);
    terminal.send("\x1cq");
    terminal.see(&format!("Run {second} goes on under its budget."));
    terminal.send("q");
    terminal.see("[exit 0]");
    assert!(terminal.is_restored());
    assert_eq!(project.summary()["state"], "paused");
}

#[test]
fn a_lost_run_says_how_to_resume_and_the_list_follows_that() {
    let project = Project::new();
    let job = project.start("exec supervise -- sh -c '[ -e ~/agent ] || { echo $$ >~/agent; sleep 60; }'");
    project.pid("agent");
    let terminal = Terminal::running(&project, SMALL, "supervise");
    terminal.see("running");
    signal(job.pid(), Signal::KILL);
    terminal.see("lost");
    terminal.send("\r");
    let resume = format!("supervise resume {}", project.summary()["run"].as_str().unwrap());
    terminal.see(&resume);
    project.shell(&format!("{resume} --yes"));
    terminal.send("q");
    terminal.see("The agent finished.");
    terminal.resize((170, 30));
    terminal.see("GOAL");
}

#[test]
fn the_list_gives_the_terminal_back_when_it_is_suspended_or_terminated() {
    let project = Project::new();
    let terminal = Terminal::running(&project, SMALL, "sh -c 'echo $$ >~/list; exec supervise'");
    terminal.see("No runs yet");
    terminal.send("\x1a");
    terminal.see("[exit 148]");
    assert!(terminal.is_restored());
    terminal.send("fg\r");
    terminal.see("No runs yet");
    signal(project.pid("list"), Signal::TERM);
    terminal.see("[exit 143]");
    assert!(terminal.is_restored());
}

#[test]
fn a_digest_stands_for_its_journal_until_either_changes() {
    let project = Project::new();
    project.shell("supervise --goal original -- true");
    let digest = project.journal().with_file_name("digest.json");
    let sound = fs::read_to_string(&digest).unwrap();
    let forged = sound.replace("original", "forged");
    let listed_with = |content: &str| {
        fs::write(&digest, content).unwrap();
        project.shell("supervise list")
    };
    assert_says(&listed_with(&forged), "forged");
    for unusable in ["{\"torn", &forged.replace(env!("CARGO_PKG_VERSION"), "0.0.0")] {
        assert_says(&listed_with(unusable), "original");
        assert_eq!(fs::read_to_string(&digest).unwrap(), sound);
    }
    project.shell("supervise resume --yes");
    assert_says(&listed_with(&forged), "original");
}

#[test]
fn the_list_ends_with_its_terminal_even_where_hang_ups_are_ignored() {
    let project = Project::new();
    project.shell("supervise -- true");
    let (pty, pts) = pty_process::blocking::open().unwrap();
    pty.resize(pty_process::Size::new(24, 80)).unwrap();
    let command = pty_process::blocking::Command::new("sh").args(["-c", "trap '' HUP; exec supervise"]);
    let command = command.env_clear().envs(project.env.iter().cloned()).current_dir(&project.root);
    let mut list = command.spawn(pts).unwrap();
    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains("true") {
        let mut byte = [0];
        (&pty).read_exact(&mut byte).unwrap();
        shown.extend(byte);
    }
    drop(pty);
    wait_for("the list to end", || list.try_wait().unwrap().ok_or_else(String::new));
}
