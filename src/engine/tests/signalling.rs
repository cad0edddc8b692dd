//! Each signal, and the healthy work that must trip none.

use super::*;
use crate::facts::{Action, Signal};

impl Run {
    fn why(&self) -> String {
        self.state().open_pause().unwrap().reasons[0].message.english()
    }

    #[track_caller]
    fn assert_untroubled(&self) {
        assert_eq!((&self.state().pauses, self.warnings()), (&vec![], vec![]));
    }

    fn read(&mut self, path: &str) -> bool {
        self.step(&format!("cat {path}"), &[], &format!("the text of {path}"), 0)
    }

    /// A call to a tool that is not the shell, in the current response.
    fn use_tool(&mut self, action: Action, subject: &str, output: &str, succeeds: bool) {
        let id = CallId(format!("call-{}", self.ids));
        let call = Call::new(id.clone(), ThreadId::MAIN, action, subject);
        let call = if action == Action::Edit { call.keyed_by_input(&self.ids.into()) } else { call };
        self.hook(HookPoint::BeforeCall(Box::new(call)));
        self.observe(Observation::Result(CallResult::of(id, output.into(), Some(succeeds))));
    }

    /// How many of these commands run before a pause. `{}` is a number that counts up, and `{word}` a new word.
    fn calls_before_pause(&mut self, command: &str, output: &str, exit_code: i32) -> usize {
        let ran = (0..20).take_while(|number| {
            let fill = |text: &str| {
                text.replace("{}", &number.to_string()).replace("{word}", &"z".repeat(number + 1))
            };
            self.step(&fill(command), &[], &fill(output), exit_code)
        });
        ran.count()
    }

    /// One command that makes these changes.
    fn change(&mut self, command: &str, changes: Vec<Change>) {
        let (_, id) = self.ask(command);
        self.feed(Input::TreeChanged(Snapshot {
            tree: id.0.as_str().into(),
            changes,
            ..Snapshot::default()
        }));
        self.finish(id, "", 0);
        self.hook(HookPoint::BeforeModelRequest);
    }
}

#[test]
fn calls_that_alternate_with_the_same_results_are_a_cycle() {
    let mut run = Run::new(&[]);
    let ran = (0..20).take_while(|turn| {
        run.say(&format!("Let me look again, for the {turn}th time."));
        run.read(["a.py", "b.py"][turn % 2])
    });
    assert_eq!(ran.count(), 8);
    assert_eq!(
        run.why(),
        "The agent repeats itself: 6 of the last 8 calls brought results already seen, with no file changed: `cat a.py`, `cat b.py`."
    );
    run.decide(Decision::Continue, "");
    assert!(run.reasons().is_empty());
}

#[test]
fn the_same_result_is_a_cycle_however_the_arguments_vary() {
    let mut run = Run::new(&[]);
    (0..7)
        .for_each(|depth| _ = run.step(&format!("find . -maxdepth {depth} -name db.py"), &[], "./db.py", 0));
    assert_eq!(run.reasons(), ["cycle"]);
}

#[test]
fn a_call_that_varies_and_teaches_nothing_is_a_cycle() {
    for (command, output, finding) in [
        ("echo tick-{}", "tick-{}", "only printed their own arguments"),
        ("echo '等待 {word}'", "等待 {word}", "only printed their own arguments"),
        (r"printf 'now\n%s\n' {word}", "now\n{word}", "only printed their own arguments"),
        ("./status --attempt={}", "Attempt {}: not ready", "brought results already seen"),
        ("./status --{word}", "not ready", "brought results already seen"),
        ("true # {}", "", "brought results already seen"),
        ("pytest", PASSING, "brought results already seen"),
    ] {
        let mut run = Run::new(&[]);
        assert_eq!(run.calls_before_pause(command, output, 0), 7, "{command}");
        assert!(
            run.why().starts_with(&format!("The agent repeats itself: 6 of the last 7 calls {finding}, ")),
            "{}",
            run.why()
        );
    }
}

#[test]
fn different_questions_with_one_answer_are_no_cycle() {
    for (command, output, exit_code) in [
        ("rg {word}", "", 1),
        ("ls {word}", "{word}", 0),
        ("cat {word}", "cat: {word}: No such file or directory", 1),
        ("tracker search {word} --json", "[]", 0),
        ("tracker search --query={word}", "Nothing matches {word}", 0),
        ("python3 -c 'assert {word}(); print(\"ok\")'", "ok", 0),
        ("pytest test_{}.py", PASSING, 0),
        ("pytest -v | grep -e {word} -e passed", "test_{word} PASSED\n=== 4 passed in 0.10s ===", 0),
    ] {
        assert_eq!(Run::new(&[]).calls_before_pause(command, output, exit_code), 20, "{command}");
    }
    let mut run = Run::new(&[]);
    for word in "abcdefghij".chars() {
        run.use_tool(Action::Read, &word.to_string(), "No files found", true);
    }
    run.assert_untroubled();
}

#[test]
fn one_failure_with_no_change_is_a_cycle_though_new_reads_come_between() {
    let output = failing(&["a"], "assert False");
    // A read after a `sleep` is part of the wait, so those failures are in a row.
    for (command, runs) in [("pytest", 5), ("pytest --maxfail={} | tail -n {}", 5), ("sleep {}; pytest", 4)] {
        let mut run = Run::new(&[]);
        let ran = (1..20).take_while(|number| {
            run.read(&format!("part{number}.py"));
            run.step(&command.replace("{}", &number.to_string()), &[], &output, 1)
        });
        assert_eq!(ran.count(), runs, "{command}");
        assert!(
            run.why().contains(&format!("` failed {runs} times the same way, with no file changed between.")),
            "{}",
            run.why()
        );
    }
}

#[test]
fn the_same_wrong_call_is_a_cycle_also_when_the_log_shows_its_responses_late() {
    let mut run = Run::new(&[]);
    run.respond(10);
    assert_eq!(run.calls_before_pause("mytool build", "sh: mytool: command not found", 127), 4);
}

#[test]
fn edits_that_never_apply_are_a_cycle_but_the_errors_of_one_response_are_one() {
    let mut run = Run::new(&[]);
    for round in 0..5 {
        run.assert_untroubled();
        run.respond(10);
        run.read(&format!("part{round}.py"));
        run.respond(10);
        (0..8).for_each(|_| run.use_tool(Action::Edit, "a.py", "Not found.\nText: private", false));
    }
    assert_eq!(
        run.why(),
        "The agent repeats itself: 5 edits did not apply, and no file changed: `a.py`. The latest error: Not found."
    );

    let mut run = Run::new(&[]);
    assert_eq!(run.calls_before_pause("sed -i s/{word}/b/ a.py", "", 0), 5);
    assert!(run.why().starts_with(
        "The agent repeats itself: 5 edits did not apply, and no file changed: `sed -i s/z/b/ a.py`, "
    ));
}

#[test]
fn an_edit_that_no_snapshot_shows_is_a_change() {
    let mut run = Run::new(&[]);
    for _ in 0..10 {
        run.use_tool(Action::Edit, "/other/a.py", "Updated", true);
        run.step("ruff check /other", &[], "All checks passed!", 0);
        run.read("/other/a.py");
    }
    run.assert_untroubled();
}

#[test]
fn each_sub_agent_may_read_what_the_others_have_read_but_not_without_end() {
    let mut run = Run::new(&[]);
    let read_all = |run: &mut Run, thread: &str| {
        for path in ["a.py", "b.py", "c.py"] {
            let (_, id) = run.ask_in(thread, &format!("cat {path}"));
            run.finish(id, path, 0);
        }
        run.hook_in(thread, HookPoint::BeforeModelRequest);
    };
    for thread in ["first", "second", "third", "fourth", "first"] {
        read_all(&mut run, thread);
    }
    run.assert_untroubled();
    read_all(&mut run, "first");
    assert_eq!(run.reasons(), ["cycle"]);
}

#[test]
fn one_poll_for_each_job_is_no_costly_wait() {
    let mut run = Run::new(&[]);
    for job in 1..=20 {
        for (action, subject) in [(Action::Run, "x".repeat(job)), (Action::Poll, "wait".to_owned())] {
            run.use_tool(action, &subject, "", true);
            run.respond(200_000);
        }
    }
    run.assert_untroubled();
}

#[test]
fn work_beside_the_project_is_told_once_but_each_file_of_the_system_is_told() {
    for (folder, warnings) in [("/srv/other", 1), ("/etc", 2)] {
        let mut run = Run::new(&[]);
        let opened = run.engine.note(Record::TreeOpened {
            root: "/srv/shop".into(),
            branch: None,
            tree: "start".into(),
            manifest: None,
        });
        run.absorb(opened);
        for name in ["a", "b"] {
            let place = crate::facts::Place::Outside;
            let path = format!("{folder}/{name}");
            run.change(
                &format!("cp x {path}"),
                vec![Change { path, place, after: Some("x".into()), ..Change::default() }],
            );
            run.end_turn("Copied.");
            run.prompt("Go on");
        }
        assert_eq!(run.warnings(), vec!["outside"; warnings], "{folder}");
    }
}

#[test]
fn a_file_that_flips_between_two_contents_is_a_cycle() {
    let mut run = Run::new(&[]);
    (0..6).for_each(|turn| _ = run.edit("a.py", 1, ["x = 1", "x = 2"][turn % 2]));
    assert_eq!(
        run.why(),
        "The agent repeats itself: the last 4 edits each put a.py back to contents that it had before."
    );
}

#[test]
fn one_reread_is_fine_the_second_is_a_cycle_and_the_note_lists_what_is_known() {
    let mut run = Run::new(&[]);
    for round in 1..=3 {
        run.assert_untroubled();
        run.spend("", &format!("compaction {round}"), 10, 10);
        assert!(["a.py", "b.py", "c.py"].into_iter().all(|path| run.read(path)));
    }
    assert_eq!((run.reasons(), run.used(Counter::ToolCalls)), (vec!["cycle"], 9));
    run.decide(Decision::Replan, "");
    assert_tells(run.reply(HookId(run.ids)), "run `cat a.py`, run `cat b.py`, run `cat c.py`");
}

#[test]
fn polling_is_no_step_no_retry_and_no_cycle_but_takes_time() {
    let mut run = Run::new(&[]);
    for _ in 0..20 {
        run.step("sleep 1; cat status", &[], "building", 0);
        run.step("sleep 1; curl -f localhost/health", &[], "curl: (7) Failed to connect", 7);
        run.wait(1);
    }
    assert_eq!(
        [Counter::Steps, Counter::Retries, Counter::Time].map(|counter| run.used(counter)),
        [0, 0, 20_000]
    );
    for _ in 0..20 {
        run.run("sleep 5");
        run.read("build.log");
    }
    run.assert_untroubled();
}

#[test]
fn thirty_rounds_of_renaming_trip_nothing() {
    let mut run = Run::of(
        Launch { budget: Budget::preset("refactor").unwrap(), ..launch(&[]) },
        AgentFeatures::default(),
    );
    for round in 0..30 {
        run.step(&format!("rg -l old{round}"), &[], "main.py", 0);
        let content = Some(round.to_string().as_str().into());
        let moved = Change {
            path: format!("new{round}.py"),
            renamed_from: Some(format!("old{round}.py")),
            before: content.clone(),
            after: content,
            ..Change::default()
        };
        run.change(&format!("git mv old{round}.py new{round}.py"), vec![moved]);
        run.edit(&format!("user{round}.py"), 1, &format!("import new{round}"));
    }
    assert_eq!(run.used(Counter::Files), 60);
    run.assert_untroubled();
}

#[test]
fn files_that_suddenly_multiply_are_one_warning_unless_a_symbol_was_renamed() {
    let changes = |prefix: &str, before: Option<&str>| {
        let change = |number| Change {
            path: format!("{prefix}{number}"),
            before: before.map(Into::into),
            after: Some("new".into()),
            added: 2,
            removed: 2,
            ..Change::default()
        };
        (0..9).map(change).collect()
    };
    let mut run = Run::new(&["limits.files=off"]);
    run.edit("a.py", 1, "x");
    run.run("./look");
    run.change("./rename-symbol", changes("renamed", Some("old")));
    run.assert_untroubled();

    let mut run = Run::new(&["limits.files=off"]);
    run.edit("a.py", 1, "x");
    run.change("./scaffold", changes("first", None));
    (0..3).for_each(|round| run.change("./scaffold more", changes(&round.to_string(), None)));
    assert_eq!(run.warnings(), ["scope_jump"]);
    assert!(run.state().warnings[0].message.contains("from 1 to 10"));
}

#[test]
fn failures_that_take_turns_bring_no_new_evidence() {
    let mut run = Run::new(&[]);
    let ran = (0..20).take_while(|turn| {
        run.edit(&format!("file{turn}.py"), 1, "x");
        run.test(&failing(&["a", ["b", "c", "d"][turn % 3]], "assert False"))
    });
    assert_eq!((ran.count(), run.reasons()), (7, vec!["no_new_evidence"]));
}

#[test]
fn no_new_evidence_leaves_a_person_the_retries_that_they_have_allowed() {
    let mut run = Run::new(&["limits.retries=12"]);
    let ran = (0..20).take_while(|turn| {
        run.edit("a.py", 1, &format!("guess {turn}"));
        run.test(&failing(&["a"], "assert False"))
    });
    assert_eq!((ran.count(), run.reasons()), (13, vec!["retries"]));
}

#[test]
fn new_files_are_no_evidence_and_earn_no_extension() {
    let mut run = Run::unattended(&["limits.steps=4", "limits.retries=off", "unattended.extensions=3"]);
    for plan in 0..5 {
        run.test(&failing(&["a"], "assert False"));
        run.edit(&format!("docs/plan-{plan}.md"), 1, "A better plan");
    }
    assert_eq!(run.decisions(), [Decision::Stop]);
}

#[test]
fn wholly_different_failures_are_churn_but_fewer_or_newly_written_ones_are_not() {
    let mut run = Run::new(&[]);
    for round in 0..4 {
        run.edit("a.py", 1, &format!("fix {round}"));
        run.test(&failing(&[&format!("test_{round}")], "assert False"));
    }
    assert_eq!(run.warnings(), ["churn"]);
    assert!(run.reasons().is_empty());

    let mut run = Run::new(&[]);
    let tests: Vec<String> = (0..12).map(|number| format!("test_{number}")).collect();
    for count in (1..=12).rev() {
        run.edit("a.py", count, &format!("fix {count}"));
        run.test(&failing(
            &tests[..count as usize].iter().map(String::as_str).collect::<Vec<_>>(),
            "assert False",
        ));
    }
    for round in 0..8 {
        run.edit(&format!("tests/test_{round}.py"), 1, &format!("def test_new_{round}():"));
        run.test(&failing(&[&format!("test_new_{round}")], "assert False"));
    }
    run.assert_untroubled();
}

#[test]
fn a_full_context_is_told_once_for_each_filling() {
    let mut run = Run::new(&["signals.context=warn"]);
    run.observe(Observation::ContextWindow(1000));
    run.spend("helper", "a sub-agent's", 990, 0);
    for (response, tokens) in [790, 800, 900, 100, 850].into_iter().enumerate() {
        run.spend("", &response.to_string(), tokens, 0);
    }
    assert_eq!(run.warnings(), ["context", "context"]);
}

#[test]
fn a_full_context_is_told_though_its_window_is_learned_later() {
    for (sizes, warnings) in [([100, 820], &["context"][..]), ([820, 100], &[])] {
        let mut run = Run::new(&["signals.context=warn"]);
        sizes.into_iter().for_each(|tokens| run.spend("", &tokens.to_string(), tokens, 0));
        run.observe(Observation::ContextWindow(1000));
        run.observe(Observation::ContextWindow(1000));
        assert_eq!(run.warnings(), warnings);
    }
}

#[test]
fn silence_is_a_stall_that_names_its_likely_cause() {
    let mut run = Run::new(&[]);
    run.sleep(8 * 3600);
    run.ask("npm init");
    run.wait(599);
    run.assert_untroubled();
    run.wait(1200);
    assert_eq!(run.warnings(), ["stall"]);
    assert!(run.state().warnings[0].message.ends_with("may be waiting for input: run `npm init`."));

    let mut run = Run::new(&["signals.stall=pause"]);
    run.ask("npm init");
    run.wait(600);
    assert!(run.reasons() == ["stall"] && run.state().open_pause().unwrap().held.contains("frozen"));
}

#[test]
fn an_agent_with_no_hypothesis_is_a_warning() {
    for (hypothesis, warnings) in [("none", vec!["no_hypothesis"]), ("The pool is too small.", vec![])] {
        let mut run =
            Run::new(&["limits.steps=0", "checkpoint.ask_agent=true", "signals.no_hypothesis=warn"]);
        run.run("ls");
        run.end_turn(&format!("Next: Look.\nHypothesis: {hypothesis}"));
        assert_eq!(run.reasons(), ["steps"]);
        assert_eq!(run.warnings(), warnings);
    }
}

#[test]
fn an_agent_that_changes_files_with_no_call_understood_is_blind() {
    let mut run = Run::new(&[]);
    ["a", "b", "c"].into_iter().for_each(|path| run.write(path, 1, "before its first response"));
    run.assert_untroubled();
    run.spend("", "first", 100, 10);
    for path in ["a", "b", "c"] {
        run.write(path, 1, "x");
    }
    assert_eq!((run.reasons(), run.state().enforcement), (vec!["blind"], Enforcement::Freeze));

    let mut run = Run::new(&[]);
    run.end_turn("Hello.");
    ["a", "b", "c"].into_iter().for_each(|path| run.write(path, 1, "the person's"));
    run.assert_untroubled();
}

#[test]
fn a_log_that_shows_no_tokens_is_blind_only_where_they_are_limited() {
    for (settings, reasons) in [(&["limits.tokens=1M"][..], vec!["blind"]), (&[], Vec::new())] {
        let mut run = Run::new(settings);
        run.observe(Observation::LogFound);
        for step in 0..13 {
            let (_, call) = run.ask(&format!("./step {step}"));
            run.wait(1);
            run.finish(call, &"x".repeat(step), 0);
            run.hook(HookPoint::BeforeModelRequest);
            run.wait(1);
        }
        assert_eq!(run.reasons(), reasons);
    }
}

#[test]
fn hooks_that_fall_silent_in_mid_run_give_way_to_a_freeze() {
    let mut run = Run::new(&["limits.steps=4"]);
    run.run("./gated");
    for step in 0..4 {
        let id = CallId(format!("ungated-{step}"));
        let call = Call::shell(id.clone(), ThreadId::MAIN, &format!("./step {step}"), Path::new(""), &[]);
        run.observe(Observation::Call(Box::new(call)));
        run.finish(id, "", 0);
    }
    assert_eq!((run.reasons(), run.state().enforcement), (vec!["steps"], Enforcement::Freeze));
}

#[test]
fn a_log_that_stops_making_sense_is_blind_but_a_long_command_is_not() {
    for (skips_lines, reasons) in [(true, vec!["blind"]), (false, Vec::new())] {
        let mut run = Run::unhooked(&[]);
        let call = Call::shell(CallId("one".into()), ThreadId::MAIN, "./step", Path::new(""), &[]);
        run.observe(Observation::Call(Box::new(call)));
        run.finish(CallId("one".into()), "", 0);
        for change in 0..6 {
            skips_lines.then(|| run.observe(Observation::Unreadable));
            run.write("a", 1, &change.to_string());
        }
        assert_eq!(run.reasons(), reasons);
    }
}

#[test]
fn every_signal_can_be_switched_off() {
    let settings: Vec<_> = Signal::all().map(|signal| format!("signals.{}=off", signal.key())).collect();
    let mut run = Run::new(&settings.iter().map(String::as_str).collect::<Vec<_>>());
    assert!((0..12).all(|_| run.read("a.py")));
    run.wait(700);
    run.assert_untroubled();
}
