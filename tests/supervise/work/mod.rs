//! The person's work: who wrote a change, what is kept, the ways back, and what must not happen twice or leak.

mod authors;
mod disk;
mod interleaving;
mod kept;
mod once;
mod repositories;
mod secrets;
mod way_back;

use std::process::Output;

use crate::support::*;

/// A command that writes nothing in the project, and runs until the person has done their part.
const SLOW: &str = "touch ~/busy; until [ -e ~/go ]; do sleep 0.02; done";
const ROLL_BACK: &str = "supervise rollback --to start --yes";

/// A repository with three committed files. The folder `../beside` is outside it, and is not temporary.
fn project() -> Project {
    let project = Project::new();
    project.write("a.py", "one\ntwo\nthree\n");
    project.write("b.py", "b = 1\n");
    project.write("README.md", "old\n");
    project.write(".gitignore", ".env\n*.db\ndata/\ndist/\n");
    project.shell("git add . && git commit -qm start && mkdir ../beside");
    project
}

fn try_supervise(project: &Project, options: &str, script: &str) -> Output {
    project.run(&format!("supervise {options} {}", project.agent(script)))
}

#[track_caller]
fn supervise(project: &Project, script: &str) {
    assert_exit(&try_supervise(project, "", script), 0);
}

/// Runs an agent, and has the person run `persons` while the agent's [`SLOW`] command waits.
#[track_caller]
fn supervise_beside(project: &Project, script: &str, persons: &str) {
    let job = project.start(&format!("exec supervise {}", project.agent(script)));
    project.wait_for_file("busy");
    project.shell(&format!("{persons}; touch ~/go"));
    assert_exit(&job.wait(), 0);
}

/// The messages of the latest run's warnings of one kind, or with "" of all.
fn warnings(project: &Project, kind: &str) -> Vec<String> {
    let summary = project.summary();
    let warnings =
        summary["warnings"].as_array().unwrap().iter().filter(|it| kind.is_empty() || it["kind"] == kind);
    warnings.map(|warning| warning["message"].as_str().unwrap().to_owned()).collect()
}

/// Runs the command that the one warning of this kind offers.
#[track_caller]
fn follow_advice(project: &Project, kind: &str) {
    let warnings = warnings(project, kind);
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    let command = warnings[0].split('`').find(|part| part.starts_with("supervise restore")).unwrap();
    project.shell(command);
}

const NONE: [&str; 0] = [];
