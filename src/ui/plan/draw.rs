//! Puts a plan on the screen: its totals, a row for each task, and the chosen task in full.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph};

use super::model::PlanView;
use crate::config::Theme;
use crate::facts::Counter;
use crate::plan::report::{TaskRow, gauges, id_width, standing, tally};
use crate::plan::{PlanRequest, StoredPlan, TaskStanding};
use crate::report::{Gauge, RunStanding, clock, window_in_words};
use crate::text::pad;
use crate::ui::too_small;
use crate::ui::typeset::{fit, fit_end, hanging, key_hints, spread, width_of};

const MAX_ID_WIDTH: usize = 20;
const MIN_ACTIVITY_HEIGHT: u16 = 4;
const MIN_DETAIL_HEIGHT: u16 = 7;
/// From this width, a row shows the main gauges, and not only the gauge nearest its limit.
const WIDE: usize = 120;

pub fn draw(frame: &mut Frame, plan: &StoredPlan, rows: &[TaskRow], view: &mut PlanView, theme: &Theme) {
    if too_small::draw_if_needed(frame, too_small::SCREEN, frame.area()) {
        return;
    }
    let [header, body, footer] = Layout::vertical([Length(2), Fill(1), Length(1)]).areas(frame.area());
    let width = usize::from(body.width);
    frame.render_widget(Paragraph::new(header_lines(plan, rows, theme, width)), header);
    frame.render_widget(footer_line(view, rows, plan.is_live, theme, width), footer);
    if let Some(details) = &mut view.details {
        let mut lines = details.lines(theme, width);
        lines.insert(0, Line::styled(fit(&format!(" {}", details.title), width), theme.accent));
        return frame.render_widget(details.scrolled(lines, body.height).style(theme.text), body);
    }
    let least_detail =
        if view.activity.is_some() { (body.height / 2).max(MIN_DETAIL_HEIGHT) } else { MIN_DETAIL_HEIGHT };
    let room = body.height.saturating_sub(least_detail).max(body.height / 2);
    let height = u16::try_from(rows.len()).unwrap_or(u16::MAX).min(room);
    let [graph, detail] = Layout::vertical([Length(height), Fill(1)]).areas(body);
    draw_graph(frame, rows, view, theme, graph);
    if let Some(row) = rows.get(view.selected) {
        let title = Line::styled(format!(" {} ", row.outline.id), theme.accent);
        let block = Block::new().borders(Borders::TOP).border_style(theme.border).title(title);
        let lines = selection_details(plan, row, theme, width);
        // What a task asks of the person comes before its output.
        let most = if view.activity.is_none() || row.problem().is_some() {
            detail.height
        } else {
            (detail.height / 2).max(3)
        };
        let [facts, rest] =
            Layout::vertical([Length((lines.len() + 1).min(most.into()) as u16), Fill(1)]).areas(detail);
        frame.render_widget(Paragraph::new(lines).block(block), facts);
        if let Some(activity) = view.activity.as_mut().filter(|_| rest.height >= MIN_ACTIVITY_HEIGHT) {
            activity.draw(frame, rest, theme);
        }
    }
}

fn header_lines(plan: &StoredPlan, rows: &[TaskRow], theme: &Theme, width: usize) -> Vec<Line<'static>> {
    let standing = standing(plan, rows);
    let (label, style) = match standing {
        _ if standing.needs_a_person() => (tr!("needs you").to_owned(), theme.paused),
        RunStanding::Waiting => (standing.label(), theme.selected),
        _ if standing.is_live() => (standing.label(), theme.running),
        _ => (standing.label(), theme.selected),
    };
    let mut left = vec![Span::styled(format!(" {} ", label.to_uppercase()), style)];
    let room = width.saturating_sub(width_of(&left));
    let right = vec![Span::raw(fit(&format!("{}  {} ", tally(plan), plan.dir.id), room))];
    left.push(Span::raw(fit(&format!(" {}", plan.state.goal), room.saturating_sub(width_of(&right) + 2))));
    let is_shown = |gauge: &Gauge| {
        gauge.limit.is_some()
            || matches!(gauge.counter, Counter::Steps | Counter::Tokens | Counter::Time | Counter::Cost)
    };
    let onto = Span::styled(
        fit(&format!(" {} ", tr!("onto %{branch}", branch = plan.state.start.branch)), width / 3),
        theme.dim,
    );
    let totals = gauges(plan).into_iter().filter(is_shown).map(|gauge| span(&gauge, theme));
    vec![spread(left, right, width).style(theme.bar), Line::from_iter([onto].into_iter().chain(totals))]
}

fn span(gauge: &Gauge, theme: &Theme) -> Span<'static> {
    Span::styled(format!(" {} ", gauge.text()), gauge.warning_style(theme).unwrap_or(theme.text))
}

fn draw_graph(frame: &mut Frame, rows: &[TaskRow], view: &mut PlanView, theme: &Theme, area: Rect) {
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    view.page = area.height;
    view.scroll = view.scroll.clamp((view.selected + 1).saturating_sub(height.max(1)), view.selected);
    let id_width = id_width(rows).min(MAX_ID_WIDTH);
    let line = |(place, row): (usize, &TaskRow)| {
        let (marker, style) = if place == view.selected { (">", theme.selected) } else { (" ", theme.text) };
        let mut spans = vec![
            Span::raw(format!("{marker}{} ", row.lanes)),
            Span::styled(format!("{:id_width$}", fit(&row.outline.id, id_width)), style),
            Span::raw(" "),
            Span::styled(pad(row.label, 9), style_of(row, theme)),
        ];
        // The time at which a waiting task goes on matters more than its gauges.
        if let Some(run) = &row.run
            && !row.waits_for_reset()
        {
            let main = [Counter::Steps, Counter::Files, Counter::Retries, Counter::Time]
                .map(|counter| run.gauge(counter));
            let shown = if width >= WIDE { main.to_vec() } else { vec![run.gauge_nearest_limit()] };
            spans.extend(shown.into_iter().flatten().map(|gauge| span(gauge, theme)));
        }
        let room = width.saturating_sub(width_of(&spans));
        spans.push(Span::styled(fit(&format!(" {}", row.doing), room), theme.dim));
        Line::from(spans)
    };
    let lines: Vec<Line> = rows.iter().enumerate().skip(view.scroll).take(height).map(line).collect();
    frame.render_widget(Paragraph::new(lines).style(theme.text), area);
}

fn style_of(row: &TaskRow, theme: &Theme) -> Style {
    match row.standing {
        _ if row.needs_a_person() => theme.paused,
        TaskStanding::Active(_) => theme.accent,
        TaskStanding::Merged => theme.good,
        TaskStanding::Failed => theme.bad,
        TaskStanding::Blocked(_) | TaskStanding::Skipped => theme.warn,
        TaskStanding::Waiting | TaskStanding::Ready | TaskStanding::Asking => theme.dim,
    }
}

fn selection_details(plan: &StoredPlan, row: &TaskRow, theme: &Theme, width: usize) -> Vec<Line<'static>> {
    let mut runs = row.progress.runs.iter().map(|(run, stage)| {
        format!(
            "{run} ({})",
            [stage.role()].into_iter().chain(row.progress.workers.get(run).map(String::as_str)).join(", ")
        )
    });
    let gauges = row.run.iter().flat_map(|run| &run.gauges).filter(|gauge| gauge.is_worth_showing());
    let windows = row.run.iter().flat_map(|run| &run.quota);
    let worktree = Some(plan.dir.worktree(&row.outline.id)).filter(|folder| folder.exists());
    let facts = [
        (tr!("Now"), row.doing_in_full().to_owned()),
        (
            tr!("Used"),
            gauges
                .map(|gauge| format!("{} {}{}", gauge.counter.short_label(), gauge.figures(), gauge.remark()))
                .join(", "),
        ),
        (tr!("Quota"), windows.map(|status| window_in_words(*status, clock::now())).join("; ")),
        (tr!("Task"), row.outline.summary.clone()),
        (tr!("Needs"), row.outline.needs.join(", ")),
        (tr!("Runs"), runs.join(", ")),
        (tr!("Worktree"), worktree.map(|folder| folder.display().to_string()).unwrap_or_default()),
    ];
    let fact = |(label, text): &(&str, String)| {
        hanging(
            Span::styled(format!(" {}", pad(label, 9)), theme.accent),
            text,
            theme.text,
            width,
            usize::MAX,
        )
    };
    facts.iter().filter(|(_, text)| !text.is_empty()).flat_map(fact).collect()
}

fn footer_line(
    view: &PlanView,
    rows: &[TaskRow],
    is_live: bool,
    theme: &Theme,
    width: usize,
) -> Line<'static> {
    let (text, style) = match (&view.pending, &view.notice) {
        (Some(PlanRequest::Stop), _) => {
            (tr!("Stop the plan and its runs? It can be resumed.  y yes  n no").to_owned(), theme.paused)
        }
        (Some(PlanRequest::Accept { task }), _) => {
            (tr!("Verify and merge %{task} as its worktree now is?  y yes  n no", task), theme.paused)
        }
        (Some(PlanRequest::Retry { task, note }), _) => (
            fit_end(
                &tr!("Enter sends %{task} back, with this note: %{note}_", task, note),
                width.saturating_sub(2),
            ),
            theme.paused,
        ),
        (None, Some(notice)) => (notice.clone(), theme.warn),
        (None, None) => {
            return Line::from(key_hints(&keys(view, rows, is_live), theme, width)).style(theme.bar);
        }
    };
    spread(vec![Span::raw(fit(&format!(" {text}"), width))], Vec::new(), width).style(style)
}

fn keys(view: &PlanView, rows: &[TaskRow], is_live: bool) -> Vec<(&'static str, &'static str)> {
    if view.details.is_some() {
        return vec![("↑↓", tr!("scroll")), ("Esc", tr!("back"))];
    }
    let mut keys = vec![("Enter", tr!("view"))];
    if rows.get(view.selected).and_then(TaskRow::problem).is_some() {
        keys.extend([("a", tr!("accept")), ("r", tr!("retry"))]);
    }
    keys.push(("d", tr!("review")));
    keys.extend(is_live.then_some(("x", tr!("stop"))));
    keys.extend([("q", tr!("leave")), ("Tab", tr!("next for you")), ("↑↓", tr!("move"))]);
    keys
}
