//! The shell steps of `examples/ci`, as they are written but for the agent, which is a script here.

use rustix::process::Signal;
use serde_json::{Value, json};
use yaml_rust2::YamlLoader;

use crate::support::*;

const WORKFLOW: &str = include_str!("../../examples/ci/github-actions.yml");
const JOB: &str = include_str!("../../examples/ci/kubernetes-job.yaml");
const STUCK: &str = "for try in 1 2 3 4 5 6; do call \"echo $try >a.py\"; call 'python3 -m unittest'; done";

/// A repository whose one test passes once `a.py` holds "fixed".
fn failing_project() -> Project {
    let project = Project::new();
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): assert 'fixed' in open('a.py').read()\n";
    project.write("test_a.py", test);
    project.shell("touch a.py && git add . && git commit -qm start");
    project
}

/// Saves `script` as `~/NAME`, with `agent` in the place of Codex, which still gets its arguments.
fn save(project: &Project, name: &str, script: &str, agent: &str) {
    project.write(&format!("../home/{name}"), script.replace("-- codex", &project.agent(agent)));
}

/// Runs the workflow's own steps as a runner would, and returns their exit codes.
fn run_workflow(project: &Project, agent: &str) -> Vec<i32> {
    project.write("../home/bin/curl", "#!/bin/sh\necho \"$@\" >~/curl-arguments; cat >~/posted\n");
    project.shell("chmod +x ~/bin/curl");
    let runner = "PATH=~/bin:$PATH RUNNER_TEMP=~/temp GITHUB_STEP_SUMMARY=~/summary.md GITHUB_RUN_ID=7 \
        GITHUB_SHA=$(git rev-list --max-parents=0 HEAD) OTLP_ENDPOINT=collector \
        TASK='Fix $(touch ~/run-by-mistake)' DONE_WHEN='python3 -m unittest'";
    let workflow = YamlLoader::load_from_str(WORKFLOW).unwrap().remove(0);
    let steps = workflow["jobs"]["agent"]["steps"].as_vec().unwrap();
    let scripts = steps.iter().filter_map(|step| step["run"].as_str());
    let run = |script| {
        save(project, "step.sh", script, agent);
        project.run(&format!("{runner} bash -eo pipefail ~/step.sh")).status.code().unwrap()
    };
    scripts.filter(|script| !script.contains("cargo install")).map(run).collect()
}

/// Starts the Job's container. The project's home takes the place of the volume.
fn start_pod(project: &Project, agent: &str) -> Job {
    let job = YamlLoader::load_from_str(JOB).unwrap().remove(1);
    let container = &job["spec"]["template"]["spec"]["containers"][0];
    let command = container["command"].as_vec().unwrap().iter().map(|word| word.as_str().unwrap());
    save(project, "pod.sh", container["args"][0].as_str().unwrap(), agent);
    project.start(&format!(
        "REPOSITORY=$PWD TASK=Fix DONE_WHEN='python3 -m unittest' exec {} \"$(cat ~/pod.sh)\"",
        command.collect::<Vec<_>>().join(" ")
    ))
}

fn only_run(project: &Project) -> Value {
    let [run]: [Value; 1] = serde_json::from_str(&project.shell("supervise list --json")).unwrap();
    run
}

#[test]
fn the_workflow_leaves_a_summary_a_patch_and_a_trace() {
    let project = failing_project();
    assert_eq!(run_workflow(&project, "call 'echo fixed >a.py; git commit -qam fix; touch new'"), [0, 0, 0]);
    assert_says(&project.read("../home/summary.md"), "verified (demo in project)");
    assert_says(&project.read("../home/temp/report/summary.json"), "\"outcome\": \"verified\"");
    for change in ["+fixed", "b/new"] {
        assert_says(&project.read("../home/temp/report/changes.patch"), change);
    }
    assert!(project.has("../home/temp/report/run.html") && !project.has("../home/run-by-mistake"));
    assert_says(&project.read("../home/curl-arguments"), "collector/v1/traces");
    for sent in ["invoke_agent demo", "cicd.pipeline.run.id"] {
        assert_says(&project.read("../home/posted"), sent);
    }
}

#[test]
fn the_workflow_fails_at_a_limit_and_its_summary_says_why() {
    let project = failing_project();
    assert_eq!(run_workflow(&project, STUCK), [124, 0, 0]);
    for part in ["stopped", "Retries 3/3", "Latest checkpoint"] {
        assert_says(&project.read("../home/summary.md"), part);
    }
}

#[test]
fn a_pod_that_is_killed_or_evicted_is_resumed_by_the_next_and_only_once() {
    let agent = "echo x >>~/starts; if [ -e first ]; then call 'echo fixed >a.py'
        else call 'touch first'; echo $$ >~/agent; sleep 60; fi";
    for (death, state) in [(Signal::KILL, "lost"), (Signal::TERM, "ended")] {
        let project = failing_project();
        let pod = start_pod(&project, agent);
        project.pid("agent");
        signal(pod.pid(), death);
        pod.wait();
        assert_eq!(only_run(&project)["state"], state);
        for _ in 0..2 {
            assert_exit(&start_pod(&project, agent).wait(), 0);
        }
        let run = only_run(&project);
        assert_eq!((&run["outcome"], &run["files"]), (&json!("verified"), &json!(["a.py", "first"])));
        assert_eq!(
            (&run["total"]["tool_calls"], project.read("../home/starts")),
            (&json!(2), "x\nx\n".into())
        );
    }
}

#[test]
fn another_pod_does_not_raise_a_crossed_limit() {
    let project = failing_project();
    assert_exit(&start_pod(&project, STUCK).wait(), 124);
    let stopped = only_run(&project);
    assert_exit(&start_pod(&project, STUCK).wait(), 124);
    assert_eq!(only_run(&project), stopped);
}
