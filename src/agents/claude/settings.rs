//! The settings with which Claude Code would ignore our hooks.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agents::Environment;
use crate::os::IS_MACOS;

const MANAGED: &str = if IS_MACOS {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

pub fn hook_switch(folder: &Path) -> Option<(&'static str, PathBuf)> {
    let flag =
        |file: &Path, key: &str| serde_json::from_slice::<Value>(&fs::read(file).ok()?).ok()?[key].as_bool();
    if flag(Path::new(MANAGED), "allowManagedHooksOnly") == Some(true) {
        return Some(("\"allowManagedHooksOnly\": true", MANAGED.into()));
    }
    let users = super::home(&Environment::ours()).map(|home| home.join("settings.json"));
    let projects = ["settings.local.json", "settings.json"].map(|name| folder.join(".claude").join(name));
    // Switching hooks on again in a nearer file does not bring a plugin's hooks back.
    let mut files = [MANAGED.into()].into_iter().chain(projects).chain(users);
    let file = files.find(|file| flag(file, "disableAllHooks") == Some(true))?;
    Some(("\"disableAllHooks\": true", file))
}
