//! Plans whose agent is a shell: each task's text is its script.

#[cfg(target_os = "linux")]
mod cluster;
mod failing;
mod keeping;
mod landing;
mod merging;
mod refusing;
mod remote;
mod resuming;
mod running;
mod screen;

use serde_json::Value;

use crate::support::*;

const RUN: &str = "exec supervise plan run ~/plan.toml";
/// Keeps each prompt that a task was given in `~/ID.prompts`, and runs the task's own text.
const AGENT: &str = r#"agent = ["sh", "-c", 'printf "%s\n=====\n" "$1" >>~/$SUPERVISE_TASK.prompts; eval "$2"', "-", "{prompt}", "{task}"]"#;

/// A repository with one commit, and this plan.
fn project(plan: &str) -> Project {
    let project = Project::new();
    project
        .shell("printf 'one\\ntwo\\n' >shared.txt; echo .env >.gitignore; git add .; git commit -qm start");
    write_plan(&project, plan);
    project
}

fn write_plan(project: &Project, plan: &str) {
    project.write("../home/plan.toml", format!("goal = 'The goal'\nbranch = 'result'\n{AGENT}\n{plan}"));
}

/// A task with more keys, one on each line.
fn task(id: &str, script: &str, more: &str) -> String {
    format!("[[task]]\nid = '{id}'\nprompt = '''{script}'''\n{more}\n")
}

/// A script's way to wait for the test.
fn until(file: &str) -> String {
    format!("until [ -e ~/{file} ]; do sleep 0.02; done")
}

fn prompts(project: &Project, task: &str) -> Vec<String> {
    project
        .read(&format!("../home/{task}.prompts"))
        .split_terminator("\n=====\n")
        .map(str::to_owned)
        .collect()
}

fn merged_files(project: &Project) -> String {
    project
        .shell("git ls-tree -r --name-only result | grep -v -e .gitignore -e shared.txt | xargs")
        .trim()
        .to_owned()
}

/// Each task's state, in the graph's order.
fn states(summary: &Value) -> String {
    let state =
        |task: &Value| format!("{}:{}", task["id"].as_str().unwrap(), task["state"].as_str().unwrap());
    summary["tasks"].as_array().unwrap().iter().map(state).collect::<Vec<_>>().join(" ")
}
