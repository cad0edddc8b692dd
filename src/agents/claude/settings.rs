//! The settings with which Claude Code would ignore our hooks.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;

use crate::agents::Environment;
use crate::os::IS_MACOS;

const MANAGED_FOLDER: &str =
    if IS_MACOS { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

/// A value of a setting that keeps our plugin from loading.
struct Switch {
    pointer: &'static str,
    value: bool,
    text: &'static str,
}

const NO_PLUGIN_FLAG: Switch =
    Switch { pointer: "/disableSideloadFlags", value: true, text: "\"disableSideloadFlags\": true" };
const ONLY_MANAGED_HOOKS: Switch =
    Switch { pointer: "/allowManagedHooksOnly", value: true, text: "\"allowManagedHooksOnly\": true" };
const NO_HOOKS: Switch =
    Switch { pointer: "/disableAllHooks", value: true, text: "\"disableAllHooks\": true" };
const NOT_OUR_PLUGIN: Switch =
    Switch { pointer: "/enabledPlugins/supervise@inline", value: false, text: "\"supervise@inline\": false" };

/// The organization's setting that keeps our plugin from loading, and its file.
pub static MANAGED_SWITCH: LazyLock<Option<(&'static str, PathBuf)>> =
    LazyLock::new(|| managed_switch(Path::new(MANAGED_FOLDER)));

impl Switch {
    /// `None` if the file does not have this setting.
    fn is_on_in(&self, file: &Path) -> Option<bool> {
        let settings: Value = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        Some(settings.pointer(self.pointer)?.as_bool()? == self.value)
    }

    /// The first of `files` that has the setting decides.
    fn found_in(&self, files: &[PathBuf]) -> Option<(&'static str, PathBuf)> {
        let (is_on, file) = files.iter().find_map(|file| Some((self.is_on_in(file)?, file)))?;
        is_on.then(|| (self.text, file.clone()))
    }
}

pub fn managed_switch(folder: &Path) -> Option<(&'static str, PathBuf)> {
    let parts = fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten().flatten();
    let is_read = |name: &str| name.ends_with(".json") && !name.starts_with('.');
    let mut files: Vec<PathBuf> =
        parts.filter(|part| is_read(&part.file_name().to_string_lossy())).map(|part| part.path()).collect();
    // A part overrides the parts before it in the alphabet, and the main file.
    files.sort_by(|first, second| second.cmp(first));
    files.push(folder.join("managed-settings.json"));
    [NO_PLUGIN_FLAG, ONLY_MANAGED_HOOKS, NO_HOOKS, NOT_OUR_PLUGIN]
        .iter()
        .find_map(|switch| switch.found_in(&files))
}

/// Whether Claude Code would refuse to start with `--plugin-dir`.
pub fn forbids_plugin_flag() -> bool {
    MANAGED_SWITCH.as_ref().is_some_and(|(setting, _)| *setting == NO_PLUGIN_FLAG.text)
}

pub fn hook_switch(folder: &Path) -> Option<(&'static str, PathBuf)> {
    let users = super::home(&Environment::ours()).map(|home| home.join("settings.json"));
    let projects = ["settings.local.json", "settings.json"].map(|name| folder.join(".claude").join(name));
    let files: Vec<PathBuf> = projects.into_iter().chain(users).collect();
    // Switching hooks on again in a nearer file does not bring a plugin's hooks back.
    let without_hooks = files.iter().find(|file| NO_HOOKS.is_on_in(file) == Some(true));
    let own_switch = without_hooks.map(|file| (NO_HOOKS.text, file.clone()));
    MANAGED_SWITCH.clone().or(own_switch).or_else(|| NOT_OUR_PLUGIN.found_in(&files))
}
