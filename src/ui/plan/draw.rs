//! Puts a plan on the screen: its totals, a row for each task, and the chosen task in full.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph};

use super::model::Board;
use crate::config::Theme;
use crate::facts::Counter;
use crate::plan::report::{TaskRow, gauges, standing, tally};
use crate::plan::{Request, StoredPlan, TaskStanding};
use crate::report::Gauge;
use crate::ui::cramped;
use crate::ui::typeset::{fit, fit_end, hanging, spread, width_of};

const MAX_ID_WIDTH: usize = 20;
const MIN_DETAIL_HEIGHT: u16 = 7;
/// From this width, a run has room for more than its tightest gauge.
const WIDE: usize = 120;

pub fn draw(frame: &mut Frame, plan: &StoredPlan, rows: &[TaskRow], board: &mut Board, theme: &Theme) {
    if cramped::says_so(frame, cramped::SCREEN, frame.area()) {
        return;
    }
    let [header, body, footer] =
        Layout::vertical([Constraint::Length(2), Constraint::Fill(1), Constraint::Length(1)])
            .areas(frame.area());
    let width = usize::from(body.width);
    frame.render_widget(Paragraph::new(head(plan, rows, theme, width)), header);
    frame.render_widget(foot(board, rows, plan.is_live, theme, width), footer);
    if let Some(account) = &mut board.account {
        let lines = [
            vec![Line::styled(fit(&format!(" {}", account.title), width), theme.accent)],
            account.lines(theme, width),
        ]
        .concat();
        account.scroll = account.scroll.min(lines.len().saturating_sub(body.height.into()));
        return frame.render_widget(Paragraph::new(lines[account.scroll..].to_vec()).style(theme.text), body);
    }
    let room = body.height.saturating_sub(MIN_DETAIL_HEIGHT).max(body.height / 2);
    let height = u16::try_from(rows.len()).unwrap_or(u16::MAX).min(room);
    let [graph, detail] = Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(body);
    draw_graph(frame, rows, board, theme, graph);
    if let Some(row) = rows.get(board.selected) {
        let title = Line::styled(format!(" {} ", row.outline.id), theme.accent);
        let block = Block::new().borders(Borders::TOP).border_style(theme.border).title(title);
        frame.render_widget(Paragraph::new(details(plan, row, theme, width)).block(block), detail);
    }
}

fn head(plan: &StoredPlan, rows: &[TaskRow], theme: &Theme, width: usize) -> Vec<Line<'static>> {
    let standing = standing(plan, rows);
    let style = if standing.needs_a_person() {
        theme.paused
    } else if standing.is_live() {
        theme.running
    } else {
        theme.selected
    };
    let label = if standing.needs_a_person() { "needs you" } else { standing.key() };
    let mut left = vec![Span::styled(format!(" {} ", label.to_uppercase()), style)];
    let right = vec![Span::raw(fit(
        &format!("{}  {} ", tally(rows), plan.dir.id),
        width.saturating_sub(width_of(&left)),
    ))];
    left.push(Span::raw(fit(
        &format!(" {}", plan.state.goal),
        width.saturating_sub(width_of(&left) + width_of(&right) + 2),
    )));
    let is_shown = |gauge: &Gauge| {
        gauge.limit.is_some()
            || matches!(gauge.counter, Counter::Steps | Counter::Tokens | Counter::Time | Counter::Cost)
    };
    let onto = Span::styled(fit(&format!(" onto {} ", plan.state.start.branch), width / 3), theme.dim);
    let totals = gauges(plan).into_iter().filter(is_shown).map(|gauge| span(&gauge, theme));
    vec![spread(left, right, width).style(theme.bar), Line::from_iter([onto].into_iter().chain(totals))]
}

fn span(gauge: &Gauge, theme: &Theme) -> Span<'static> {
    Span::styled(
        format!(" {} {}{} ", gauge.name(), gauge.figures(), gauge.mark()),
        gauge.alarm(theme).unwrap_or(theme.text),
    )
}

fn draw_graph(frame: &mut Frame, rows: &[TaskRow], board: &mut Board, theme: &Theme, area: Rect) {
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    board.page = area.height;
    board.scroll = board.scroll.clamp((board.selected + 1).saturating_sub(height.max(1)), board.selected);
    let id_width = rows.iter().map(|row| row.outline.id.len()).max().unwrap_or(0).min(MAX_ID_WIDTH);
    let line = |(place, row): (usize, &TaskRow)| {
        let is_selected = place == board.selected;
        let mut spans = vec![
            Span::raw(format!("{}{} ", if is_selected { ">" } else { " " }, row.lanes)),
            Span::styled(
                format!("{:id_width$}", fit(&row.outline.id, id_width)),
                if is_selected { theme.selected } else { theme.text },
            ),
            Span::raw(" "),
            Span::styled(format!("{:9}", row.label), style_of(row, theme)),
        ];
        if let Some(run) = &row.run {
            let main = [Counter::Steps, Counter::Files, Counter::Retries, Counter::Time]
                .map(|counter| run.gauge(counter));
            let shown = if width >= WIDE { main.to_vec() } else { vec![run.tightest_gauge()] };
            spans.extend(shown.into_iter().flatten().map(|gauge| span(gauge, theme)));
        }
        spans.push(Span::styled(
            fit(&format!(" {}", row.doing), width.saturating_sub(width_of(&spans))),
            theme.dim,
        ));
        Line::from(spans)
    };
    let lines: Vec<Line> = rows.iter().enumerate().skip(board.scroll).take(height).map(line).collect();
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

fn details(plan: &StoredPlan, row: &TaskRow, theme: &Theme, width: usize) -> Vec<Line<'static>> {
    let runs: Vec<String> =
        row.progress.runs.iter().map(|(run, stage)| format!("{run} ({stage:?})").to_lowercase()).collect();
    let used = row
        .run
        .iter()
        .flat_map(|run| &run.gauges)
        .map(|gauge| format!("{} {}", gauge.name(), gauge.figures()));
    let worktree = Some(plan.dir.worktree(&row.outline.id)).filter(|folder| folder.exists());
    let facts = [
        ("Now", row.doing_in_full().to_owned()),
        ("Used", used.collect::<Vec<_>>().join(", ")),
        ("Task", row.outline.summary.clone()),
        ("Needs", row.outline.needs.join(", ")),
        ("Runs", runs.join(", ")),
        ("Worktree", worktree.map(|folder| folder.display().to_string()).unwrap_or_default()),
    ];
    let fact = |(label, text): &(&str, String)| {
        hanging(Span::styled(format!(" {label:9}"), theme.accent), text, theme.text, width, usize::MAX)
    };
    facts.iter().filter(|(_, text)| !text.is_empty()).flat_map(fact).collect()
}

fn foot(board: &Board, rows: &[TaskRow], is_live: bool, theme: &Theme, width: usize) -> Line<'static> {
    let (text, style) = match (&board.pending, &board.notice) {
        (Some(Request::Stop), _) => {
            ("Stop the plan and its runs? It can be resumed.  y yes  n no".to_owned(), theme.paused)
        }
        (Some(Request::Accept { task }), _) => {
            (format!("Verify and merge {task} as its worktree now is?  y yes  n no"), theme.paused)
        }
        (Some(Request::Retry { task, note }), _) => (
            fit_end(&format!("Enter sends {task} back, with this note: {note}_"), width.saturating_sub(2)),
            theme.paused,
        ),
        (None, Some(notice)) => (notice.clone(), theme.warn),
        (None, None) if board.account.is_some() => ("↑↓ scroll  esc back".to_owned(), theme.bar),
        (None, None) => {
            let answers =
                rows.get(board.selected).and_then(TaskRow::trouble).map_or("", |_| "a accept  r retry  ");
            (
                format!(
                    "↑↓ choose  enter open  {answers}tab next for you  {}",
                    if is_live { "x stop  q detach" } else { "q leave" }
                ),
                theme.bar,
            )
        }
    };
    spread(vec![Span::raw(fit(&format!(" {text}"), width))], Vec::new(), width).style(style)
}
