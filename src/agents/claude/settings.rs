//! The settings with which Claude Code would ignore our hooks.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agents::home;

const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

pub fn hook_switch(folder: &Path) -> Option<(&'static str, PathBuf)> {
    let says =
        |file: &Path, key: &str| serde_json::from_slice::<Value>(&fs::read(file).ok()?).ok()?[key].as_bool();
    if says(Path::new(MANAGED), "allowManagedHooksOnly") == Some(true) {
        return Some(("\"allowManagedHooksOnly\": true", MANAGED.into()));
    }
    let users = home("CLAUDE_CONFIG_DIR", ".claude").map(|home| home.join("settings.json"));
    let projects = ["settings.local.json", "settings.json"].map(|name| folder.join(".claude").join(name));
    // The first file that has the key decides.
    let mut files = [MANAGED.into()].into_iter().chain(projects).chain(users);
    let (is_off, file) = files.find_map(|file| Some((says(&file, "disableAllHooks")?, file)))?;
    is_off.then_some(("\"disableAllHooks\": true", file))
}
