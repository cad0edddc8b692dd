//! A run as one HTML page, which needs no network and no script.

mod charts;
mod decisions;
mod diffs;
pub mod markup;

use anyhow::Result;
use itertools::Itertools;

use self::charts::Charts;
use self::markup::{card, dim_paragraph, facts, local_time, text};
use super::text::warnings;
use super::{brief, findings_in_brief};
use crate::facts::{Counter, Record};
use crate::journal::Reader;
use crate::state::{CheckOutcome, Hypothesis, State, StoredRun, TimelineItem};
use crate::text::Language;

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn page(run: &StoredRun) -> Result<String> {
    let mut charts = Charts::default();
    let mut decided = String::new();
    // A state holds only the present, so the journal is read again for the charts and the decisions.
    let mut reader = Reader::open(&run.dir.journal())?;
    let mut past = None;
    while let Some(entry) = reader.next_entry()? {
        if let Record::RunStarted(launch) = &entry.record {
            past.get_or_insert(State::new((**launch).clone(), entry.at));
        }
        let Some(past) = &mut past else { continue };
        decided.extend(decisions::html(&entry, past));
        past.apply(&entry);
        charts.add(&entry, past);
    }
    let state = &run.state;
    let ledger = state.ledger.by_relevance().into_iter().map(hypothesis).collect();
    let findings: Vec<_> = findings_in_brief(state).into_iter().chain(warnings(state)).collect();
    let sections = vec![
        (tr!("Changes"), diffs::html(run)),
        (tr!("Decisions"), decided),
        (tr!("Failures"), ledger),
        (tr!("Findings"), if findings.is_empty() { String::new() } else { facts(findings) }),
        (tr!("Timeline"), folded(tr!("Every call"), &timeline(state))),
        (tr!("Budget"), folded(tr!("A chart for each counter"), &charts.html(state))),
    ];
    let (from, to) = (local_time(state.started_at), local_time(state.updated_at));
    let about = dim_paragraph(&tr!(
        "%{from} to %{to} · budget %{name} · %{root}",
        from,
        to,
        name = state.budget.name,
        root = state.worker().into_iter().chain([&*state.root.to_string_lossy()]).join(":")
    ));
    Ok(document(&brief::headline(run), &about, &facts(brief::rows(run)), sections))
}

fn folded(summary: &str, html: &str) -> String {
    if html.is_empty() {
        String::new()
    } else {
        format!("<details class=more><summary>{summary}</summary>{html}</details>\n")
    }
}

/// `title` is plain text. The other arguments are already HTML.
pub fn document(title: &str, about: &str, summary: &str, sections: Vec<(&str, String)>) -> String {
    let links: String = sections.iter().map(|(name, _)| format!("<a href=\"#{name}\">{name}</a> ")).collect();
    let section = |(name, body): (&str, String)| {
        let body = if body.is_empty() { dim_paragraph(tr!("Nothing was recorded.")) } else { body };
        format!("<section id={name}><h2>{name}</h2>\n{body}</section>\n")
    };
    let (title, language) = (text(title), Language::current().tag());
    let sections = sections.into_iter().map(section).collect::<String>();
    format!(
        r#"<!doctype html>
<html lang="{language}"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><style>{STYLE}</style></head>
<body><header><h1>{title}</h1>{about}<article>{summary}</article><nav>{links}</nav></header>
<main>{sections}</main></body></html>
"#
    )
}

fn hypothesis(hypothesis: &Hypothesis) -> String {
    let mut rows = vec![(tr!("Retries"), hypothesis.retries.to_string())];
    for attempt in &hypothesis.attempts {
        rows.extend(attempt.theory.clone().map(|theory| (tr!("Theory"), theory)));
        if !attempt.edits.is_empty() {
            rows.push((tr!("Tried"), attempt.edit_in_brief.clone()));
        }
        rows.push((
            tr!("Failed"),
            tr!("step %{step}: %{headline}", step = attempt.step, headline = attempt.failure.headline),
        ));
    }
    card(&format!("H{} ({}) {}", hypothesis.number, hypothesis.standing.label(), hypothesis.subject()), rows)
}

fn timeline(state: &State) -> String {
    let mark = |label: &str| format!("<tr class=mark><td><td><td colspan=2>{}\n", text(label));
    let row = |item: &TimelineItem| match item {
        TimelineItem::Call(record) => format!(
            "<tr><td>{}<td>{}<td><code>{}</code><td class={}>{}\n",
            record.step,
            Counter::Time.format(record.started_at),
            text(&record.call.description().to_string()),
            if record.finding == Some(CheckOutcome::Passed) { "good" } else { "bad" },
            record.outcome()
        ),
        TimelineItem::Refused(title) => mark(&tr!("refused: %{title}", title)),
        TimelineItem::Decided(pause, decision) => {
            mark(&tr!("pause %{pause} %{past_tense}", pause, past_tense = decision.past_tense()))
        }
        TimelineItem::Prompt(text) => mark(&tr!("you: %{text}", text)),
        TimelineItem::Mark(label) => mark(&label.to_string()),
    };
    let rows: String = state.timeline.items.iter().map(row).collect();
    if rows.is_empty() {
        return rows;
    }
    let cut =
        state.timeline.is_partial().then(|| dim_paragraph(tr!("Earlier calls are only in the journal.")));
    let titles = [tr!("Step"), tr!("At"), tr!("Call"), tr!("Result")].join("<th>");
    format!("{}<table><tr><th>{titles}\n{rows}</table>", cut.unwrap_or_default())
}
