//! Extracts from an agent's English messages a theory, a claim of success, or a problem that it noticed.

use crate::text::{clip, one_line, pattern};

const MAX_SENTENCE_CHARS: usize = 300;
const MAX_PROSE_BYTES: usize = 4_000;

/// The first sentence that gives a cause.
pub fn theory_in(message: &str) -> Option<String> {
    let cue = pattern!(concat!(
        r"(?i-u)^hypothesis:|\b(?:because|root cause|caused by|due to|must be|suspect|likely|probably|seems? (?:to|that|like)",
        r"|(?:issue|problem|bug|cause|reason|failure) (?:is|was|comes|might|may|could)|is wrong|instead of|my guess)\b",
    ));
    let theory = sentences(message).into_iter().find(|sentence| cue.is_match(sentence))?;
    Some(without_label(&theory).to_owned()).filter(|theory| !is_nothing(theory))
}

pub fn first_sentence(message: &str) -> Option<String> {
    sentences(message).into_iter().next()
}

/// The sentence that says that the tests pass, as a fact.
pub fn claim_in(message: &str) -> Option<String> {
    let claim = pattern!(concat!(
        r"(?i-u)\b(?:tests?|suite|specs?|checks?|everything|all)(?: (?:are|is|now|all|still|cases|\d+))* ",
        r"(?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?)\b",
    ));
    let hedge = pattern!(
        r"(?i-u)\b(?:not|no|if|once|until|should|will|would|whether|sure|ensure|verify|check that|confirm|except|but|to)\b|n't|\?"
    );
    sentences(message).into_iter().find(|sentence| claim.is_match(sentence) && !hedge.is_match(sentence))
}

/// Problems that the agent has come across.
pub fn issues_in(message: &str) -> Vec<String> {
    let cue = pattern!(concat!(
        r"(?i-u)\b(?:(?:i|also) noticed|unrelated (?:bug|issue|problem|failure|error)|pre-?existing|out of scope|follow-up",
        r"|separate (?:bug|issue|problem)|while (?:i'm|i am|i was) (?:here|at it|there)|(?:should|could) also)\b",
    ));
    let issues =
        sentences(message).into_iter().flat_map(|sentence| match sentence.strip_prefix("Noticed:") {
            Some(list) => list.split(';').map(|issue| issue.trim().to_owned()).collect(),
            None if cue.is_match(&sentence) => vec![sentence],
            None => Vec::new(),
        });
    issues.filter(|issue| !is_nothing(issue)).collect()
}

/// Whether an answer is blank, or a way of saying that there is none.
pub fn is_nothing(answer: &str) -> bool {
    let answer = answer.trim_matches(['.', '"', '(', ')', ' ']).to_lowercase();
    ["", "none", "nothing", "n/a", "unknown", "not sure", "i don't know", "no idea"]
        .contains(&answer.as_str())
}

fn without_label(sentence: &str) -> &str {
    sentence.strip_prefix("Hypothesis:").unwrap_or(sentence).trim()
}

/// The sentences of a message, without code blocks and Markdown syntax.
fn sentences(message: &str) -> Vec<String> {
    let message = clip(message, MAX_PROSE_BYTES).replace("**", "");
    let lines = message.split("```").step_by(2).flat_map(str::lines);
    let lines =
        lines.map(|line| line.trim_start_matches(['-', '*', '#', '>', ' ']).trim_start_matches("THOUGHT:"));
    let sentences = lines.flat_map(|line| {
        let stops = memchr::memchr2_iter(b'.', b'!', line.as_bytes()).map(|stop| stop + 1);
        let ends = stops.filter(|end| line[*end..].starts_with(' ')).chain([line.len()]);
        let mut start = 0;
        ends.map(move |end| &line[std::mem::replace(&mut start, end)..end])
    });
    let sentences = sentences.map(|sentence| one_line(sentence, MAX_SENTENCE_CHARS));
    sentences.filter(|sentence| !sentence.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_theory_is_the_sentence_that_gives_a_cause() {
        assert_eq!(
            theory_in("Still red. It must be the types. I will cast.").unwrap(),
            "It must be the types."
        );
        assert_eq!(theory_in("Next: cast\n**Hypothesis:** add subtracts").unwrap(), "add subtracts");
        assert_eq!(theory_in("Hypothesis: none\n```\n# because\n```"), None);
    }

    #[test]
    fn a_hope_or_a_plan_is_no_claim() {
        for claim in
            ["All tests pass.", "Fixed add(); the test passes.", "The suite is now green", "All 12 passed"]
        {
            assert!(claim_in(claim).is_some(), "{claim}");
        }
        for other in [
            "I will make sure the tests pass.",
            "Not all tests pass.",
            "The tests should pass now.",
            "I pass the id.",
        ] {
            assert_eq!(claim_in(other), None, "{other}");
        }
    }

    #[test]
    fn issues_come_from_remarks_and_from_the_self_report() {
        let message = "Fixed. I also noticed that sub() has no test.\nNoticed: a typo in README; slow import";
        assert_eq!(
            issues_in(message),
            ["I also noticed that sub() has no test.", "a typo in README", "slow import"]
        );
        assert!(issues_in("Noticed: none.").is_empty());
    }
}
