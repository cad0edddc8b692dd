//! A plan's dashboard at every size.

use crossterm::event::KeyCode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::draw::draw;
use super::model::PlanView;
use crate::config::Theme;
use crate::plan::report::rows;
use crate::plan::{PlanDir, StoredPlan};
use crate::ui::tests::{assert_drawn, sizes};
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
