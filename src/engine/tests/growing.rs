//! The default's limits on size, which follow progress.

use super::*;

/// Writes files until the run pauses, and returns how many. Tests pass after every `tests_every` files.
fn files_until_pause(settings: &[&str], tests_every: Option<u64>, folder_of: fn(u64) -> u64) -> (u64, Run) {
    let mut run = Run::new(settings);
    let mut written = 0;
    while written < 500 && run.edit(&format!("part{}/file{written}.py", folder_of(written)), 1, "x") {
        written += 1;
        if tests_every.is_some_and(|every| written.is_multiple_of(every)) {
            run.test(PASSING);
        }
    }
    (written, run)
}

#[test]
fn a_default_limit_grows_with_a_notice_up_to_its_bound() {
    let (written, run) = files_until_pause(&["progress.grow_up_to=2"], Some(10), |_| 0);
    assert_eq!((written, run.reasons()), (60, vec!["files"]));
    assert!(run.state().task.notice.as_ref().unwrap().1.contains("files 45 → 60 (at most 60)"));
    assert!(!run.warnings().contains(&"over_budget".to_owned()));
}

#[test]
fn a_limit_is_exact_if_a_person_set_it_or_the_changes_scatter() {
    assert_eq!(files_until_pause(&["limits.files=30"], Some(10), |_| 0).0, 30);
    assert_eq!(files_until_pause(&["progress.grow_up_to=off"], Some(10), |_| 0).0, 30);
    assert_eq!(files_until_pause(&[], Some(10), |file| file % 10).0, 30);
    assert!(!Budget::preset("bugfix").unwrap().default_limits.contains(&Counter::Files));
}

#[test]
fn before_any_check_only_work_on_existing_code_gets_one_growth() {
    assert_eq!(files_until_pause(&[], None, |_| 0).0, 45);
    let mut run = Run::new(&[]);
    let new_file = |number| Change {
        path: format!("scratch/{number}.py"),
        after: Some(format!("{number}").as_str().into()),
        ..Change::default()
    };
    let (_, id) = run.ask("python3 generate.py; tee scratch/*.py");
    run.feed(Input::TreeChanged(Snapshot {
        tree: "many".into(),
        changes: (0..31).map(new_file).collect(),
        ..Snapshot::default()
    }));
    run.finish(id, "", 0);
    run.hook(HookPoint::BeforeModelRequest);
    assert_eq!(run.reasons(), ["files"]);
}

#[test]
fn an_old_improvement_earns_no_more_steps() {
    let mut run = Run::new(&[]);
    run.test(PASSING);
    let steps = (1..500).take_while(|number| run.run(&format!("./probe{number}"))).count();
    assert_eq!((steps, run.reasons()), (99, vec!["steps"]));
}
