//! Finds a folder's chats without a hook. Nothing ties a chat to a process, so all candidates are listed.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::Path;

use super::chat::is_bookkeeping;
use crate::agents::log::is_written_since;
use crate::agents::log::lines::Lines;
use crate::agents::{Origin, Session, joined_text, json, text};

const HEAD_BYTES: u64 = 1 << 20;

pub fn active(origin: &Origin) -> Vec<Session> {
    let chats = || {
        let home = super::home(&origin.environment)?;
        let projects = json::parse(&fs::read(home.join("projects.json")).ok()?)?;
        let slug = projects["projects"][origin.folder.to_str()?].as_str()?;
        fs::read_dir(home.join("tmp").join(slug).join("chats")).ok()
    };
    let paths = chats().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| is_written_since(path, origin.since)).filter_map(|path| session_in(&path)).collect()
}

fn session_in(chat: &Path) -> Option<Session> {
    let mut lines = Lines::new(BufReader::new(File::open(chat).ok()?.take(HEAD_BYTES)));
    let id = lines.next_json()??["sessionId"].as_str()?.to_owned();
    let inputs =
        std::iter::from_fn(|| lines.next_json()).flatten().filter(|row| text(&row["type"]) == "user");
    let subject = inputs.map(|row| joined_text(&row["content"])).find(|text| !is_bookkeeping(text));
    Some(Session { id, log: chat.to_owned(), subject: subject.unwrap_or_default() })
}
