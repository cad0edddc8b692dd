//! A run as one HTML page, which needs no network and no script.

mod burn;
mod decisions;
mod diffs;
pub mod markup;

use anyhow::Result;

use self::burn::Burn;
use self::markup::{card, facts, moment, remark, text};
use super::{brief, findings_in_brief};
use crate::facts::{Counter, Record};
use crate::journal::Reader;
use crate::state::{Finding, Hypothesis, State, StoredRun, TimelineItem};

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn page(run: &StoredRun) -> Result<String> {
    let (mut burn, mut decided) = (Burn::default(), String::new());
    // A state keeps only the present, so the past comes from walking the journal again.
    let (mut reader, mut then) = (Reader::open(&run.dir.journal())?, None);
    while let Some(entry) = reader.next_entry()? {
        if let Record::RunStarted(launch) = &entry.record {
            then.get_or_insert(State::new((**launch).clone(), entry.at));
        }
        let Some(then) = &mut then else { continue };
        decided.extend(decisions::html(&entry, then));
        then.apply(&entry);
        burn.note(&entry, then);
    }
    let state = &run.state;
    let ledger = state.ledger.by_relevance().into_iter().map(hypothesis).collect();
    let findings = findings_in_brief(state);
    let sections = vec![
        ("Budget", burn.html(state)),
        ("Decisions", decided),
        ("Ledger", ledger),
        ("Findings", if findings.is_empty() { String::new() } else { facts(findings) }),
        ("Timeline", timeline(state)),
        ("Diffs", diffs::html(run)),
    ];
    let (from, to) = (moment(state.started_at), moment(state.updated_at));
    let about = remark(&format!("{from} to {to} · budget {} · {}", state.budget.name, state.root.display()));
    Ok(document(&brief::headline(run), &about, &facts(brief::rows(run)), sections))
}

/// All but the title is markup already.
pub fn document(title: &str, about: &str, summary: &str, sections: Vec<(&str, String)>) -> String {
    let links: String = sections.iter().map(|(name, _)| format!("<a href=\"#{name}\">{name}</a> ")).collect();
    let section = |(name, body): (&str, String)| {
        let body = if body.is_empty() { remark("Nothing was recorded.") } else { body };
        format!("<section id={name}><h2>{name}</h2>\n{body}</section>\n")
    };
    let (title, sections) = (text(title), sections.into_iter().map(section).collect::<String>());
    format!(
        r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><style>{STYLE}</style></head>
<body><header><h1>{title}</h1>{about}<article>{summary}</article><nav>{links}</nav></header>
<main>{sections}</main></body></html>
"#
    )
}

fn hypothesis(hypothesis: &Hypothesis) -> String {
    let mut rows = vec![("Retries", hypothesis.retries.to_string())];
    for attempt in &hypothesis.attempts {
        rows.extend(attempt.theory.clone().map(|theory| ("Theory", theory)));
        rows.extend((!attempt.edits.is_empty()).then(|| ("Tried", attempt.edit_in_brief.clone())));
        rows.push(("Failed", format!("step {}: {}", attempt.step, attempt.failure.headline)));
    }
    card(&format!("H{} ({}) {}", hypothesis.number, hypothesis.standing.label(), hypothesis.subject()), rows)
}

fn timeline(state: &State) -> String {
    let mark = |words: &str| format!("<tr class=mark><td><td><td colspan=2>{}\n", text(words));
    let row = |moment: &TimelineItem| match moment {
        TimelineItem::Call(made) => format!(
            "<tr><td>{}<td>{}<td><code>{}</code><td class={}>{}\n",
            made.step,
            Counter::Time.format(made.started_at),
            text(&made.call.description()),
            if made.finding == Some(Finding::Passed) { "good" } else { "bad" },
            made.outcome()
        ),
        TimelineItem::Refused(title) => mark(&format!("refused: {title}")),
        TimelineItem::Decided(pause, decision) => mark(&format!("pause {pause} {}", decision.past_tense())),
        TimelineItem::Mark(words) => mark(words),
    };
    let rows: String = state.timeline.moments.iter().map(row).collect();
    if rows.is_empty() {
        return rows;
    }
    let cut = state.timeline.is_partial().then(|| remark("Earlier calls are only in the journal."));
    format!("{}<table><tr><th>Step<th>At<th>Call<th>Result\n{rows}</table>", cut.unwrap_or_default())
}
