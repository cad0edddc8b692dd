//! For each file that the agent has written, what the person had there before.

use std::collections::HashMap;
use std::path::Path;

use crate::facts::{Author, BlobId, Change, places};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Writes(HashMap<String, Written>);

#[derive(Debug, Clone, Default, PartialEq)]
struct Written {
    /// The person's version. `None` if the agent made the file, or the loss of that version has been reported.
    persons: Option<BlobId>,
    /// The person's version came from a doubtful change.
    is_doubtful: bool,
    is_agent_last: bool,
}

impl Writes {
    pub fn note(&mut self, author: Author, change: &Change) {
        let earlier = self.0.remove(change.renamed_from.as_ref().unwrap_or(&change.path));
        let mut written =
            earlier.unwrap_or_else(|| Written { persons: change.before.clone(), ..Written::default() });
        match author {
            Author::Person => return,
            // The content that a rollback brings back may be the person's again.
            Author::Rollback if written.persons.is_none() => return,
            // Data that a command has written is probably not a person's work.
            Author::Doubtful if change.place.is_project() && places::is_source(Path::new(&change.path)) => {
                written = Written { persons: change.after.clone(), is_doubtful: true, is_agent_last: false };
            }
            _ => written.is_agent_last = author == Author::Agent,
        }
        if change.wipes_uncommitted {
            written.persons = None;
        }
        self.0.insert(change.path.clone(), written);
    }

    /// Late evidence has shown that the file's latest change is the agent's.
    pub fn claim(&mut self, path: &str) {
        if let Some(written) = self.0.get_mut(path) {
            if written.is_doubtful {
                written.persons = None;
            }
            written.is_agent_last = true;
        }
    }

    /// The person's latest version of a file that held `present` until now.
    pub fn persons_version<'a>(&'a self, path: &str, present: Option<&'a BlobId>) -> Option<&'a BlobId> {
        self.0.get(path).map_or(present, |written| written.persons.as_ref())
    }

    pub fn is_doubtful(&self, path: &str) -> bool {
        self.0.get(path).is_some_and(|written| written.is_doubtful)
    }

    pub fn is_agent_last(&self, path: &str) -> bool {
        self.0.get(path).is_some_and(|written| written.is_agent_last)
    }
}
