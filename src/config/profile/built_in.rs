//! The profiles that we ship.

pub const BUILT_IN: &[(&str, &str)] = &[
    ("aider", include_str!("../../../profiles/aider.toml")),
    ("autogpt", include_str!("../../../profiles/autogpt.toml")),
    ("copilot", include_str!("../../../profiles/copilot.toml")),
    ("hermes", include_str!("../../../profiles/hermes.toml")),
    ("kimi", include_str!("../../../profiles/kimi.toml")),
    ("mini-swe-agent", include_str!("../../../profiles/mini-swe-agent.toml")),
    ("omnigent", include_str!("../../../profiles/omnigent.toml")),
    ("openhands", include_str!("../../../profiles/openhands.toml")),
    ("pi", include_str!("../../../profiles/pi.toml")),
    ("qwen", include_str!("../../../profiles/qwen.toml")),
    ("script", include_str!("../../../profiles/script.toml")),
];
