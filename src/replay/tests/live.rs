//! A log that is followed live gives the same calls, results and tokens as its replay.

use super::*;
use crate::agents::{Catalog, Context, Origin, Session, Stream};
use crate::facts::Finality;
use crate::os::Tree;

/// What `attach --log` observes.
fn followed(path: &Path) -> Vec<Event> {
    let (agent, stream) = Stream::recognise(path).unwrap();
    let session = Some(Session { log: path.to_owned(), ..Session::default() });
    let mut adapter = match stream {
        Some(stream) => stream.adapter(Path::new("/")),
        None => {
            Catalog::restore(agent, None).unwrap().unwrap().adapter(Origin { session, ..Origin::default() })
        }
    };
    let observations = adapter.poll(&Context { test_runners: &[], processes: &Tree::default() });
    observations.into_iter().map(Event::Observed).collect()
}

#[test]
fn live_and_replay_agree_on_every_fixture() {
    let patterns =
        ["*/*/*transcript.jsonl", "*/*/*rollout*.jsonl", "*/*/*stream.jsonl", "made-up/older-rollout.jsonl"];
    let root = glob::Pattern::escape(&fixture("").to_string_lossy());
    let paths: Vec<PathBuf> = patterns
        .iter()
        .flat_map(|pattern| glob::glob(&format!("{root}{pattern}")).unwrap())
        .flatten()
        .collect();
    assert!(paths.len() >= 16, "{paths:?}");
    for path in paths {
        let replayed = Run::at(&path);
        let live = Run { events: followed(&path), reading: replayed.reading.clone() };
        let [live, replayed] = [&live, &replayed].map(|run| {
            let verbs: Vec<_> = run.calls().iter().map(|call| call.verb()).collect();
            let ended = run.results().into_iter().filter(|result| result.finality != Finality::Backgrounded);
            let results: Vec<_> =
                ended.map(|result| (&result.output, result.exit_code, result.succeeded)).collect();
            (verbs, results, run.tokens())
        });
        assert_eq!(live, replayed, "{}", path.display());
    }
}
