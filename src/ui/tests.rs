//! Whole screens as snapshots, and the form's keys.

use std::time::{Duration, Instant};

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::style::Color;

use super::dashboard::Focus;
use super::*;
use crate::config::{Dirs, load_theme};
use crate::engine::Answer;
use crate::engine::tests::{Run, failing};
use crate::facts::{Correction, Counter, Decision, FieldName, Observation, POINT, Window, WindowUse};
use crate::report::clock::{moment, short_moment};
use crate::terminal::{Decoder, Emulator, View};
use crate::text::{Language, plain_text};

const MINUTE: u64 = 60_000;
/// In the middle of a month, and at the start of a quarter of an hour, within which no zone's day ends.
pub const NOW: u64 = 1_800_000_000_000;
const FIVE_HOUR_RESET: u64 = NOW + 10 * MINUTE;
const WEEKLY_RESET: u64 = NOW + 4 * 24 * 60 * MINUTE;
/// At the rate of [`subscribed`].
const WEEKLY_RUN_OUT: u64 = NOW + 38 * 60 * MINUTE;

/// A run whose account has used 85% of its 5-hour window, and whose week rose to 81% in two hours.
pub fn subscribed(settings: &[&str]) -> Run {
    let mut run = Run::new(settings);
    for (at, five_hour, weekly) in [(NOW - 120 * MINUTE, 83, 80), (NOW, 85, 81)] {
        run.set_wall_clock(at);
        run.spend("", &at.to_string(), 42_000, 0);
        let windows =
            [(Window::FiveHour, five_hour, FIVE_HOUR_RESET), (Window::Weekly, weekly, WEEKLY_RESET)];
        let reading =
            |(window, percent, reset)| WindowUse { window, used: percent * POINT, resets_at: Some(reset) };
        run.observe(Observation::Quota(windows.map(reading).into()));
    }
    run
}

pub fn waiting() -> Run {
    let mut run = subscribed(&["quota.five_hour=80", "unattended.at_usage_limit=wait"]);
    run.ask("true");
    run
}

struct Fixture {
    run: Run,
    dashboard: Dashboard,
    now: Instant,
}

/// A run that has failed `1 + retries` times.
fn failing_run(settings: &[&str], retries: u32) -> Run {
    let mut run = Run::new(
        &[
            &["limits.steps=15", "scope.allow=['orders/']", "signals.drift=off", "signals.stall=off"],
            settings,
        ]
        .concat(),
    );
    run.run("cat orders/db.py");
    run.edit("billing/税率.py", 1, "x");
    run.spend("", "response", 84_000, 0);
    run.wait(720);
    for attempt in 0..=retries {
        run.edit("orders/db.py", 3, &format!("commit(retries={attempt})"));
        run.test(&failing(&["test_retry"], "IntegrityError: outbox.id"));
        run.say("The insert and the outbox write \x1b[31mdo not share a transaction.");
    }
    run
}

impl Fixture {
    fn new(run: Run, (columns, rows): (u16, u16), no_color: bool) -> Self {
        let theme =
            load_theme(&Dirs { state: "/none".into(), config: "/none".into() }, None, no_color).unwrap();
        let area = Rect::new(0, 0, columns, rows);
        let mut dashboard = Dashboard::new(
            Preferences { theme, menu_key: '\\', mouse: true, sidebar: true, notifies: true },
            area,
        );
        let mut agent = Emulator::new(Layout::of(area, true).agent_size(), Capabilities::default());
        agent.feed("> Fix the order test\r\n\r\n* Edited 税率.py".as_bytes());
        dashboard.screen.apply(agent.frame(&mut View::default()).unwrap());
        let now = Instant::now();
        dashboard.follow(run.state(), now);
        Self { run, dashboard, now: now + Duration::from_secs(1) }
    }

    fn paused(settings: &[&str]) -> Self {
        Self::new(failing_run(settings, 3), (80, 24), false)
    }

    /// Types a key every 100 ms, and returns any answer that this gives.
    fn type_keys(&mut self, keys: &str) -> Option<Answer> {
        let actions = keys.chars().flat_map(|key| {
            self.now += Duration::from_millis(100);
            self.dashboard.handle(&Decoder::all_of(&key.to_string())[0], self.run.state(), self.now)
        });
        actions
            .filter_map(|action| {
                if let UiAction::Control(Control::Answer(answer)) = action { Some(*answer) } else { None }
            })
            .last()
    }

    fn draw(&mut self) -> TestBackend {
        self.dashboard.update_typing_guard(self.now);
        let mut terminal =
            Terminal::new(TestBackend::new(self.dashboard.area.width, self.dashboard.area.height)).unwrap();
        let state = self.run.state();
        terminal.draw(|frame| draw::draw(frame, &mut self.dashboard, state, state.updated_at)).unwrap();
        terminal.backend().clone()
    }
}

#[test]
fn screens() {
    for_each_screen(|suffix, size| {
        let mut fixture = Fixture::new(failing_run(&[], 2), size, false);
        insta::assert_snapshot!(format!("running_{suffix}"), fixture.draw());
        let mut fixture = Fixture::new(failing_run(&[], 3), size, false);
        insta::assert_snapshot!(format!("form_{suffix}"), fixture.draw());
        fixture.type_keys("c");
        insta::assert_snapshot!(format!("continue_{suffix}"), fixture.draw());
    });
    let mut fixture = Fixture::paused(&[]);
    fixture.type_keys(
        "rThe transaction theory failed three times. Check how outbox.id is generated before editing again.",
    );
    insta::assert_snapshot!("replan_80x24", fixture.draw());
    fixture.type_keys("\x1c?");
    insta::assert_snapshot!("help_80x24", fixture.draw());
}

/// Calls `check` in each language and at each size, with a name for the pair.
pub fn for_each_screen(check: impl Fn(&str, (u16, u16))) {
    for language in [Language::English, Language::Chinese] {
        for (columns, rows) in [(80, 24), (160, 48)] {
            language.write(|| check(&format!("{columns}x{rows}_{}", &language.tag()[..2]), (columns, rows)));
        }
    }
}

/// The screen with its times replaced by letters, since they depend on the local zone.
fn without_times(screen: &TestBackend) -> String {
    let times = [WEEKLY_RESET, WEEKLY_RUN_OUT, FIVE_HOUR_RESET, waiting().state().wait().unwrap().until];
    let texts = times.into_iter().flat_map(|at| [moment(at, NOW), short_moment(at, NOW)]);
    texts.fold(screen.to_string(), |screen, time| screen.replace(&time, &"T".repeat(time.len())))
}

#[test]
fn screens_with_a_quota() {
    let mut fixture = Fixture::new(subscribed(&[]), (90, 20), false);
    fixture.type_keys("\x1c1");
    insta::assert_snapshot!("quota_panel_90x20", without_times(&fixture.draw()));
    let wide = Fixture::new(subscribed(&[]), (140, 30), false).draw();
    insta::assert_snapshot!("quota_140x30", without_times(&wide));
}

#[test]
fn the_bar_has_both_windows_in_80_columns_even_beside_a_warning() {
    let footer =
        |run| without_times(&Fixture::new(run, (80, 24), false).draw()).lines().last().unwrap().to_owned();
    let quiet = footer(subscribed(&[]));
    assert!(quiet.contains("5h 85% resets TTTTT  week 81%! resets TTTTTTTTT"), "{quiet}");
    let mut failing_twice = subscribed(&[]);
    for attempt in 0..2 {
        failing_twice.edit("db.py", 3, &attempt.to_string());
        failing_twice.test(&failing(&["test_a_retry_with_a_long_name"], "IntegrityError"));
    }
    let warned = footer(failing_twice);
    assert!(warned.contains("! tests/test_a.py") && warned.contains("5h 85%  week 81%!"), "{warned}");
}

#[test]
fn a_wait_opens_no_form_and_leaves_the_keys_to_the_agent_but_for_the_pause_key() {
    let mut fixture = Fixture::new(waiting(), (80, 24), false);
    let screen = without_times(&fixture.draw());
    assert!(screen.contains(" WAITING ") && screen.contains("> Fix the order test"), "{screen}");
    assert!(screen.contains(r"Waits for the reset at TTTTT; Ctrl-\ p shows the form"), "{screen}");
    let press = |fixture: &mut Fixture| {
        fixture.dashboard.handle(&Decoder::all_of("p")[0], fixture.run.state(), fixture.now)
    };
    assert!(matches!(press(&mut fixture)[..], [UiAction::Send(FromViewer::Input(_))]));
    fixture.type_keys("\x1c");
    assert!(matches!(press(&mut fixture)[..], [UiAction::Control(Control::Pause)]));
    fixture.run.feed(crate::engine::Input::PauseRequested);
    assert!(fixture.dashboard.follow(fixture.run.state(), fixture.now));
}

#[test]
fn no_color_means_none() {
    let screen = Fixture::new(failing_run(&[], 3), (140, 40), true).draw();
    assert!(screen.buffer().content().iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)));
}

/// Every size up to just above the minimum, and the sizes around the width at which the sidebar appears.
pub fn sizes() -> impl Iterator<Item = (u16, u16)> {
    (0..=42)
        .chain([80, 119, 120])
        .flat_map(|columns| (0..=12).map(move |rows| (columns, rows)))
        .chain([(250, 70)])
}

/// A screen holds only plain text. Below the minimum size it says "Too small", if those words fit.
#[track_caller]
pub fn assert_drawn(screen: &TestBackend, least: ratatui::layout::Size) {
    let area = screen.buffer().area;
    let text: String = screen.buffer().content().iter().map(ratatui::buffer::Cell::symbol).collect();
    assert_eq!(plain_text(&text), text);
    let is_too_small = area.width < least.width || area.height < least.height;
    assert!(area.width < 11 || area.height == 0 || text.contains("Too small") == is_too_small, "{screen}");
}

#[test]
fn every_view_fits_every_size_or_says_that_it_does_not() {
    for keys in ["0", "1", "2", "3", "4", "?", "", " ", "c5", "\x1cg", "rnote", "\t", "f", "b"] {
        let mut run = failing_run(&[], 3);
        run.write("a\x1b[2J\u{9b}2J\u{202e}\n.py", 1, "\x1b]0;title\x07");
        let mut fixture = Fixture::new(run, (80, 24), false);
        fixture.type_keys(keys);
        let mut points = RestorePoints::default();
        for entry in &fixture.run.journal {
            points.add(entry);
        }
        fixture.dashboard.form.as_mut().unwrap().preview = Preview::new(
            &crate::journal::RunDir::named("/none".as_ref(), "none"),
            &points,
            fixture.run.state(),
        );
        let least = if fixture.dashboard.focus == Focus::Form { too_small::FORM } else { too_small::SCREEN };
        for (columns, rows) in sizes() {
            fixture.dashboard.area = Rect::new(0, 0, columns, rows);
            assert_drawn(&fixture.draw(), least);
        }
    }
}

#[test]
fn a_long_panel_scrolls_to_either_end() {
    let mut run = Run::new(&["limits.steps=off", "limits.files=off", "signals.scope_jump=off"]);
    for number in 0..40 {
        run.edit(&format!("file-{number:02}"), 1, "x");
    }
    let mut fixture = Fixture::new(run, (80, 24), false);
    for (keys, shown, hidden) in [("\x1c3", 19, 20), ("j", 20, 0), ("G", 20, 19), ("4", 39, 19), ("g", 0, 20)]
    {
        fixture.type_keys(keys);
        let screen = fixture.draw().to_string();
        assert_eq!(
            [shown, hidden].map(|number| screen.contains(&format!("file-{number:02}"))),
            [true, false],
            "{screen}"
        );
    }
}

#[test]
fn the_usual_answer_is_a_letter_and_enter() {
    for (keys, decision) in [
        ("c\r", Decision::Continue),
        ("r\r", Decision::Replan),
        ("t\r", Decision::TakeOver),
        ("s\r", Decision::Stop),
    ] {
        let answer = Fixture::paused(&[]).type_keys(keys).unwrap();
        assert_eq!((answer.decision, answer.pause, answer.edits.len()), (decision, 1, 0));
    }
}

#[test]
fn typing_that_was_meant_for_the_agent_never_answers() {
    let mut fixture = Fixture::paused(&[]);
    assert!(fixture.type_keys("\r\x1b\r").is_none());
    assert!(fixture.type_keys("and fix the tests\r").is_none());
    fixture.now -= Duration::from_secs(3);
    fixture.dashboard.form = None;
    fixture.dashboard.follow(fixture.run.state(), fixture.now);
    assert!(fixture.type_keys("s\rc\rs\rc\rs\rc\r").is_none());
}

#[test]
fn any_field_can_be_edited_and_only_edits_are_sent() {
    let answer = Fixture::paused(&[]).type_keys("c\t only\t\t\x15None\r").unwrap();
    let expected =
        [(FieldName::Goal, "Fix the order test only".to_owned()), (FieldName::Evidence, "None".to_owned())];
    assert_eq!(answer.edits, expected.into());
}

#[test]
fn continue_allows_a_little_or_a_number_or_the_rest_of_the_task() {
    let limit_after = |press: &dyn Fn(&mut Fixture)| {
        let mut fixture = Fixture::paused(&[]);
        fixture.type_keys("c");
        press(&mut fixture);
        let answer = fixture.type_keys("\r").unwrap();
        fixture.run.answer(answer).unwrap();
        fixture.run.state().limits.get(Counter::Retries)
    };
    assert_eq!(limit_after(&|_| {}), Some(5));
    assert_eq!(limit_after(&|fixture| _ = fixture.type_keys("10")), Some(13));
    let left = &Decoder::all_of("\x1b[D")[0];
    assert_eq!(limit_after(&|it| _ = it.dashboard.handle(left, it.run.state(), it.now)), None);
    assert!(Fixture::paused(&[]).type_keys("c0\r").is_none());
}

#[test]
fn a_long_field_can_be_read_whole_and_a_long_note_stays_in_view() {
    let mut run = Run::new(&["limits.steps=1", &format!("task.goal={} THE-END", "A long goal.".repeat(50))]);
    while run.run("true") {}
    let mut fixture = Fixture::new(run, (80, 24), false);
    assert!(!fixture.draw().to_string().contains("THE-END"));
    for keys in [" ", "\x1b\t"] {
        fixture.type_keys(keys);
        assert!(fixture.draw().to_string().contains("THE-END"), "{}", fixture.draw());
    }
    fixture.type_keys(&format!("\x1brFIRST {}LAST", "word ".repeat(90)));
    let screen = fixture.draw().to_string();
    assert!(screen.contains("FIRST") && screen.contains("LAST") && screen.contains("s  Stop"), "{screen}");
}

#[test]
fn hiding_the_sidebar_gives_the_agent_its_columns() {
    let mut fixture = Fixture::new(failing_run(&[], 1), (160, 48), false);
    fixture.type_keys("\x1c");
    let actions = fixture.dashboard.handle(&Decoder::all_of("s")[0], fixture.run.state(), fixture.now);
    assert!(matches!(actions[..], [UiAction::Send(FromViewer::Resize(Size { columns: 160, rows: 46 }))]));
    assert!(!fixture.draw().to_string().contains("Timeline"));
}

#[test]
fn a_required_reason_must_be_typed() {
    let mut fixture = Fixture::paused(&["checkpoint.require_reason=true"]);
    assert!(fixture.type_keys("c\r").is_none());
    assert_eq!(fixture.type_keys("one more idea\r").unwrap().text, "one more idea");
}

#[test]
fn files_are_sorted_on_the_forms_second_page() {
    let mut fixture = Fixture::paused(&[]);
    fixture.type_keys("fob");
    insta::assert_snapshot!("sorting_80x24", fixture.draw());
    let triaged = fixture.type_keys("\rc\r").unwrap().triaged;
    let triaged: Vec<_> =
        triaged.iter().map(|triaged| (triaged.item.text(), triaged.relevance.label())).collect();
    assert_eq!(triaged, [("billing/税率.py", "opportunistic"), ("orders/db.py", "blocking")]);
}

#[test]
fn the_ledger_shows_each_diff_and_takes_corrections() {
    let mut fixture = Fixture::paused(&[]);
    fixture.type_keys("2");
    insta::assert_snapshot!("ledger_80x24", fixture.draw());
    let actions = fixture.dashboard.handle(&Decoder::all_of("N")[0], fixture.run.state(), fixture.now);
    assert!(matches!(actions[..], [UiAction::Control(Control::Correct(1, Correction::NotARetry))]));
    fixture.type_keys("1");
    insta::assert_snapshot!("budget_80x24", fixture.draw());
}
