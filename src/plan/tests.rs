use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::prompt::{Prompt, verdict};
use super::*;
use crate::facts::{Counter, Limits};

/// Each task is "id", "id?" if optional, and then ":" and its needs.
fn outline(tasks: &str) -> Vec<Outline> {
    let task = |written: &str| {
        let (id, needs) = written.split_once(':').unwrap_or((written, ""));
        let needs = needs.split_terminator(',').map(str::to_owned).collect();
        Outline {
            id: id.trim_end_matches('?').to_owned(),
            optional: id.ends_with('?'),
            needs,
            ..Outline::default()
        }
    };
    tasks.split(' ').map(task).collect()
}

const LOGIN: &str = "schema model:schema hashing:schema register:model,hashing tokens:register login:tokens \
                     middleware:login page:login tests:middleware,page";

fn schedule(state: &mut PlanState, tasks: Vec<Outline>) {
    let record = PlanRecord::Scheduled {
        file: "plan.toml".into(),
        goal: String::new(),
        ceiling: state.ceiling.clone(),
        tasks,
        choice: state.choice.clone(),
    };
    state.apply(&Entry { at: 0, record });
}

fn scheduled(tasks: &str) -> PlanState {
    let mut state = PlanState::default();
    schedule(&mut state, outline(tasks));
    state
}

fn apply_event(state: &mut PlanState, task: &str, event: TaskEvent) {
    let entry = Entry { at: 0, record: PlanRecord::Task { task: task.to_owned(), event } };
    state.apply(&serde_json::from_str(&serde_json::to_string(&entry).unwrap()).unwrap());
}

fn merged() -> TaskEvent {
    TaskEvent::Merged { commit: String::new(), files: Vec::new() }
}

fn failed() -> TaskEvent {
    TaskEvent::Failed { reason: String::new() }
}

fn keys(state: &PlanState) -> String {
    state.standings().iter().map(|standing| standing.key()).collect::<Vec<_>>().join(" ")
}

/// The tasks that run in each unit of time, if every task takes one unit.
fn rounds(mut state: PlanState, parallel: usize) -> Vec<Vec<String>> {
    let round = || {
        let started: Vec<String> = state.ready().take(parallel).map(|task| task.id.clone()).collect();
        for task in &started {
            apply_event(&mut state, task, merged());
        }
        Some(started).filter(|started| !started.is_empty())
    };
    std::iter::from_fn(round).collect()
}

#[test]
fn nine_tasks_take_seven_units_side_by_side() {
    assert_eq!([1, 2].map(|parallel| rounds(scheduled(LOGIN), parallel).len()), [9, 7]);
    assert_eq!(scheduled(LOGIN).graph.critical_path().len(), 7);
}

#[test]
fn the_critical_path_goes_first_and_follows_estimates() {
    assert_eq!(rounds(scheduled("a b c d:c e:d"), 2), [vec!["c", "a"], vec!["d", "b"], vec!["e"]]);
    let mut tasks = outline("a b c d:c");
    tasks[1].estimate = Some(3_600_000);
    assert_eq!(Graph::of(&tasks).critical_path(), [1]);
}

#[test]
fn the_drawing_joins_each_task_to_its_needs() {
    let graph = Graph::of(&outline("a b:a c:a d:b,c e:a,d"));
    assert_eq!(graph.drawing(|_| 'o'), ["o    ", "├─o  ", "├─│─o", "│ o─╯", "o─╯  "]);
    let wide = outline("a b c d e f g h i z:a,b,c,d,e,f,g,h,i");
    assert_eq!(Graph::of(&wide).drawing(|_| 'o'), ["o"; 10]);
}

#[test]
fn a_failure_blocks_its_dependants_unless_nothing_required_is_among_them() {
    let mut state = scheduled("a b c:b d:c extra? more?:extra base? top:base");
    for task in ["b", "extra", "base"] {
        apply_event(&mut state, task, failed());
    }
    assert_eq!(keys(&state), "waiting failed blocked blocked skipped skipped failed blocked");
    assert_eq!(state.standings()[3], TaskStanding::Blocked(1));
}

#[test]
fn a_resume_keeps_what_is_merged_whatever_the_file_now_says() {
    let mut state = scheduled("a b:a c:b");
    apply_event(&mut state, "a", merged());
    apply_event(&mut state, "b", failed());
    schedule(&mut state, outline("new:a c:new"));
    assert_eq!(rounds(state.clone(), 1).concat(), ["new", "c"]);
    schedule(&mut state, outline("a:b b"));
    assert_eq!(rounds(state, 1).concat(), ["b"]);
}

#[test]
fn the_ceiling_is_shared_among_runs() {
    let mut ceiling = Limits::default();
    ceiling.set(Counter::Steps, Some(10));
    let mut state = PlanState { ceiling, ..PlanState::default() };
    let usage = super::record::UsageDetails::default();
    let spent = |steps| [(Counter::Steps, steps)].into();
    apply_event(&mut state, "a", TaskEvent::RunEnded { run: "one".into(), spent: spent(4), usage });
    apply_event(&mut state, "b", TaskEvent::RunEnded { run: "two".into(), spent: spent(6), usage });
    assert_eq!(state.allowance(&spent(6)).get(Counter::Steps), Some(6));
    assert_eq!((state.exhausted_ceiling(), state.crossed_ceiling()), (Some(Counter::Steps), None));
}

#[test]
fn a_later_figure_of_a_run_replaces_its_earlier_figure() {
    let mut totals = totals::Totals::default();
    for (run, amount) in [("one", 3), ("two", 3), ("one", 2), ("three", 1), ("two", 1)] {
        totals.set(run, [(Counter::Steps, amount), (Counter::Retries, amount)].into());
    }
    assert_eq!(
        [Counter::Steps, Counter::Retries, Counter::Cost].map(|it| totals.get(it)),
        [Some(4), Some(2), None]
    );
}

#[test]
fn a_prompt_stays_one_argument_and_is_filled_in_once() {
    let prompt = Prompt { own: "say {prompt} $1".to_owned(), whole: "all; of {task}".to_owned() };
    assert_eq!(
        prompt.fill(&["-m={task}".to_owned(), "{prompt}".to_owned()]),
        ["-m=say {prompt} $1", "all; of {task}"]
    );
}

#[test]
fn only_a_line_of_its_own_is_a_verdict() {
    let verdicts = [
        "Fine.\n**VERDICT: approve**",
        "VERDICT: approve\nNo, wait.\nVerdict: rejected.",
        "End with `VERDICT: approve`, they said",
    ];
    assert_eq!(verdicts.map(verdict), [Some(true), Some(false), None]);
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_queue_agrees_with_the_standings_after_any_events(events in prop::collection::vec((0..9_usize, 0..5_usize), 0..40)) {
        let mut state = scheduled(LOGIN);
        for (task, kind) in events {
            let id = state.tasks[task].id.clone();
            let asked = TaskEvent::Asked { question: String::new() };
            let event = [merged(), failed(), TaskEvent::Accepted, TaskEvent::Entered { stage: Stage::Work }, asked][kind].clone();
            if !state.of(&id).is_merged() {
                apply_event(&mut state, &id, event);
            }
            let standings = state.standings();
            let with = |wanted| (0..9).filter(|task| standings[*task] == wanted).collect::<BTreeSet<usize>>();
            prop_assert_eq!(state.queue.ready().collect::<BTreeSet<_>>(), with(TaskStanding::Ready));
            prop_assert_eq!(&state.queue.active, &with(TaskStanding::Active(Stage::Work)));
            prop_assert_eq!(&state.queue.asking, &with(TaskStanding::Asking));
        }
    }

    #[test]
    fn every_task_runs_once_after_its_needs(edges in prop::collection::vec((0..12_usize, 0..12_usize), 0..30), parallel in 1..13_usize) {
        let mut tasks = outline("0 1 2 3 4 5 6 7 8 9 10 11");
        for (task, need) in edges.iter().filter(|(task, need)| task < need) {
            tasks[*task].needs.push(need.to_string());
        }
        let mut state = PlanState::default();
        schedule(&mut state, tasks.clone());
        let critical = state.graph.critical_path().len();
let rounds = rounds(state, parallel);
        let round_of = |id: &String| rounds.iter().position(|round| round.contains(id)).unwrap();
        prop_assert_eq!(rounds.concat().len(), 12);
        prop_assert!(tasks.iter().all(|task| task.needs.iter().all(|need| round_of(need) < round_of(&task.id))));
        prop_assert!(rounds.len() >= critical && (parallel < 12 || rounds.len() == critical));
    }
}
