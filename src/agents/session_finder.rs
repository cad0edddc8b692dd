//! Picks an agent's sessions where nothing ties a session to a process.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::{Origin, Session};
use crate::os::Tree;

const FIRST_INTERVAL: Duration = Duration::from_millis(100);
const LATER_INTERVAL: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct SessionFinder {
    listed_at: Option<Instant>,
    /// The sessions that have been listed, once the first session is chosen.
    known: Option<HashSet<String>>,
}

impl SessionFinder {
    /// The session that the agent has started to use since the last call. At first that is the session that the person
    /// chose, or the only one. Later, as after `/clear`, it is a new session that no other agent can have started.
    pub fn next(
        &mut self,
        origin: &Origin,
        programs: &[&str],
        processes: &Tree,
        list: impl FnOnce() -> Vec<Session>,
    ) -> Option<Session> {
        let interval = if self.known.is_some() { LATER_INTERVAL } else { FIRST_INTERVAL };
        if self.listed_at.is_some_and(|at| at.elapsed() < interval) {
            return None;
        }
        self.listed_at = Some(Instant::now());
        let listed = list();
        let Some(known) = &mut self.known else {
            let first = origin.session.clone().or_else(|| (listed.len() == 1).then(|| listed[0].clone()))?;
            self.known =
                Some(listed.into_iter().map(|session| session.id).chain([first.id.clone()]).collect());
            return Some(first);
        };
        let new: Vec<Session> =
            listed.into_iter().filter(|session| known.insert(session.id.clone())).collect();
        let [only] = new.try_into().ok()?;
        (!origin.has_neighbour(programs, processes)).then_some(only)
    }
}
