//! The header, with the gauges, and the footer, with the latest message, the quota and the keys.

use itertools::Itertools;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::dashboard::{Dashboard, Focus, Question};
use super::keys::{BINDINGS, CORRECTIONS, menu_key_name};
use super::panels::{Panel, Scene};
use super::quota::{self, Detail};
use super::typeset::{fit, spread, width_of};
use crate::facts::{Activity, Counter};
use crate::report::clock::short_moment;
use crate::report::{Gauge, enforcement_label};
use crate::text::plural;

/// For this many steps, a new warning has priority over a recurring failure.
const WARNING_PRIORITY_STEPS: u64 = 5;
const ALWAYS_SHOWN: [Counter; 5] =
    [Counter::Steps, Counter::Files, Counter::Retries, Counter::TestRounds, Counter::Time];

pub fn header(scene: &Scene, has_sidebar: bool, width: usize) -> Line<'static> {
    let Scene { state, theme, .. } = *scene;
    let (status, style) = match state.activity {
        _ if state.wait().is_some() => ("WAITING", theme.selected),
        _ if state.open_pause().is_some() => ("PAUSED", theme.paused),
        _ if state.asking.is_some() => ("PAUSING", theme.paused),
        _ if state.verifying.is_some() => ("TESTING", theme.running),
        Activity::Working => ("RUNNING", theme.running),
        Activity::Idle => ("IDLE", theme.selected),
        Activity::AskingPermission => ("ASKING", theme.paused),
        Activity::Suspended => ("STOPPED", theme.selected),
    };
    let mut left = vec![Span::styled(format!(" {status:7} "), style)];
    let right = if has_sidebar {
        let folder = state.root.file_name().unwrap_or_default().to_string_lossy();
        let branch = state.branch.as_ref().map(|branch| format!(" ({branch})")).unwrap_or_default();
        let right =
            fit(&format!("{}  {folder}{branch}  run {} ", state.launch.agent, state.launch.run), width / 2);
        let room = width.saturating_sub(width_of(&left) + Span::raw(&right).width() + 3);
        left.push(Span::raw(format!(" {}", fit(state.task.goal.as_deref().unwrap_or_default(), room))));
        right
    } else {
        left.extend(gauges(scene, width.saturating_sub(width_of(&left))));
        let name = fit(&format!("{} ", state.budget.name), usize::MAX);
        if width_of(&left) + Span::raw(&name).width() < width { name } else { String::new() }
    };
    spread(left, vec![Span::raw(right)], width).style(theme.bar)
}

/// The main gauges, and any other that is near its limit. Those furthest from a limit are dropped to fit.
fn gauges(scene: &Scene, room: usize) -> Vec<Span<'static>> {
    let mut gauges: Vec<Gauge> =
        scene.gauges().filter(|gauge| ALWAYS_SHOWN.contains(&gauge.counter) || gauge.is_near()).collect();
    loop {
        let span = |gauge: &Gauge| {
            let text = format!("{} {}{:1}", gauge.name_if_needed(), gauge.figures(), gauge.mark());
            let style = gauge.warning_style(scene.theme).unwrap_or_default();
            Span::styled(format!(" {}", text.trim_start()), style)
        };
        let spans: Vec<Span> = gauges.iter().map(span).collect();
        match gauges.iter().position_min_by(|a, b| a.share().total_cmp(&b.share())) {
            Some(lowest) if width_of(&spans) > room => drop(gauges.remove(lowest)),
            _ => return spans,
        }
    }
}

pub fn footer(scene: &Scene, dashboard: &Dashboard, width: usize) -> Line<'static> {
    let Scene { state, theme, .. } = *scene;
    let menu_key = menu_key_name(scene.menu_key);
    let scrolled = dashboard.screen.scrolled();
    let plain = |text: String| (text, Style::new());
    let mut message_yields_to_quota = false;
    let (message, style) = match (dashboard.question, &dashboard.notice, dashboard.focus, &dashboard.form) {
        (Some(Question::Menu), ..) => {
            let mut entries = BINDINGS.iter().filter_map(|it| Some(format!("{} {}", it.key, it.menu_label?)));
            return Line::styled(format!(" {:width$}", entries.join("  ")), theme.selected);
        }
        (Some(question), ..) => {
            let text = match question {
                Question::Release => "End this run, and leave the agent running with no budget?",
                _ => "Stop the agent and all that it started? Files are kept.",
            };
            return Line::styled(format!(" {:width$}", format!("{text}  y yes  n no")), theme.paused);
        }
        (None, Some(notice), ..) => (notice.clone(), theme.warn),
        (None, None, Focus::Form, Some(form)) => plain(form.key_hints().to_owned()),
        (None, None, Focus::Panel(Panel::Ledger), _) => {
            let keys = CORRECTIONS.map(|(key, _, label)| format!("{key} {label}"));
            plain(format!("tab next  {}", keys.join("  ")))
        }
        (None, None, Focus::Panel(_), _) => {
            plain("↑↓ scroll  1-4 panels  z zoom  d diff  esc back".to_owned())
        }
        (None, None, Focus::Scrollback, _) => {
            plain(format!("↑↓ scroll  esc back  {scrolled} of {} lines up", dashboard.screen.history()))
        }
        (None, None, _, Some(_)) => (format!("! Paused: {menu_key} p returns to the form"), theme.warn),
        _ if scrolled > 0 => plain(format!("Scrolled back {scrolled} lines; any key returns")),
        _ => match state.wait() {
            Some(wait) => {
                let until = short_moment(wait.until, scene.now);
                plain(format!("Waits for the reset at {until}; {menu_key} p shows the form"))
            }
            None => {
                message_yields_to_quota = true;
                (status_message(scene).map(|message| format!("! {message}")).unwrap_or_default(), theme.warn)
            }
        },
    };
    let room = width.saturating_sub(Span::raw(&message).width() + 3);
    let right = footer_end(scene, room, message_yields_to_quota);
    if dashboard.notice.is_some() && message.len() + width_of(&right) >= width {
        let notice = Span::styled(format!(" {}", fit(&message, width.saturating_sub(1))), style);
        return spread(vec![notice], Vec::new(), width).style(theme.bar);
    }
    let message = fit(&message, width.saturating_sub(width_of(&right) + 3));
    spread(vec![Span::styled(format!(" {message}"), style)], right, width).style(theme.bar)
}

/// The quota in as much detail as fits in `room`, how the agent is held, and the menu key.
///
/// With `must_show_quota`, the levels of the windows are shown even if they do not fit.
fn footer_end(scene: &Scene, room: usize, must_show_quota: bool) -> Vec<Span<'static>> {
    let Scene { state, theme, now, .. } = *scene;
    let windows: Vec<_> = state.quota.statuses().collect();
    let hold_style = if state.is_gated() { Style::new() } else { theme.warn };
    let end = |mut spans: Vec<Span<'static>>, names_hold: bool| {
        // A weaker hold is a warning, so only the usual hold gives up its room.
        if names_hold || !state.is_gated() {
            spans.extend([Span::styled(enforcement_label(state.enforcement), hold_style), Span::raw("  ")]);
        }
        spans.push(Span::raw(format!("{} menu ", menu_key_name(scene.menu_key))));
        spans
    };
    let levels = quota::spans(&windows, Detail::Level, now, theme);
    let last_resort = if must_show_quota && !levels.is_empty() {
        end(levels, false)
    } else if levels.is_empty() && state.wait().is_none() {
        return end(Vec::new(), true);
    } else {
        end(Vec::new(), state.wait().is_none())
    };
    let choices = Detail::MOST_FIRST.into_iter().cartesian_product([true, false]);
    let mut ends =
        choices.map(|(detail, names_hold)| end(quota::spans(&windows, detail, now, theme), names_hold));
    ends.find(|spans| width_of(spans) <= room).unwrap_or(last_resort)
}

/// The most important thing to say about the run now.
fn status_message(scene: &Scene) -> Option<String> {
    let state = scene.state;
    if state.asking.is_some() {
        return Some("A pause is due. Asking the agent for a self-report…".to_owned());
    }
    if let Some(command) = &state.verifying {
        return Some(format!("Checking the work with `{command}`…"));
    }
    let warning =
        state.warnings.last().filter(|warning| warning.task == state.tasks_started || warning.task == 0);
    if let Some(warning) = warning
        && state.total(Counter::Steps) < warning.step + WARNING_PRIORITY_STEPS
    {
        return Some(warning.message.clone());
    }
    if let Some((step, notice)) = &state.task.notice
        && state.total(Counter::Steps) < step + WARNING_PRIORITY_STEPS
    {
        return Some(notice.clone());
    }
    let recurring = state.ledger.current().filter(|hypothesis| hypothesis.retries > 0);
    let recurring = recurring.map(|hypothesis| {
        format!("{} came back {}", hypothesis.subject(), plural(hypothesis.retries, "time"))
    });
    recurring.or_else(|| Some(warning?.message.clone()))
}
