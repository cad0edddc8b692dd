//! The output of `supervise usage`, in 80 columns.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Group, Owner, Task, UsageReport, capped, ranked};
use crate::facts::Counter;
use crate::report::figures::Figures;
use crate::report::{Gauge, fit, fit_end, window_in_words};
use crate::text::{day_name, masked, pad, pad_start, wrapping};

const WIDTH: usize = 80;
const NAME_WIDTH: usize = 41;
const BAR_WIDTH: usize = 27;
const LABEL_WIDTH: usize = 8;
const LINES_SHOWN: usize = 8;
/// A longer period shows only the days on which something ran.
const MOST_DAYS_IN_FULL: u32 = 31;

impl UsageReport {
    pub fn text(&self) -> String {
        let mut parts = vec![[self.today()].into_iter().chain(self.quota()).join("\n")];
        let period = match self.days.count {
            1 => tr!("today").to_owned(),
            count => tr!("in the last %{count} days", count),
        };
        if self.total.runs == 0 {
            parts.push(tr!("Nothing was spent %{period}. Start a run with `supervise codex`.", period));
            return parts.join("\n\n");
        }
        let total = line(&format!("{} {period}", plural!(self.total.runs, "run")), &self.total.figures);
        parts.extend([
            format!("{}\n{total}", self.chart()),
            table(tr!("PROJECT"), &self.by_project, |root| {
                fit_end(&masked(&root.to_string_lossy()), NAME_WIDTH)
            }),
            table(tr!("AGENT"), &self.by_agent, |agent| masked(agent)),
            table(tr!("TASK"), &self.by_task, task_name),
        ]);
        parts.extend(notes(&self.total.figures));
        parts.join("\n\n")
    }

    fn today(&self) -> String {
        let figures = self.on(self.days.today()).figures;
        let against_cap = |counter: Counter| {
            let figure = capped(&figures, counter);
            let used = if counter == Counter::Cost { figures.cost_text() } else { figure.text(counter) };
            let gauge = Gauge::new(counter, figure.amount, self.caps.get(counter));
            let cap = gauge.limit.map(|cap| {
                tr!(" of a daily cap of %{cap}%{mark}", cap = counter.format(cap), mark = gauge.mark())
            });
            format!("{} {used}{}", counter.label(), cap.unwrap_or_default())
        };
        let no_cap = if self.caps.is_empty() { tr!("; no daily cap is set") } else { "" };
        labelled(tr!("Today"), &format!("{}{no_cap}", Counter::DAILY.map(against_cap).join(", ")))
    }

    fn quota(&self) -> Vec<String> {
        if self.quota.is_empty() {
            return vec![labelled(
                tr!("Quota"),
                tr!("unknown: no recent run has reported a subscription's quota"),
            )];
        }
        let now = self.days.now;
        let mut lines = Vec::new();
        for (agent, windows) in &self.quota {
            let age = now.saturating_sub(windows.iter().map(|status| status.seen_at).max().unwrap_or(0));
            lines.push(labelled(
                tr!("Quota"),
                &tr!("%{agent}, seen %{age} ago", agent = masked(agent), age = Counter::Time.format(age)),
            ));
            lines.extend(windows.iter().map(|status| labelled("", &window_in_words(*status, now))));
        }
        lines
    }

    fn chart(&self) -> String {
        let counter = if self.total.figures.cost.amount > 0 { Counter::Cost } else { Counter::Tokens };
        let amount = |group: &Group| capped(&group.figures, counter).amount;
        let highest = self.by_day.values().map(amount).max().unwrap_or(0).max(1);
        let dates: Vec<_> = if self.days.count <= MOST_DAYS_IN_FULL {
            self.days.all().skip_while(|date| !self.by_day.contains_key(date)).collect()
        } else {
            self.by_day.keys().copied().collect()
        };
        let day = |date: jiff::civil::Date| {
            let group = self.on(date);
            // Rounded up, so that a day with any spending has a bar.
            let length = (amount(&group) as f64 / highest as f64 * BAR_WIDTH as f64).ceil() as usize;
            line(&format!("{}{}", pad(day_name(date), 14), "█".repeat(length)), &group.figures)
        };
        let title = pad(tr!("DAY"), 14) + &counter.label().to_string().to_uppercase();
        [heading(&title)].into_iter().chain(dates.into_iter().map(day)).join("\n")
    }
}

fn table<Key>(title: &str, groups: &BTreeMap<Key, Group>, name: impl Fn(&Key) -> String) -> String {
    let ranked = ranked(groups);
    let (shown, others) = ranked.split_at(ranked.len().min(LINES_SHOWN));
    let mut lines = vec![heading(title)];
    lines.extend(shown.iter().map(|(key, group)| line(&name(key), &group.figures)));
    if !others.is_empty() {
        let mut sum = Figures::default();
        for (_, group) in others {
            sum += group.figures;
        }
        lines.push(line(&tr!("%{others} more", others = others.len()), &sum));
    }
    lines.join("\n")
}

fn task_name(task: &Task) -> String {
    let (Owner::Run(id, _) | Owner::Plan(id)) = &task.owner;
    masked(&format!("{id} {}", task.name))
}

fn heading(title: &str) -> String {
    cells(title, [tr!("TOKENS"), tr!("ALL INPUT"), tr!("REQUESTS"), tr!("COST")].map(str::to_owned))
}

fn line(name: &str, figures: &Figures) -> String {
    let [tokens, input] = [figures.tokens, figures.input].map(|figure| figure.text(Counter::Tokens));
    cells(name, [tokens, input, figures.requests.text(Counter::Requests), figures.cost_text()])
}

fn cells(name: &str, [tokens, input, requests, cost]: [String; 4]) -> String {
    let figures =
        [(tokens, 8), (input, 10), (requests, 9), (cost, 11)].map(|(figure, width)| pad_start(figure, width));
    pad(fit(name, NAME_WIDTH), NAME_WIDTH) + &figures.concat()
}

fn labelled(label: &str, text: &str) -> String {
    let (first, rest) = (pad(label, LABEL_WIDTH), " ".repeat(LABEL_WIDTH));
    textwrap::fill(text, wrapping(WIDTH).initial_indent(&first).subsequent_indent(&rest))
}

/// Explains the marks that the report has used.
fn notes(total: &Figures) -> Option<String> {
    let mut notes = Vec::new();
    if total.is_cost_estimated {
        notes.push(tr!("~ includes an upper estimate, for a model with no known price."));
    }
    if [total.tokens, total.requests, total.cost].iter().any(|figure| figure.is_partial) {
        notes.push(tr!("- is unknown, and + leaves out a share that is unknown."));
    }
    (!notes.is_empty()).then(|| notes.join("\n"))
}
