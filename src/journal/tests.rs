//! The stored names, which no release may change.
//!
//! `tests/fixtures/records` is written by hand, with every field of every record. `BUDGET` stands for a budget.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::RunDir;
use crate::facts::{Budget, Entry, FORMAT};
use crate::plan::{self, PlanDir, StoredPlan};
use crate::state::StoredRun;

/// A type or a field that is no longer known would be missing when the line is written again.
fn assert_nothing_is_lost<T: Serialize + DeserializeOwned>(lines: &str) {
    for line in lines.lines() {
        let entry: T = serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line}"));
        assert_eq!(json!(entry), serde_json::from_str::<Value>(line).unwrap());
    }
}

#[test]
fn every_record_keeps_its_names() {
    let budget = json!(Budget::preset("default").unwrap()).to_string();
    let run = include_str!("../../tests/fixtures/records/run.jsonl").replace(r#""BUDGET""#, &budget);
    assert_nothing_is_lost::<Entry>(&run);
    assert_nothing_is_lost::<plan::Entry>(include_str!("../../tests/fixtures/records/plan.jsonl"));
}

#[test]
fn a_newer_format_is_refused_with_the_way_out() {
    let state = tempfile::tempdir().unwrap();
    let (run, plan) = (RunDir::create(state.path()).unwrap(), PlanDir::create(state.path()).unwrap());
    for journal in [run.journal(), plan.journal()] {
        std::fs::write(journal, format!("{}\n", json!({ "format": FORMAT + 1 }))).unwrap();
    }
    for error in [StoredRun::open(run).err(), StoredPlan::open(plan).err()] {
        let message = format!("{:#}", error.unwrap());
        assert!(
            message.contains(&format!("format {}", FORMAT + 1)) && message.contains("upgrade"),
            "{message}"
        );
    }
}
