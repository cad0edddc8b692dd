//! The list as snapshots, and which run a key reaches.

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::style::Color;

use super::details::RunDetails;
use super::draw::draw;
use super::model::{List, ListAction};
use crate::config::{Dirs, Theme, load_theme};
use crate::engine::tests::{Run, failing};
use crate::facts::Decision;
use crate::journal::{RunDir, Writer};
use crate::report::{Row, RunStanding};
use crate::state::{Status, StoredRun};
use crate::ui::tests::{NOW, assert_drawn, for_each_screen, sizes, subscribed, waiting};
use crate::ui::too_small::SCREEN;

fn stuck() -> Run {
    let mut run = Run::new(&[]);
    run.spend("", "response", 84_000, 0);
    for attempt in 0..4 {
        run.edit("orders/db.py", 3, &format!("commit(retries={attempt})"));
        run.test(&failing(&["test_retry"], "IntegrityError: outbox.id"));
    }
    run
}

/// Newest first: a working run, an idle run, a lost run and a paused run.
fn rows() -> Vec<Row> {
    let mut working = Run::new(&["limits.steps=5", "task.goal='Round the tax'"]);
    for file in ["a", "b", "c"] {
        working.run(&format!("python3 {file}.py"));
    }
    working.ask("cargo build \x1b]0;title\x07--release");
    let mut idle = Run::new(&[]);
    idle.end_turn("Done.");
    idle.prompt("税率を直す\nand \x1b[31mtell me");
    idle.wait(240);
    idle.end_turn("Done.");
    let runs = [
        ("work", working, true, "/shop"),
        ("idle", idle, true, "/work/税率-and-a-long-name"),
        ("lost", Run::new(&[]), false, "/shop"),
        ("k3f9", stuck(), true, "/shop"),
    ];
    let row = |(id, run, is_alive, root): (&str, Run, bool, &str)| Row {
        root: root.into(),
        ..Row::of(id, run.state(), Status::of(run.state(), is_alive))
    };
    runs.map(row).into()
}

fn list_of(rows: Vec<Row>) -> List {
    let mut list = List::default();
    list.update(rows, Instant::now());
    list
}

fn drawn(list: &mut List, theme: &Theme, (columns, rows): (u16, u16)) -> Terminal<TestBackend> {
    let mut terminal = Terminal::new(TestBackend::new(columns, rows)).unwrap();
    terminal.draw(|frame| draw(frame, list, theme, NOW)).unwrap();
    terminal
}

fn screen(list: &mut List, size: (u16, u16)) -> String {
    let screen = drawn(list, &Theme::dark(), size).backend().to_string();
    // The start time depends on the local zone.
    list.rows
        .iter()
        .fold(screen, |screen, row| screen.replace(&row.started(), &"T".repeat(row.started().len())))
}

fn press(list: &mut List, key: KeyCode, now: Instant) -> Option<ListAction> {
    list.press(&key.into(), now)
}

fn ids(list: &List) -> Vec<&str> {
    list.rows.iter().map(|row| row.id.as_str()).collect()
}

#[test]
fn screens() {
    for_each_screen(|suffix, size| {
        insta::assert_snapshot!(format!("runs_{suffix}"), screen(&mut list_of(rows()), size));
    });
    insta::assert_snapshot!("runs_40x6", screen(&mut list_of(rows()), (40, 6)));
    insta::assert_snapshot!("empty_60x6", screen(&mut list_of(Vec::new()), (60, 6)));
}

#[test]
fn a_waiting_run_needs_nobody_and_the_quota_is_shown_until_its_reset() {
    let row = |id, run: &Run| Row::of(id, run.state(), Status::of(run.state(), true));
    let mut list = list_of(vec![row("work", &subscribed(&[]))]);
    assert!(!list.update(vec![row("work", &waiting())], Instant::now()), "a wait rings no bell");
    let shown = screen(&mut list, (80, 24));
    for expected in ["work  waiting ", "Until ", "codex  5h 85% resets ", "week 81%! resets "] {
        assert!(shown.contains(expected) && !shown.contains("NEEDS YOU"), "{expected}: {shown}");
    }
    list.all_rows[0].quota[0].reading.resets_at = Some(NOW);
    let shown = screen(&mut list, (80, 24));
    assert!(!shown.contains("5h") && shown.contains("week 81%! resets "), "{shown}");
}

#[test]
fn a_run_that_is_over_shows_its_details() {
    let mut run = stuck();
    run.decide(Decision::Stop, "");
    let folder = tempfile::tempdir().unwrap();
    let dir = RunDir { id: "k3f9".into(), path: folder.path().into() };
    Writer::create(&dir.journal()).unwrap().append(&run.journal).unwrap();
    let mut list = list_of(rows());
    list.details = Some(RunDetails::of(&StoredRun::open(dir).unwrap()));
    insta::assert_snapshot!("details_80x24", screen(&mut list, (80, 24)));
    for size in sizes() {
        assert_drawn(drawn(&mut list, &Theme::dark(), size).backend(), SCREEN);
    }
    assert_eq!(press(&mut list, KeyCode::Esc, Instant::now()), None);
    assert!(list.details.is_none());
}

#[test]
fn the_selection_is_in_sight_at_any_size_and_without_colour() {
    let theme = load_theme(&Dirs { state: "/none".into(), config: "/none".into() }, None, true).unwrap();
    let template = rows().remove(2);
    let mut list = list_of(
        rows().into_iter().chain((0..99).map(|n| Row { id: format!("r{n}"), ..template.clone() })).collect(),
    );
    for (key, id) in [(KeyCode::End, "r98"), (KeyCode::Home, "k3f9")] {
        press(&mut list, key, Instant::now());
        for size in sizes() {
            let terminal = drawn(&mut list, &theme, size);
            let backend = terminal.backend();
            assert_drawn(backend, SCREEN);
            assert!(backend.buffer().content().iter().all(|cell| [cell.fg, cell.bg] == [Color::Reset; 2]));
            assert!(
                size.0 < SCREEN.width
                    || size.1 < SCREEN.height
                    || backend.to_string().contains(&format!("> {id}")),
                "{backend}"
            );
        }
    }
}

#[test]
fn rows_stay_put_under_a_moving_selection_which_then_follows_its_run() {
    let mut list = list_of(rows());
    let now = Instant::now();
    press(&mut list, KeyCode::Down, now);
    let mut changed = rows();
    changed[1].standing = RunStanding::Asking;
    assert!(list.update(changed.clone(), now), "a run has come to need a person");
    assert_eq!(ids(&list), ["k3f9", "work", "idle", "lost"]);
    assert!(!list.update(changed, now + Duration::from_secs(2)));
    assert_eq!(ids(&list), ["idle", "k3f9", "work", "lost"]);
    assert_eq!(press(&mut list, KeyCode::Enter, now), Some(ListAction::Open("work".into())));
}

#[test]
fn no_other_run_takes_the_place_of_one_that_is_removed() {
    let mut list = list_of(rows());
    let now = Instant::now();
    list.update(rows()[..3].to_vec(), now);
    assert_eq!(press(&mut list, KeyCode::Enter, now), None);
    press(&mut list, KeyCode::Down, now);
    assert_eq!(press(&mut list, KeyCode::Enter, now), Some(ListAction::Open("work".into())));
}

#[test]
fn typing_to_an_agent_that_has_gone_opens_nothing() {
    let mut list = list_of(rows());
    let mut now = Instant::now();
    list.typing_guard.start(now);
    for key in "just quit".chars().map(KeyCode::Char).chain([KeyCode::Enter]) {
        now += Duration::from_millis(200);
        assert_eq!(press(&mut list, key, now), None);
    }
    assert_eq!(
        press(&mut list, KeyCode::Enter, now + Duration::from_secs(1)),
        Some(ListAction::Open("k3f9".into()))
    );
}
