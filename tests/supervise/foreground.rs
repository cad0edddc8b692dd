//! Scripts and CI: streams pass through, the policy decides, and the exit code and summary tell the truth.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_demo_gets_stuck_is_replanned_and_finishes() {
    let project = Project::without_repository();
    let output = project.run("supervise demo --summary out.json");
    assert_exit(&output, 0);
    assert_says(&stdout(&output), "ok total_includes_tax");
    let summary: Value = serde_json::from_str(&project.read("out.json")).unwrap();
    assert_eq!(summary["pauses"][0]["reasons"], json!(["retries"]));
    assert_eq!(summary["pauses"][0]["decision"], "replan");
    assert_eq!(summary["files"], json!(["rates.sh"]));
    assert!(!std::path::Path::new(summary["root"].as_str().unwrap()).exists());
}

#[test]
fn stdin_and_stdout_pass_through_unchanged() {
    let project = Project::new();
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    project.write("../home/input", &bytes);
    let output = project.run("cat ../home/input | supervise -- cat");
    assert_exit(&output, 0);
    assert!(output.stdout == bytes);
}

#[test]
fn the_agents_failure_is_ours() {
    let project = Project::new();
    for (script, code) in [("exit 7", 7), ("kill -KILL $$", 137)] {
        assert_exit(&project.run(&format!("supervise -- sh -c '{script}'")), code);
        assert_eq!(project.summary()["outcome"], "failed");
    }
}

#[test]
fn any_command_runs_under_files_and_time_and_says_what_is_not_counted() {
    let project = Project::new();
    let output = project.run(
        "supervise --set limits.files=3 -- sh -c 'i=0; while :; do i=$((i+1)); echo >f$i; sleep 0.1; done'",
    );
    assert_exit(&output, 124);
    assert_says(&stderr(&output), "only its files and time are counted");
    let summary = project.summary();
    assert_eq!(
        (&summary["pauses"][0]["reasons"], &summary["enforcement"]),
        (&json!(["files"]), &json!("freeze"))
    );
    assert_eq!((&summary["used"]["steps"], &summary["tokens"]["input"]), (&Value::Null, &Value::Null));

    assert_exit(&project.run("supervise --set limits.time=1s -- sleep 600"), 124);
    assert_eq!(project.summary()["pauses"][0]["reasons"], json!(["time"]));
}

#[test]
fn a_command_that_outlasts_the_time_limit_is_cut_short() {
    let project = Project::new();
    let agent = project.agent("call 'yes >/dev/null'");
    let output = project.run(&format!("supervise --set limits.time=1s {agent}"));
    assert_exit(&output, 124);
    assert_says(&stderr(&output), "The agent is frozen, with its command `yes >/dev/null`.");
}

#[test]
fn a_stop_puts_the_checkpoint_on_stderr_and_the_same_summary_everywhere() {
    let project = Project::new();
    let agent = project.agent("while :; do call \"echo $calls >guess\"; call 'sh missing.sh'; done");
    let output = project.run(&format!("supervise --goal 'Ship it' --summary ../home/summary.json {agent}"));
    assert_exit(&output, 124);
    assert_eq!(stdout(&output), "");
    for expected in
        ["`sh missing.sh` still fails the same way", "Goal Ship it", "Remaining issues", "Reason to continue"]
    {
        assert_says(&stderr(&output), expected);
    }
    let summary: Value = serde_json::from_str(&project.read("../home/summary.json")).unwrap();
    assert_eq!(summary, project.summary());
    assert_eq!(
        json!([summary]),
        serde_json::from_str::<Value>(&project.shell("supervise list --json")).unwrap()
    );
    assert_eq!((&summary["state"], &summary["outcome"]), (&json!("ended"), &json!("stopped")));
    assert_eq!((&summary["used"]["tool_calls"], &summary["used"]["retries"]), (&json!(8), &json!(3)));
}

#[test]
fn only_the_agents_changes_count_in_any_kind_of_folder() {
    let dirty = Project::new();
    dirty.shell("echo 1 >a; echo 1 >old; git add .; git commit -qm first; echo 2 >a; echo mine >notes");
    for project in [dirty, Project::new(), Project::without_repository()] {
        project.shell("echo '*.log' >.gitignore; echo content >old");
        let agent = project
            .agent("call 'echo x >new; echo x >run.log; echo x >Cargo.lock; mv old moved'; echo redirected");
        assert_exit(&project.run(&format!("supervise --summary summary.json {agent} >output.txt")), 0);
        assert_eq!(project.summary()["files"], json!(["moved", "new"]));
    }
}

#[test]
fn a_committed_change_still_counts_and_nothing_of_ours_enters_the_repository() {
    let project = Project::new();
    let agent = project.agent("call 'echo x >a; git add a; git commit -qm add'");
    assert_exit(&project.run(&format!("supervise {agent}")), 0);
    assert_eq!(project.summary()["files"], json!(["a"]));
    assert_eq!(
        project.shell("git status --porcelain --ignored; git for-each-ref --format='%(refname)'"),
        "refs/heads/main\n"
    );
}

#[test]
fn explore_allows_no_write() {
    let project = Project::new();
    let agent = project.agent("call ls; call 'echo x >notes.md'");
    assert_exit(&project.run(&format!("supervise -b explore {agent}")), 124);
    assert!(!project.has("notes.md"));
}

#[test]
fn an_agent_that_edits_its_budget_gains_nothing() {
    let project = Project::new();
    project.write(
        "supervise.toml",
        "\u{feff}[limits]\r\nsteps = 2\r\ntokens = \"200K\"\r\ntime = \"1h 30m\"\r\n",
    );
    let agent = project.agent("call 'echo >supervise.toml'; call ./a; call 'touch late'");
    assert_exit(&project.run(&format!("supervise -b ./supervise.toml {agent}")), 124);
    assert!(!project.has("late"));
    let limits = &project.summary()["limits"];
    assert_eq!((&limits["tokens"], &limits["time"]), (&json!(200_000), &json!(5400.0)));
}

#[test]
fn the_journal_is_private_and_holds_no_secret() {
    let project = Project::new();
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let agent = project.agent(&format!("call 'echo token={secret} >config'; call 'sh -c \"cat config; ./missing {secret}\"' 'I used {secret}'"));
    project.run(&format!("UNRELATED_VARIABLE=unrelated-value supervise {agent}"));
    let journal = std::fs::read_to_string(project.journal()).unwrap();
    assert!(
        journal.contains("./missing") && !journal.contains(&secret) && !journal.contains("unrelated-value"),
        "{journal}"
    );
    assert_eq!(project.shell("ls -ld ~/.local/state/supervise/runs/* | cut -c1-10"), "drwx------\n");
}

#[test]
fn a_deep_state_folder_still_gets_a_gate() {
    let project = Project::new();
    let agent = project.agent("call ls; call ./a");
    let state = format!("XDG_STATE_HOME=\"$HOME/it's {}\"", "deep".repeat(40));
    assert_exit(&project.run(&format!("{state} supervise --set limits.steps=1 {agent}")), 124);
}

#[test]
fn removing_a_guarded_folder_is_held_beforehand() {
    let project = Project::new();
    project.write("migrations/old/1.sql", "create");
    let agent = project.agent("call 'rm -rf migrations'");
    let output = project.run(&format!("supervise --set 'scope.confirm=migrations/**' {agent}"));
    assert_says(&stderr(&output), "has not run yet: run `rm -rf migrations`");
    assert!(project.has("migrations/old/1.sql"));
}

#[test]
fn a_new_worktree_is_no_change_and_the_agent_is_followed_into_it() {
    let project = Project::new();
    project.shell("touch a b c; git add .; git commit -qm first");
    let agent = project.agent("call 'git worktree add -q trees/one'; cd trees/one; call 'echo >b'");
    assert_exit(&project.run(&format!("supervise --set limits.files=1 {agent}")), 0);
    assert_eq!(project.summary()["files"], json!(["b"]));
}

#[test]
fn done_when_decides_the_outcome_of_any_command() {
    let project = Project::new();
    for (command, code, outcome) in
        [("true", 123, "unverified"), ("false", 1, "failed"), ("touch done", 0, "verified")]
    {
        assert_exit(&project.run(&format!("supervise --done-when 'test -e done' -- {command}")), code);
        assert_eq!(project.summary()["outcome"], outcome);
    }
}

#[test]
fn a_stop_ends_done_when_too() {
    let project = Project::new();
    let job = project.start("exec supervise --done-when 'sleep 600 & echo $! >~/check; wait' -- true");
    let check = project.pid("check");
    project.shell("supervise stop");
    assert_exit(&job.wait(), 124);
    assert_eq!(process_state(check), None);
}

#[test]
fn a_known_agent_that_we_cannot_read_is_paused_as_blind() {
    let project = Project::new();
    project.write("../home/agent.sh", "i=0; while :; do i=$((i + 1)); echo $i >work; sleep 0.1; done");
    assert_exit(&project.run("supervise --agent codex -- sh ~/agent.sh exec"), 124);
    assert_eq!(project.summary()["pauses"][0]["reasons"], json!(["blind"]));
}

#[test]
#[cfg(target_os = "linux")]
fn any_command_that_does_nothing_is_a_stall() {
    let project = Project::new();
    assert_exit(
        &project.run("supervise --set signals.stall=pause --set signals.stall_after=2s -- sleep 600"),
        124,
    );
    assert_eq!(project.summary()["pauses"][0]["reasons"], json!(["stall"]));
}
