//! The header, with the gauges, and the footer, with the latest message, the quota and the keys.

use itertools::Itertools;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::dashboard::{Dashboard, Focus, Question};
use super::keys::{bindings, corrections, menu_key_name};
use super::panels::{Panel, Scene};
use super::quota::{self, Detail};
use super::typeset::{fit, key_hints, spread, width_of};
use super::typing_guard::TypingGuard;
use crate::engine::COMPLAINTS_BEFORE_OFFER;
use crate::facts::{Activity, Counter, Enforcement, WarningKind};
use crate::report::Gauge;
use crate::report::clock::short_moment;
use crate::state::Warning;
use crate::text::pad;

/// For this many steps, a new warning has priority over a recurring failure.
const WARNING_PRIORITY_STEPS: u64 = 5;
const ALWAYS_SHOWN: [Counter; 4] = [Counter::Steps, Counter::Files, Counter::Retries, Counter::Time];

pub fn header(scene: &Scene, has_sidebar: bool, width: usize) -> Line<'static> {
    let Scene { state, theme, .. } = *scene;
    let (status, style) = match state.activity {
        _ if state.wait().is_some() => (tr!("WAITING"), theme.selected),
        _ if state.open_pause().is_some() => (tr!("PAUSED"), theme.paused),
        _ if state.asking.is_some() => (tr!("PAUSING"), theme.paused),
        _ if state.verifying.is_some() => (tr!("TESTING"), theme.running),
        Activity::Working => (tr!("RUNNING"), theme.running),
        Activity::Idle => (tr!("IDLE"), theme.selected),
        Activity::AskingPermission => (tr!("ASKING"), theme.paused),
        Activity::Suspended => (tr!("STOPPED"), theme.selected),
    };
    let mut left = vec![Span::styled(format!(" {} ", pad(status, 7)), style)];
    let right = if has_sidebar {
        let folder = state.folder_name();
        let branch = state.branch.as_ref().map(|branch| format!(" ({branch})")).unwrap_or_default();
        let right = fit(
            &format!(
                "{}  {folder}{branch}  {} ",
                state.launch.agent,
                tr!("run %{run}", run = state.launch.run)
            ),
            width / 2,
        );
        let room = width.saturating_sub(width_of(&left) + Span::raw(&right).width() + 3);
        left.push(Span::raw(format!(" {}", fit(&task_title(scene), room))));
        right
    } else {
        left.extend(gauges(scene, width.saturating_sub(width_of(&left))));
        let name = fit(&format!("{} ", state.budget.name), usize::MAX);
        if width_of(&left) + Span::raw(&name).width() < width { name } else { String::new() }
    };
    spread(left, vec![Span::raw(right)], width).style(theme.bar)
}

/// The goal, after the task's number if there have been several.
fn task_title(scene: &Scene) -> String {
    let (number, goal) = (scene.state.task.number, scene.state.task.goal.as_deref().unwrap_or_default());
    if number > 1 { tr!("Task %{number}: %{goal}", number, goal) } else { goal.to_owned() }
}

/// The main gauges, and any other that is near its limit. Those furthest from a limit are dropped to fit.
fn gauges(scene: &Scene, room: usize) -> Vec<Span<'static>> {
    let mut gauges: Vec<Gauge> =
        scene.gauges().filter(|gauge| ALWAYS_SHOWN.contains(&gauge.counter) || gauge.is_near()).collect();
    loop {
        let span = |gauge: &Gauge| {
            let text = format!("{} {}{}", gauge.name_if_needed(), gauge.figures(), gauge.mark());
            let style = gauge.warning_style(scene.theme).unwrap_or_default();
            Span::styled(format!(" {} ", text.trim_start()), style)
        };
        let spans: Vec<Span> =
            Itertools::intersperse(gauges.iter().map(span), Span::styled("│", scene.theme.dim)).collect();
        match gauges.iter().position_min_by(|a, b| a.share().total_cmp(&b.share())) {
            Some(lowest) if width_of(&spans) > room => drop(gauges.remove(lowest)),
            _ => return spans,
        }
    }
}

pub fn footer(scene: &Scene, dashboard: &Dashboard, has_sidebar: bool, width: usize) -> Line<'static> {
    let Scene { state, theme, .. } = *scene;
    let menu_key = menu_key_name(scene.menu_key);
    let scrolled = dashboard.screen.scrolled();
    let (scroll, back) = (("↑↓", tr!("scroll")), ("Esc", tr!("back")));
    let keys = |hints: &[(&str, &str)]| {
        let left = key_hints(hints, theme, width.saturating_sub(width_of(&hold_warning(scene)) + 1));
        let mut right = footer_end(scene, width.saturating_sub(width_of(&left)), false);
        if width_of(&left) + width_of(&right) > width {
            right = hold_warning(scene);
        }
        spread(left, right, width).style(theme.bar)
    };
    let mut yields_to_quota = false;
    let (message, style) = match (dashboard.question, &dashboard.notice, dashboard.focus, &dashboard.form) {
        (Some(Question::Menu), ..) => {
            let mut entries =
                bindings().into_iter().filter_map(|it| Some(format!("{} {}", it.key, it.menu_label?)));
            return Line::styled(pad(format!(" {}", entries.join("  ")), width), theme.selected);
        }
        (Some(question), ..) => {
            let text = match question {
                Question::Release => tr!("End this run, and leave the agent running with no budget?"),
                _ if scene.state.outlives_stop() => tr!("Stop this turn? Files are kept."),
                _ => tr!("Stop the agent and all that it started? Files are kept."),
            };
            return Line::styled(pad(format!(" {text}  {}", tr!("y yes  n no")), width), theme.paused);
        }
        (None, Some(notice), ..) => {
            return Line::styled(pad(fit(&format!(" {notice}"), width), width), theme.bar.patch(theme.warn));
        }
        (None, None, Focus::Form, Some(form)) if form.typing_guard.ends_at().is_some() => {
            (TypingGuard::hint().to_owned(), Style::new())
        }
        (None, None, Focus::Form, Some(form)) => return keys(&form.key_hints()),
        (None, None, Focus::Review, _) => {
            return keys(&dashboard.review.iter().flat_map(super::review::Review::key_hints).collect_vec());
        }
        (None, None, Focus::Panel(Panel::Ledger), _) => {
            return keys(
                &[&[("Tab", tr!("next"))], &corrections().map(|(key, _, label)| (key, label))[..], &[back]]
                    .concat(),
            );
        }
        (None, None, Focus::Panel(_), _) => {
            return keys(&[scroll, back, ("1-4", tr!("panels")), ("z", tr!("zoom")), ("d", tr!("review"))]);
        }
        (None, None, Focus::Scrollback, _) => {
            return keys(&[
                scroll,
                back,
                (
                    "",
                    &tr!(
                        "%{scrolled} of %{history} lines up",
                        scrolled,
                        history = dashboard.screen.history()
                    ),
                ),
            ]);
        }
        (None, None, _, Some(_)) => {
            (tr!("Paused. Press %{menu_key} and then p to return to the form.", menu_key), theme.warn)
        }
        _ if scrolled > 0 => {
            (tr!("Scrolled back %{scrolled} lines. Any key returns.", scrolled), Style::new())
        }
        _ => match (state.wait(), status_message(scene)) {
            (Some(wait), _) => {
                let until = short_moment(wait.until, scene.now);
                (
                    tr!("Waits for the reset at %{until}; %{menu_key} p shows the form", until, menu_key),
                    Style::new(),
                )
            }
            (None, status) => {
                yields_to_quota = true;
                let task =
                    if has_sidebar || state.task.number < 2 { String::new() } else { task_title(scene) };
                status.map_or((task, theme.dim), |message| (format!("! {message}"), theme.warn))
            }
        },
    };
    let room = width.saturating_sub(Span::raw(&message).width() + 3);
    let right = footer_end(scene, room, yields_to_quota);
    let message = fit(&message, width.saturating_sub(width_of(&right) + 2));
    spread(vec![Span::styled(format!(" {message}"), style)], right, width).style(theme.bar)
}

/// Nothing, unless the agent can get past a limit.
fn hold_warning(scene: &Scene) -> Vec<Span<'static>> {
    let text = match scene.state.enforcement {
        Enforcement::Gate => return Vec::new(),
        Enforcement::Requests | Enforcement::Interrupt | Enforcement::Freeze => tr!("may pause late"),
        Enforcement::Watch => tr!("cannot be paused"),
    };
    vec![Span::styled(text, scene.theme.warn), Span::raw("  ")]
}

/// The quota in as much detail as fits in `room`, a weak hold, and the menu key.
///
/// With `must_show_quota`, the levels of the windows are shown even if they do not fit.
fn footer_end(scene: &Scene, room: usize, must_show_quota: bool) -> Vec<Span<'static>> {
    let windows: Vec<_> = scene.state.quota.statuses().collect();
    let menu = Span::raw(format!("{} {} ", menu_key_name(scene.menu_key), tr!("menu")));
    let end = |detail: Option<Detail>| {
        let quota = detail.map(|detail| quota::spans(&windows, detail, scene.now, scene.theme));
        [quota.unwrap_or_default(), hold_warning(scene), vec![menu.clone()]].concat()
    };
    let fitting =
        Detail::MOST_FIRST.into_iter().map(|detail| end(Some(detail))).find(|it| width_of(it) <= room);
    fitting.unwrap_or_else(|| end(must_show_quota.then_some(Detail::Level)))
}

/// The most important thing to say about the run now.
fn status_message(scene: &Scene) -> Option<String> {
    let state = scene.state;
    if state.asking.is_some() {
        return Some(tr!("Pausing. The agent first says where it stands…").to_owned());
    }
    if let Some(command) = &state.verifying {
        return Some(tr!("Checking the work with `%{command}`…", command));
    }
    if let count @ COMPLAINTS_BEFORE_OFFER.. = state.task.complaints_in_a_row {
        let menu_key = menu_key_name(scene.menu_key);
        return Some(tr!("Wrong %{count} times. To replan or roll back: %{menu_key} p", count, menu_key));
    }
    let is_current =
        |it: &&Warning| (it.task == state.task.number || it.task == 0) && it.kind != WarningKind::Complaints;
    let warning = state.warnings.iter().rfind(is_current);
    if let Some(warning) = warning
        && state.total(Counter::Steps) < warning.step + WARNING_PRIORITY_STEPS
    {
        return Some(warning.message.to_string());
    }
    if let Some((step, notice)) = &state.task.notice
        && state.total(Counter::Steps) < step + WARNING_PRIORITY_STEPS
    {
        return Some(notice.to_string());
    }
    let recurring = state.ledger.current().filter(|hypothesis| hypothesis.retries > 0);
    let recurring = recurring.map(|hypothesis| {
        tr!(
            "%{subject} came back %{times}",
            subject = hypothesis.subject(),
            times = plural!(hypothesis.retries, "time")
        )
    });
    recurring.or_else(|| Some(warning?.message.to_string()))
}
