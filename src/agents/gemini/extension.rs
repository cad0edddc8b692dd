//! Our hooks, as an extension that is there only while a run needs it.
//!
//! No flag adds hooks. The system settings file is skipped unless root owns it, and a private
//! `GEMINI_CLI_HOME` would lose a login or a setting that is saved during the run. The extension does
//! nothing in a Gemini CLI that we did not start, so one that a crash leaves behind is harmless.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, json};

use crate::agents::hook::TIMEOUT_SECONDS;
use crate::os::{Durability, write_atomically};

pub const NAME: &str = "supervise-run";
/// The CLI removes most variables from a hook's environment, but not those with this prefix.
pub const GATE_VARIABLE: &str = "GEMINI_CLI_SUPERVISE_GATE";
const EVENTS: [&str; 7] =
    ["SessionStart", "BeforeAgent", "BeforeModel", "BeforeTool", "AfterTool", "Notification", "AfterAgent"];

pub struct Extension {
    folder: PathBuf,
    /// Each run holds a shared lock on the extensions' folder, and the last run to end removes our extension.
    lock: File,
}

impl Extension {
    pub fn install(home: &Path) -> io::Result<Self> {
        let extensions = home.join("extensions");
        fs::create_dir_all(&extensions)?;
        let extension = Self { folder: extensions.join(NAME), lock: File::open(&extensions)? };
        extension.lock.lock_shared()?;
        let hook = json!({
            "name": "supervise",
            "type": "command",
            "command": format!("eval \"${GATE_VARIABLE}\""),
            "timeout": u64::from(TIMEOUT_SECONDS) * 1000,
        });
        let hooks = Map::from_iter(EVENTS.map(|event| (event.to_owned(), json!([{ "hooks": [hook] }]))));
        fs::create_dir_all(extension.folder.join("hooks"))?;
        for (name, content) in [
            ("hooks/hooks.json", json!({ "hooks": hooks })),
            ("gemini-extension.json", json!({ "name": NAME, "version": env!("CARGO_PKG_VERSION") })),
        ] {
            // Another run's agent may be reading the file.
            write_atomically(
                &extension.folder.join(name),
                content.to_string().as_bytes(),
                Durability::Cached,
            )?;
        }
        Ok(extension)
    }
}

impl Drop for Extension {
    fn drop(&mut self) {
        if self.lock.try_lock().is_ok() {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_run_to_end_removes_the_extension() {
        let home = tempfile::tempdir().unwrap();
        let manifest = home.path().join("extensions/supervise-run/gemini-extension.json");
        let [first, second] = [(); 2].map(|()| Extension::install(home.path()).unwrap());
        drop(first);
        assert!(manifest.exists());
        drop(second);
        assert_eq!(fs::read_dir(home.path().join("extensions")).unwrap().count(), 0);
    }
}
