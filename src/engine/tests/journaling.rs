//! A journal read back is the live state, and any prefix of one loads.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::state::StoredRun;

fn play(moves: &[(u8, u8)]) -> Run {
    let mut run =
        Run::new(&["limits.steps=6", "limits.files=2", "limits.retries=2", "checkpoint.ask_agent=true"]);
    for &(kind, variant) in moves {
        match (kind, run.state().open_pause().is_some()) {
            (0..4, true) => run.decide(
                [Decision::Continue, Decision::Replan, Decision::TakeOver][usize::from(variant)],
                "é",
            ),
            (0, _) => _ = run.edit(&format!("file-{variant}"), 1, &run.ids.to_string()),
            (1, _) => _ = run.test(&failing(&["a"], &variant.to_string())),
            (2, _) => _ = run.test(PASSING),
            (3, _) => _ = run.ask_in("helper", "ls"),
            (4, _) => run.spend("", &variant.to_string(), run.ids, 5),
            (5, _) => _ = run.end_turn("Progress: some"),
            (6, _) => _ = run.prompt("Another task"),
            (7, _) => run.feed(Input::PauseRequested),
            _ => run.wait(variant.into()),
        }
    }
    run.feed(Input::AgentExited(Exit::default()));
    run
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_journal_read_in_two_pieces_gives_the_live_state(
        moves in prop::collection::vec((0..9_u8, 0..3_u8), 0..60),
        cut in any::<prop::sample::Index>(),
    ) {
        let run = play(&moves);
        let (_state, dir) = store(&run);
        let bytes = fs::read(dir.journal()).unwrap();
        let first_line = bytes.iter().position(|byte| *byte == b'\n').unwrap() + 1;
        fs::write(dir.journal(), &bytes[..first_line + cut.index(bytes.len() - first_line)]).unwrap();
        let mut stored = StoredRun::open(dir.clone()).unwrap();
        fs::write(dir.journal(), &bytes).unwrap();
        stored.refresh().unwrap();
        prop_assert_eq!(&stored.state, run.state());
    }
}
