//! A plan's dashboard at every size, and with a task that waits.

use crossterm::event::KeyCode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::draw::draw;
use super::model::PlanView;
use crate::config::Theme;
use crate::facts::{Limits, Record};
use crate::journal::{RunDir, Writer};
use crate::plan::report::{details, rows, summary};
use crate::plan::{
    BudgetOptions, Entry, Outline, PlanDir, PlanRecord, PlanStart, Stage, StoredPlan, TaskEvent,
};
use crate::ui::tests::{assert_drawn, for_each_screen, sizes, waiting};
use crate::ui::too_small::SCREEN;

#[test]
fn a_failed_task_with_hostile_text_fits_every_size_or_says_that_it_does_not() {
    let state = tempfile::tempdir().unwrap();
    let dir = PlanDir::create(state.path()).unwrap();
    let hostile = r#""a\u001b[2J\u009b2J\u202e税率""#;
    let journal = ["g", "s", "r", "login"]
        .into_iter()
        .fold(include_str!("../../../tests/fixtures/records/plan.jsonl").to_owned(), |journal, text| {
            journal.replace(&format!("\"{text}\""), hostile)
        });
    std::fs::write(dir.journal(), journal).unwrap();
    let plan = StoredPlan::open(dir).unwrap();
    let rows = rows(&plan);
    let mut view = PlanView::default();
    for key in [KeyCode::Down, KeyCode::Char('r')] {
        view.press(&key.into(), &rows);
        for (width, height) in sizes() {
            let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
            terminal.draw(|frame| draw(frame, &plan, &rows, &mut view, &Theme::dark())).unwrap();
            assert_drawn(terminal.backend(), SCREEN);
        }
    }
    assert!(view.pending.is_some());
}

#[test]
fn screens() {
    let state = tempfile::tempdir().unwrap();
    let dir = PlanDir::create(state.path()).unwrap();
    std::fs::write(dir.journal(), include_str!("../../../tests/fixtures/records/plan.jsonl")).unwrap();
    let plan = StoredPlan::open(dir).unwrap();
    for_each_screen(|suffix, (columns, lines)| {
        let mut terminal = Terminal::new(TestBackend::new(columns, lines)).unwrap();
        terminal
            .draw(|frame| draw(frame, &plan, &rows(&plan), &mut PlanView::default(), &Theme::dark()))
            .unwrap();
        let screen = terminal.backend().to_string().replace(&plan.dir.id, "plan-k3f9");
        insta::assert_snapshot!(format!("plan_{suffix}"), screen);
    });
}

#[test]
fn a_task_that_waits_for_a_reset_needs_nobody_and_an_estimate_is_marked_in_the_totals() {
    let state = tempfile::tempdir().unwrap();
    let (dir, run) = (PlanDir::create(state.path()).unwrap(), RunDir::create(state.path()).unwrap());
    let mut journal = waiting().journal;
    for entry in &mut journal {
        if let Record::TokensUsed(charge) = &mut entry.record {
            charge.is_estimate = true;
        }
    }
    Writer::create(&run.journal()).unwrap().append(&journal).unwrap();
    let task = |event| PlanRecord::Task { task: "login".into(), event };
    let records = [
        PlanRecord::PlanStarted(PlanStart { plan: dir.id.clone(), ..PlanStart::default() }),
        PlanRecord::Scheduled {
            file: "plan.toml".into(),
            goal: "Log in".into(),
            ceiling: Limits::default(),
            tasks: vec![Outline { id: "login".into(), ..Outline::default() }],
            choice: BudgetOptions::default(),
        },
        task(TaskEvent::Entered { stage: Stage::Work }),
        task(TaskEvent::RunStarted { run: run.id.clone() }),
    ];
    let lines = records.map(|record| serde_json::to_string(&Entry { at: 1, record }).unwrap() + "\n");
    std::fs::write(dir.journal(), lines.concat()).unwrap();
    let _locks = [dir.lock().unwrap(), run.lock().unwrap()];
    let plan = StoredPlan::open(dir).unwrap();
    let rows = rows(&plan);
    let mut view = PlanView::default();
    assert_eq!(view.follow(&rows), None, "a wait gives no notification");
    let mut terminal = Terminal::new(TestBackend::new(80, 24)).unwrap();
    terminal.draw(|frame| draw(frame, &plan, &rows, &mut view, &Theme::dark())).unwrap();
    let screen = terminal.backend().to_string();
    for expected in [" WAITING ", "login waiting   Until ", "cost ~$0.84"] {
        assert!(screen.contains(expected), "{expected}: {screen}");
    }
    let summary = summary(&plan);
    assert_eq!((&summary["waiting_for"], &summary["cost_is_estimate"]), (&"reset".into(), &true.into()));
    assert!(details(&plan).contains("(all input 84k)"));
}
