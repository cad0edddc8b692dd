//! Going on after a crash, a stop, or an edit of the file.

use rustix::process::Signal;

use super::*;

fn chain() -> String {
    let waiting = format!("echo $$ >~/waiting; touch b; {}", until("go"));
    [task("a", "touch a", ""), task("b", &waiting, "needs = ['a']"), task("c", "touch c", "needs = ['b']")]
        .concat()
}

#[test]
fn a_run_outlives_a_killed_scheduler_and_is_taken_up() {
    for ends_meanwhile in [false, true] {
        let project = project(&chain());
        let job = project.start(RUN);
        let agent = project.pid("waiting");
        assert_exit(&project.run("supervise plan resume"), 125);
        signal(job.pid(), Signal::KILL);
        project.wait_until("/state", "lost");
        if ends_meanwhile {
            project.write("../home/go", "");
            wait_for_end(agent);
        }
        let resumed = project.start("exec supervise plan resume");
        if !ends_meanwhile {
            project.wait_until("/state", "running");
            project.write("../home/go", "");
        }
        assert_exit(&resumed.wait(), 0);
        assert_eq!(
            (merged_files(&project), ["a", "b", "c"].map(|task| prompts(&project, task).len())),
            ("a b c".into(), [1, 1, 1])
        );
    }
}

#[test]
fn a_stop_ends_every_run_and_costs_no_attempt() {
    for (stop, exit_code) in [("supervise stop", 124), ("kill -INT", 130), ("kill -TERM", 143)] {
        let project = project(&format!("attempts = 1\n{}", chain()));
        let job = project.start(RUN);
        let agent = project.pid("waiting");
        project.shell(&if exit_code == 124 { stop.to_owned() } else { format!("{stop} {}", job.pid()) });
        assert_exit(&job.wait(), exit_code);
        assert_eq!(process_state(agent), None);
        project.shell("touch ~/go; supervise plan resume");
        assert_eq!(
            (merged_files(&project), project.summary()["tasks"][1]["runs"].as_array().unwrap().len()),
            ("a b c".into(), 1)
        );
    }
}

#[test]
fn an_edited_file_adds_drops_and_reorders_what_is_unfinished() {
    let project = project(&chain());
    let job = project.start(RUN);
    let agent = project.pid("waiting");
    signal(job.pid(), Signal::KILL);
    project.wait_until("/state", "lost");
    write_plan(
        &project,
        &[
            task("c", "test -e new && touch c", "needs = ['new']"),
            task("new", "test -e a && touch new", "needs = ['a']"),
        ]
        .concat(),
    );
    let output = project.run("supervise plan resume");
    assert_exit(&output, 0);
    assert_eq!((merged_files(&project), process_state(agent)), ("a c new".into(), None));
    assert_eq!(states(&project.summary()), "a:merged new:merged c:merged");
    assert_says(&stderr(&output), "/b, in ");
}

#[test]
#[ignore = "slow: run tests/agents/run"]
fn a_journal_cut_at_any_record_resumes_to_the_same_branch() {
    let plan =
        [task("a", "echo a >a", "verify = ['test -e a']"), task("b", "cat a >b", "needs = ['a']")].concat();
    let journal = "~/.local/state/supervise/plans/*/journal.jsonl";
    for kept in 1.. {
        let project = project(&plan);
        assert_exit(&project.run(RUN), 0);
        if kept >= project.shell(&format!("wc -l <$(echo {journal})")).trim().parse().unwrap() {
            return assert!(kept > 10);
        }
        project.shell(&format!("sed -i '{kept}q' {journal}; printf '{{\"torn' >>$(echo {journal}); supervise plan resume --file ~/plan.toml"));
        assert_eq!(project.shell("git show result:b"), "a\n", "{kept}");
    }
}

#[test]
fn a_task_that_gains_a_need_starts_again_after_it() {
    let script = format!("echo $$ >~/waiting; {}; cp new b", until("go"));
    let project = project(&task("b", &script, ""));
    let job = project.start(RUN);
    let agent = project.pid("waiting");
    signal(job.pid(), Signal::KILL);
    project.wait_until("/state", "lost");
    let new = task("new", &format!("! kill -0 {agent} && touch new ~/go"), "");
    write_plan(&project, &[task("b", &script, "needs = ['new']"), new].concat());
    project.shell("supervise plan resume");
    assert_eq!((merged_files(&project), prompts(&project, "b").len()), ("b new".into(), 2));
}

#[test]
fn runs_that_outlive_the_scheduler_can_be_stopped_and_those_that_share_a_ceiling_do_not() {
    for (head, stop) in [("", "supervise plan stop"), ("parallel = 2\nceiling.time = '1h'", "true")] {
        let project = project(&format!("attempts = 1\n{head}\n{}", chain()));
        let job = project.start(RUN);
        let agent = project.pid("waiting");
        signal(job.pid(), Signal::KILL);
        project.wait_until("/state", "lost");
        project.shell(stop);
        wait_for_end(agent);
        project.shell("touch ~/go; supervise plan resume");
        assert_eq!(merged_files(&project), "a b c");
    }
}

#[test]
fn what_was_set_on_the_command_line_holds_until_it_is_set_again() {
    let project = project(&task("a", "test -e ~/go", ""));
    assert_exit(&project.run(&format!("{RUN} --set ceiling.files=7 --set ceiling.time=1h")), 124);
    let resumed = project.run("touch ~/go; supervise plan resume --set ceiling.files=9");
    assert_says(&stderr(&resumed), "--set ceiling.time=1h still applies");
    let ceiling = &project.summary()["ceiling"];
    assert_eq!((&ceiling["files"], &ceiling["time"]), (&9.into(), &3600.0.into()));
}
