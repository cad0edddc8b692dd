//! The profiles that we ship.

pub const BUILT_IN: &[(&str, &str)] = &[
    ("aider", include_str!("../../../profiles/aider.toml")),
    ("hermes", include_str!("../../../profiles/hermes.toml")),
    ("mini-swe-agent", include_str!("../../../profiles/mini-swe-agent.toml")),
    ("openhands", include_str!("../../../profiles/openhands.toml")),
    ("qwen", include_str!("../../../profiles/qwen.toml")),
    ("script", include_str!("../../../profiles/script.toml")),
];
