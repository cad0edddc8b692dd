//! Puts the list on the screen: totals, the quota, warnings, the rows, the selected run and the keys.

use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph};

use super::columns::Table;
use super::model::List;
use crate::config::Theme;
use crate::facts::Counter;
use crate::report::{Row, RunStanding, SharedTree, estimate_mark, latest_quota, no_runs};
use crate::text::pad;
use crate::ui::quota::{self, Detail};
use crate::ui::too_small;
use crate::ui::typeset::{fit, fit_end, hanging, key_hints, spread, width_of};
use crate::ui::typing_guard::TypingGuard;

const NO_BREAK_SPACE: &str = "\u{a0}";
const DETAILS_HEIGHT: u16 = 7;
/// Below this, the rows need all the room.
const MIN_HEIGHT_FOR_DETAILS: u16 = 14;

pub fn draw(frame: &mut Frame, list: &mut List, theme: &Theme, now: u64) {
    if too_small::draw_if_needed(frame, too_small::SCREEN, frame.area()) {
        return;
    }
    let notice_height = u16::from(list.notice.is_some());
    let heights = [Length(1), Fill(1), Length(notice_height), Length(1)];
    let [top, body, message, bottom] = Layout::vertical(heights).areas(frame.area());
    let width = usize::from(body.width);
    if let Some(details) = &mut list.details {
        list.page = body.height;
        frame.render_widget(Line::styled(fit(&format!(" {}", details.title), width), theme.bar), top);
        frame.render_widget(details.scrolled(details.lines(theme, width), body.height), body);
    } else {
        frame.render_widget(totals(list, theme, width), top);
        draw_runs(frame, list, theme, body, now);
    }
    if let Some(notice) = &list.notice {
        frame.render_widget(Line::styled(fit(&format!(" {notice}"), width), theme.warn), message);
    }
    frame.render_widget(key_bar(list, theme, width), bottom);
    if let Some(editor) = &mut list.filter_editor {
        editor.draw_in_line(frame, Span::styled(format!(" {}", tr!("Filter:")), theme.accent), bottom);
    }
}

fn draw_runs(frame: &mut Frame, list: &mut List, theme: &Theme, area: Rect, now: u64) {
    let width = usize::from(area.width);
    let shared = SharedTree::among(&list.all_rows);
    let mut lines = quota_lines(&list.all_rows, theme, width, now);
    lines.truncate(usize::from(area.height / 6));
    lines.extend(warnings(&shared, list.unreadable, theme, width, usize::from(area.height / 4).max(1)));
    if list.rows.is_empty() {
        lines.push(Line::default());
        let text = if list.all_rows.is_empty() {
            no_runs()
        } else {
            tr!("No run matches the filter. Esc clears it.")
        };
        lines.extend(hanging(Span::raw(" "), text, theme.text, width, usize::MAX));
        return frame.render_widget(Paragraph::new(lines), area);
    }
    // The details take the room that the rows leave, so that the tasks of a long chat fit.
    let spare = area.height.saturating_sub((lines.len() + list.rows.len() + 2).min(u16::MAX.into()) as u16);
    let details_height =
        if area.height >= MIN_HEIGHT_FOR_DETAILS { spare.clamp(DETAILS_HEIGHT, area.height / 2) } else { 0 };
    let [upper, lower] = Layout::vertical([Fill(1), Length(details_height)]).areas(area);
    let table = Table::new(theme, width);
    lines.push(table.titles());
    // However small the screen is, leave room for the selected row, which Enter would open.
    lines.truncate(usize::from(upper.height).saturating_sub(1));
    let page = usize::from(upper.height) - lines.len();
    let position = list.position();
    let scroll = list.scroll.min(list.rows.len().saturating_sub(page));
    list.scroll =
        position.map_or(scroll, |position| scroll.max((position + 1).saturating_sub(page)).min(position));
    list.page = page as u16;
    lines.extend(list.rows.iter().enumerate().skip(list.scroll).take(page).map(|(index, row)| {
        let shares_tree = shared.iter().any(|tree| tree.runs.contains(&row.id.as_str()));
        table.row(row, Some(index) == position, shares_tree)
    }));
    frame.render_widget(Paragraph::new(lines).style(theme.text), upper);
    if let Some(row) = list.selected() {
        frame.render_widget(
            selection_details(row, theme, width, lower.height.saturating_sub(1).into()),
            lower,
        );
    }
}

fn totals(list: &List, theme: &Theme, width: usize) -> Line<'static> {
    let live: Vec<&Row> = list.all_rows.iter().filter(|row| row.standing.is_live()).collect();
    let mut left = match live.iter().filter(|row| row.standing.needs_a_person()).count() {
        0 => Vec::new(),
        1 => vec![Span::styled(format!(" {} ", tr!("1 NEEDS YOU")), theme.paused)],
        waiting => vec![Span::styled(format!(" {} ", tr!("%{waiting} NEED YOU", waiting)), theme.paused)],
    };
    left.push(Span::raw(format!(
        " {}",
        tr!("%{runs}, %{live} live", runs = plural!(list.all_rows.len(), "run"), live = live.len())
    )));
    if !list.filter.is_empty() {
        left.push(Span::styled(format!("  /{}", fit(&list.filter, width / 3)), theme.accent));
    }
    if list.unread > 0 {
        left.push(Span::raw(tr!(", reading %{unread} more…", unread = list.unread)));
    }
    let spent = |counter: Counter, amount: fn(&Row) -> Option<u64>| {
        let sum = live.iter().filter_map(|row| amount(row)).reduce(u64::saturating_add)?;
        // The `+` shows that some runs are missing from the sum.
        let more = if live.iter().all(|row| amount(row).is_some()) { "" } else { "+" };
        Some(format!("{}{more}", counter.format(sum)))
    };
    let mark = estimate_mark(live.iter().any(|row| row.is_cost_estimated));
    let cost = spent(Counter::Cost, |row| row.cost).map(|cost| format!(", {mark}{cost}")).unwrap_or_default();
    let right = spent(Counter::Tokens, |row| row.tokens)
        .map(|tokens| tr!("live: %{tokens} tokens%{cost}", tokens, cost) + " ");
    let right = right.filter(|right| width_of(&left) + Span::raw(right).width() < width);
    spread(left, right.into_iter().map(Span::raw).collect(), width).style(theme.bar)
}

/// A line for each agent of which a window is known.
fn quota_lines(rows: &[Row], theme: &Theme, width: usize, now: u64) -> Vec<Line<'static>> {
    let line = |(agent, windows): (String, Vec<_>)| {
        let name = Span::styled(fit(&format!("  {agent}  "), width), theme.dim);
        let fits = |spans: &Vec<Span>| name.width() + width_of(spans) <= width;
        let spans = Detail::MOST_FIRST
            .into_iter()
            .map(|detail| quota::spans(&windows, detail, now, theme))
            .find(fits)?;
        (!spans.is_empty()).then(|| Line::from_iter([name].into_iter().chain(spans)))
    };
    latest_quota(rows).into_iter().filter_map(line).collect()
}

fn warnings(
    shared: &[SharedTree],
    unreadable: usize,
    theme: &Theme,
    width: usize,
    max_lines: usize,
) -> Vec<Line<'static>> {
    let mut texts: Vec<String> = shared.iter().map(SharedTree::warning).collect();
    if unreadable > 0 {
        let runs = plural!(unreadable, "run");
        texts.push(tr!("%{runs} cannot be read; `supervise list` says why.", runs));
    }
    let lines_each = max_lines / texts.len().max(1);
    let wrap = |text: &String| hanging(Span::styled("! ", theme.warn), text, theme.warn, width, lines_each);
    texts.iter().flat_map(wrap).take(max_lines).collect()
}

fn selection_details(row: &Row, theme: &Theme, width: usize, height: usize) -> Paragraph<'static> {
    let name = fit(&format!(" {}  {}  ", row.id, row.agent), width);
    let root = fit_end(&row.root.to_string_lossy(), width.saturating_sub(name.len() + 2));
    let title = Line::styled(format!("{name}{root} "), theme.accent);
    let gauges = if row.totals.is_empty() { &row.gauges } else { &row.totals };
    let gauges = gauges.iter().filter(|gauge| gauge.is_worth_showing());
    let gauges = gauges.map(|gauge| (gauge.text() + &gauge.remark()).replace(' ', NO_BREAK_SPACE)).join(", ");
    let fact = |label: &str, text: &str, style, max_lines| {
        hanging(Span::styled(format!("  {}", pad(label, 8)), theme.dim), text, style, width, max_lines)
    };
    let last = [
        fact(
            if row.standing.is_live() { tr!("Now") } else { tr!("End") },
            &row.doing.to_string(),
            theme.text,
            2,
        ),
        fact(tr!("Used"), &gauges, theme.text, 3),
    ]
    .concat();
    let room = height.saturating_sub(last.len()).max(1);
    let mut lines =
        if row.tasks.is_empty() { fact(tr!("Goal"), &row.goal, theme.text, room) } else { Vec::new() };
    for task in &row.tasks[row.tasks.len().saturating_sub(room)..] {
        lines.extend(fact(&tr!("Task %{number}", number = task.number), &task.goal, theme.text, 1));
        if 2 * row.tasks.len() <= room {
            lines.extend(fact("", &task.result.to_string(), theme.dim, 1));
        }
    }
    Paragraph::new([lines, last].concat())
        .block(Block::new().borders(Borders::TOP).border_style(theme.border).title(title))
}

fn key_bar(list: &List, theme: &Theme, width: usize) -> Line<'static> {
    if list.typing_guard.ends_at().is_some() {
        return Line::styled(fit(&format!(" {}", TypingGuard::hint()), width), theme.bar);
    }
    if let Some(id) = &list.stopping {
        let question = tr!("Stop %{id} and all that it started? Files are kept.", id);
        return Line::styled(fit(&format!(" {question}  {}", tr!("y yes  n no")), width), theme.paused);
    }
    let is_another_waiting = |row: &Row| row.standing.needs_a_person() && Some(row) != list.selected();
    let mut keys = Vec::new();
    if let Some(row) = list.selected() {
        keys.push(match row.standing {
            _ if list.details.is_some() => ("Esc", tr!("back")),
            RunStanding::Paused | RunStanding::Asking => ("Enter", tr!("answer")),
            RunStanding::Running | RunStanding::Idle | RunStanding::Waiting => ("Enter", tr!("view")),
            RunStanding::Lost | RunStanding::Ended(_) => ("Enter", tr!("read")),
        });
        keys.extend([
            ("d", tr!("review")),
            if row.standing.is_live() { ("x", tr!("stop")) } else { ("r", tr!("resume")) },
        ]);
    }
    if list.details.is_some() {
        keys.push(("↑↓", tr!("scroll")));
    } else {
        keys.extend([("/", tr!("filter")), ("q", tr!("quit"))]);
        keys.extend(list.rows.iter().any(is_another_waiting).then_some(("Tab", tr!("next for you"))));
    }
    let left = key_hints(&keys, theme, width);
    let place = list.position().map(|position| format!("{}/{} ", position + 1, list.rows.len()));
    let place = place.filter(|place| width_of(&left) + place.len() < width);
    spread(left, place.into_iter().map(Span::raw).collect(), width).style(theme.bar)
}
