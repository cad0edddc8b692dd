//! The list's table: which columns a width has room for, and what goes in each.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::config::Theme;
use crate::facts::{Counter, Outcome};
use crate::report::{Gauge, Row, RunStanding};
use crate::ui::typeset::{fit, width_of};

const BAR_WIDTH: usize = 4;
const MARKER_WIDTH: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Run,
    State,
    Agent,
    Folder,
    NearestLimit,
    Count(Counter),
    Spend,
    Started,
    Goal,
    Doing,
}

/// Each column with its title, its width, and the narrowest screen that shows it. Width 0 shares what is left.
fn columns() -> [(Column, &'static str, usize, usize); 12] {
    [
        (Column::Run, tr!("RUN"), 5, 0),
        (Column::State, tr!("STATE"), 10, 0),
        (Column::Agent, tr!("AGENT"), 7, 96),
        (Column::Folder, tr!("FOLDER"), 11, 44),
        (Column::NearestLimit, tr!("NEAREST LIMIT"), 20, 66),
        (Column::Count(Counter::Steps), tr!("STEPS"), 9, 116),
        (Column::Count(Counter::Files), tr!("FILES"), 7, 116),
        (Column::Count(Counter::Time), tr!("TIME"), 14, 180),
        (Column::Spend, tr!("SPEND"), 8, 76),
        (Column::Started, tr!("STARTED"), 13, 132),
        (Column::Goal, tr!("GOAL"), 0, 156),
        (Column::Doing, tr!("DOING"), 0, 0),
    ]
}

pub struct Table<'a> {
    theme: &'a Theme,
    columns: Vec<(Column, &'static str, usize)>,
}

impl<'a> Table<'a> {
    pub fn new(theme: &'a Theme, width: usize) -> Self {
        let shown = || columns().into_iter().filter(|(.., narrowest)| width >= *narrowest);
        let taken = MARKER_WIDTH + shown().map(|(_, _, own, _)| own + 1).sum::<usize>();
        let share = width.saturating_sub(taken) / shown().filter(|(_, _, own, _)| *own == 0).count();
        let sized = |(column, title, own, _)| (column, title, if own == 0 { share } else { own });
        Self { theme, columns: shown().map(sized).collect() }
    }

    pub fn titles(&self) -> Line<'static> {
        self.line(" ", |_, title, width| vec![Span::raw(fit(title, width))]).style(self.theme.dim)
    }

    pub fn row(&self, row: &Row, is_selected: bool, shares_tree: bool) -> Line<'static> {
        let marker = if is_selected { ">" } else { " " };
        let line = self.line(marker, |column, _, width| self.cell(column, row, shares_tree, width));
        // In a reversed selection, each text colour would become a different background.
        if is_selected { Line::styled(line.to_string(), self.theme.selected) } else { line }
    }

    fn line(&self, marker: &str, cell: impl Fn(Column, &str, usize) -> Vec<Span<'static>>) -> Line<'static> {
        let mut spans = vec![Span::raw(format!("{marker:MARKER_WIDTH$}"))];
        for &(column, title, width) in &self.columns {
            let cell = cell(column, title, width);
            let padding = Span::raw(" ".repeat(width.saturating_sub(width_of(&cell)) + 1));
            spans.extend(cell.into_iter().chain([padding]));
        }
        Line::from(spans)
    }

    fn cell(&self, column: Column, row: &Row, shares_tree: bool, width: usize) -> Vec<Span<'static>> {
        let theme = self.theme;
        let is_live = row.standing.is_live();
        let plain = |text: String| (text, if is_live { theme.text } else { theme.dim });
        let unknown = || ("-".to_owned(), theme.dim);
        let figures = |gauge: &Gauge| {
            let (text, style) = plain(format!("{}{}", gauge.figures(), gauge.mark()));
            (text, if is_live { gauge.warning_style(theme).unwrap_or(style) } else { style })
        };
        let has_goal_column = self.columns.iter().any(|(column, ..)| *column == Column::Goal);
        let (text, style) = match column {
            Column::Run => plain(row.id.clone()),
            Column::State => state(row.standing, theme),
            Column::Agent => plain(row.agent.clone()),
            Column::Folder if shares_tree => (format!("!{}", row.folder()), theme.warn),
            Column::Folder => plain(row.folder()),
            // The limits of a chat count only its last prompt, which says nothing about a run that is over.
            Column::NearestLimit if !is_live && !row.totals.is_empty() => unknown(),
            Column::NearestLimit => {
                let Some(gauge) = row.gauge_nearest_limit() else {
                    return vec![Span::styled("-", theme.dim)];
                };
                let (text, style) = figures(gauge);
                let text =
                    fit(format!("{} {text}", gauge.name_if_needed()).trim_start(), width - BAR_WIDTH - 1);
                let [filled, empty] = gauge.bar(theme, BAR_WIDTH);
                let filled = if is_live { filled } else { filled.style(theme.dim) };
                return vec![filled, empty, Span::styled(" ", theme.dim), Span::styled(text, style)];
            }
            Column::Count(counter) => row.total(counter).map_or_else(unknown, figures),
            Column::Spend => row.spend().map_or_else(unknown, plain),
            Column::Started => plain(row.started()),
            Column::Goal => plain(row.goal.clone()),
            // Finished runs have similar end messages, so the goal identifies a run better.
            Column::Doing if !is_live && !has_goal_column => plain(row.goal.clone()),
            Column::Doing => plain(row.doing.to_string()),
        };
        vec![Span::styled(fit(&text, width), style)]
    }
}

/// A state that needs a person is in capitals, for people who cannot see the colour.
fn state(standing: RunStanding, theme: &Theme) -> (String, Style) {
    let style = match standing {
        RunStanding::Paused | RunStanding::Asking => return (standing.label().to_uppercase(), theme.paused),
        RunStanding::Running => theme.good,
        RunStanding::Idle | RunStanding::Waiting => theme.text,
        RunStanding::Lost | RunStanding::Ended(Outcome::Failed) => theme.bad,
        RunStanding::Ended(Outcome::Stopped | Outcome::Unverified) => theme.warn,
        RunStanding::Ended(Outcome::Done | Outcome::Verified | Outcome::Exited | Outcome::Released) => {
            theme.dim
        }
    };
    (standing.label(), style)
}
