//! Prices: the arithmetic, the matching of names, and the user's file.

use super::{Home, assert_mentions};
use crate::config::Prices;
use crate::facts::{ResponseUsage, Usage};

const TIERED: &str = r#"
["m"]
input = 2
output = 10
cached = 0.2
cache_write = 2.5
cache_write_1h = 4
long_context = { above = "200k", input = 4, output = 15, cached = 0.4 }
"#;

fn input(tokens: u64) -> Usage {
    Usage { input: tokens, ..Usage::default() }
}

fn response(model: &str, usage: Usage, is_fast: bool) -> ResponseUsage {
    ResponseUsage { model: model.to_owned(), usage, is_fast, ..ResponseUsage::default() }
}

impl Prices {
    /// The cost at the standard speed, unless that cost is an estimate.
    fn listed(&self, model: &str, usage: Usage, is_one_request: bool) -> Option<u64> {
        let cost = self.cost(&ResponseUsage { is_sum: !is_one_request, ..response(model, usage, false) });
        (!cost.is_estimate).then_some(cost.amount)
    }
}

fn built_in() -> Prices {
    Prices::load(&Home::new().dirs).unwrap()
}

#[test]
fn each_token_is_charged_once_at_its_own_rate() {
    let usage =
        Usage { input: 11_110, cached: 10_000, cache_written: 100, cache_written_long: 10, output: 1 };
    assert_eq!(Prices::from_toml(TIERED).listed("m", usage, true), Some(2000 + 2000 + 250 + 40 + 10));
}

#[test]
fn a_missing_cache_rate_falls_back() {
    let prices =
        Prices::from_toml("a = { input = 2, output = 9 }\nb = { input = 2, output = 9, cache_write = 3 }");
    let usage = Usage { input: 111, cached: 100, cache_written: 10, cache_written_long: 1, output: 0 };
    assert_eq!(prices.listed("a", usage, true), Some(222));
    assert_eq!(prices.listed("b", usage, true), Some(233));
}

#[test]
fn the_long_context_rates_are_for_one_request_above_the_threshold() {
    let prices = Prices::from_toml(TIERED);
    assert_eq!(prices.listed("m", input(200_000), true), Some(400_000));
    assert_eq!(prices.listed("m", input(200_001), true), Some(800_004));
    assert_eq!(prices.listed("m", input(200_001), false), Some(400_002));
    let mostly_cached = Usage { cached: 300_000, output: 10, ..input(300_001) };
    assert_eq!(prices.listed("m", mostly_cached, true), Some(4 + 120_000 + 150));
}

#[test]
fn odd_counts_round_and_saturate() {
    let prices = Prices::from_toml(TIERED);
    let cached = |cached| prices.listed("m", Usage { cached, ..input(1) }, true);
    assert_eq!([cached(2), cached(3)], [Some(0), Some(1)]);
    let most = Usage::default().combine(Usage::default(), |_, _| u64::MAX);
    assert_eq!(prices.listed("m", most, true), Some(u64::MAX));
}

#[test]
fn a_name_is_found_through_its_provider_and_date() {
    let prices = built_in();
    for (name, dollars) in [
        ("claude-opus-4-5-20251101", 5),
        ("claude-opus-4-20250514", 15),
        ("Claude-Sonnet-4-5-20250929[1m]", 3),
        ("claude-opus-4-5@20251101", 5),
        ("bedrock/us.anthropic.claude-opus-4-5-20251101-v1:0", 5),
        ("openrouter/anthropic/claude-opus-4.5", 5),
        ("claude-3.5-sonnet", 3),
        ("openai/gpt-5.5-2026-04-23", 5),
        ("models/gemini-3-pro-preview", 2),
    ] {
        assert_eq!(prices.listed(name, input(1), true), Some(dollars), "{name}");
    }
}

#[test]
fn a_similar_name_has_no_price() {
    let prices =
        Prices::from_toml("gpt-5 = { input = 1, output = 1 }\nclaude-opus-4 = { input = 1, output = 1 }");
    for name in [
        "gpt-5.1",
        "gpt-5-mini",
        "gpt-5-v2",
        "gpt-5:free",
        "my.gpt-5",
        "gpt",
        "claude-opus-4-9",
        "claude-opus-4-9-20270101",
        "claude-opus-4-12345678",
        "<synthetic>",
        "漢字漢字漢字",
        "",
    ] {
        assert_eq!(prices.listed(name, input(1), true), None, "{name}");
    }
    assert_eq!(Prices::default().listed("gpt-5", Usage::default(), true), None);
}

#[test]
fn the_users_file_adds_models_and_replaces_them_whole() {
    let home = Home::new();
    home.write(
        "config/prices.toml",
        r#"
        "gpt-5.5" = { input = 7, output = 0 }
        "azure/gpt-5.5" = { input = 8, output = 0 }
        "gpt-5.5-2026-04-23" = { input = 9, output = 0 }
        Local = { input = 0, output = 0 }
        "#,
    );
    let prices = Prices::load(&home.dirs).unwrap();
    let dollars = |model| prices.listed(model, input(1_000_000), true).unwrap() / 1_000_000;
    let models = ["openai/gpt-5.5", "azure/gpt-5.5", "gpt-5.5-2026-04-23", "local", "claude-opus-4-5"];
    assert_eq!(models.map(dollars), [7, 8, 9, 0, 5]);
}

/// Claude Code 2.1.358 reported $0.0444 for these counts.
#[test]
fn the_built_in_price_agrees_with_claude_code() {
    let usage = Usage { output: 220, ..input(10_000) };
    assert_eq!(built_in().listed("claude-opus-5-6", usage, false), Some(44_400));
}

/// Claude Code 2.1.358 reported these costs for responses whose `speed` was `fast`.
#[test]
fn fast_mode_costs_what_claude_code_reports() {
    let prices = built_in();
    let usage = Usage { cached: 100_000, output: 1000, ..input(110_000) };
    for (model, amount) in [
        ("claude-opus-5-6", 160_000),
        ("claude-opus-4-8", 250_000),
        ("claude-opus-4-6", 750_000),
        ("claude-fable-5-2", 280_000),
    ] {
        let cost = prices.cost(&response(model, usage, true));
        assert_eq!((cost.amount, cost.is_estimate), (amount, false), "{model}");
    }
}

#[test]
fn the_users_estimate_gives_what_a_table_lacks() {
    let home = Home::new();
    home.write(
        "config/prices.toml",
        "'*' = { input = 7, output = 0, fast = 1.5 }\nm = { input = 2, output = 0 }",
    );
    let prices = Prices::load(&home.dirs).unwrap();
    for (model, is_fast, expected) in [
        ("new", false, (70, true)),
        ("new", true, (105, true)),
        ("m", false, (20, false)),
        ("m", true, (30, true)),
    ] {
        let cost = prices.cost(&response(model, input(10), is_fast));
        assert_eq!((cost.amount, cost.is_estimate), expected, "{model} {is_fast}");
    }
}

#[test]
fn no_general_model_costs_more_than_the_estimate() {
    const LEFT_OUT: [&str; 5] =
        ["gpt-5.5-pro", "gpt-5.4-pro", "gpt-daybreak-red-latest", "claude-opus-4-1", "claude-opus-4"];
    let prices = built_in();
    let kinds = |tokens| {
        let all = input(tokens);
        let (cached, cache_written, cache_written_long) = (tokens, tokens, tokens);
        let caches =
            [Usage { cached, ..all }, Usage { cache_written, ..all }, Usage { cache_written_long, ..all }];
        caches.into_iter().chain([all, Usage { output: 1 << 40, ..all }])
    };
    for model in prices.names().filter(|name| !LEFT_OUT.contains(name)) {
        for usage in [1000, 200_000, 272_000, 1_000_000].into_iter().flat_map(kinds) {
            for is_fast in [false, true] {
                let [own, estimate] =
                    [model, "new"].map(|name| prices.cost(&response(name, usage, is_fast)).amount);
                assert!(own <= estimate, "{model} {usage:?} {is_fast}");
            }
        }
    }
}

#[test]
fn other_makers_models_are_found_under_the_names_that_agents_log() {
    let prices = built_in();
    for (name, amount) in [
        ("GLM-4.7", 600),
        ("glm-5.3[1m]", 1400),
        ("z-ai/glm-4.6", 600),
        ("zai.glm-4.7", 600),
        ("moonshotai/kimi-k2.6", 950),
        ("deepseek-v4-pro", 1320),
        ("qwen3.7-plus-2026-05-26", 400),
        ("minimax/minimax-m2.5", 300),
    ] {
        assert_eq!(prices.listed(name, input(1000), true), Some(amount), "{name}");
    }
}

#[test]
fn the_highest_tier_that_a_request_passes_applies() {
    let prices = built_in();
    let amounts =
        [32_000, 100_000, 200_000, 300_000].map(|size| prices.listed("qwen3-coder-plus", input(size), true));
    assert_eq!(amounts, [32_000, 180_000, 600_000, 1_800_000].map(Some));
}

#[test]
fn prices_survive_json() {
    let prices = built_in();
    assert_eq!(serde_json::from_str::<Prices>(&serde_json::to_string(&prices).unwrap()).unwrap(), prices);
}

#[test]
fn a_mistake_is_refused_with_its_place() {
    let tier = |tier: &str| format!("[m]\ninput = 1\noutput = 2\n{tier}");
    for (text, place, message, help) in [
        ("[m]\ninptu = 1", "2:1", "unknown key `m.inptu`", "did you mean `input`?"),
        ("[m]\ninput = '$3'", "2:9", "must be a number, not text", "without quotes"),
        ("[m]\ninput = -1", "2:9", "cannot be negative", "per million tokens"),
        ("[m]\ninput = nan", "2:9", "is not a decimal number", "per million tokens"),
        ("[m]\ninput = inf", "2:9", "is too large", "per million tokens"),
        ("[m]\ninput = 1", "1:2", "`m` has no `output`", "add output ="),
        ("input = 1", "1:9", "must be a model's table", r#"["model-name"]"#),
        ("[gpt-5.5]\ninput = 1", "1:8", "the dot in `gpt-5.5`", r#"["gpt-5.5"]"#),
        ("[us.openai.gpt-5.5]", "1:5", "starts a new table", r#"["us.openai.gpt-5.5"]"#),
        (&tier("long_contxt = {}"), "4:1", "unknown table", "did you mean `long_context`?"),
        (&tier("fast = true"), "4:8", "must be a number", "how many times"),
        (&tier("long_context = 5"), "4:16", "must be a table", "above = 200_000"),
        (&tier("long_context = { input = 1, output = 2 }"), "4:1", "has no `above`", "above = 200_000"),
        (&tier("[M]\ninput = 1\noutput = 2"), "4:2", "another spelling", "give each model once"),
    ] {
        let home = Home::new();
        home.write("config/prices.toml", text);
        let place = format!("config/prices.toml:{place}");
        assert_mentions(&home.refusal(Prices::load(&home.dirs)), &[&place, message, help]);
    }
}
