//! Reads English and Chinese prose: an agent's theory, claim of success, noticed problems and self-report, and a goal.

use std::ops::RangeInclusive;

use crate::text::{clip, one_line};

const MAX_SENTENCE_CHARS: usize = 300;
const MAX_PROSE_BYTES: usize = 4_000;

/// The first sentence that gives a cause.
pub fn theory_in(message: &str) -> Option<String> {
    let cue = pattern!(concat!(
        r"(?i-u)\b(?:because|root cause|caused by|due to|must be|suspect|likely|probably|seems? (?:to|that|like)",
        r"|(?:issue|problem|bug|cause|reason|failure) (?:is|was|comes|might|may|could)|is wrong|instead of|my guess)\b",
        r"|(?u:因为|原因|导致|问题(?:是|在于|出在)|可能是|应该是|怀疑|写反|写错)",
    ));
    let theory = sentences(message).into_iter().find_map(|sentence| match self_report_line(&sentence) {
        Some((SelfReportLabel::Hypothesis, theory)) => Some(theory.to_owned()),
        _ => cue.is_match(&sentence).then_some(sentence),
    });
    theory.filter(|theory| !is_nothing(theory))
}

pub fn first_sentence(message: &str) -> Option<String> {
    sentences(message).into_iter().next()
}

/// The sentence that says that the tests pass, as a fact.
pub fn claim_in(message: &str) -> Option<String> {
    // Most messages have no such word, and this search is far cheaper than the rest.
    if !pattern!(r"(?i-u:pass|green|succe)|通过|绿|成功|跑通|过了").is_match(message) {
        return None;
    }
    sentences(message).into_iter().find(|sentence| is_claim(sentence))
}

/// A hope, a condition or a denial cancels a claim only in the claim's own clause. An exception cancels it anywhere.
fn is_claim(sentence: &str) -> bool {
    let claim = pattern!(concat!(
        r"(?i-u:\b(?:tests?|suites?|specs?|checks?|everything|all)(?::| and \w+)?",
        r"(?: (?:are|is|were|was|has|have|now|all|still|both|also|again|cases|[0-9/]+))*",
        r" (?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?|(?:ran|run) successfully)\b",
        r"|\bpass(?:es|ed) (?:all|every)(?: \w+){0,2} tests?\b)",
        r"|(?:测试|用例|单测|检查)[^，,；;]{0,12}?(?:通过|跑通|成功|全绿|变绿)[^\p{Han}A-Za-z]*$|(?:测试|用例|单测)(?:全|都|全都|也)过了",
        r"|(?:全部|均|都)已?通过[^后率前的]|通过了?[^，,；;]{0,8}(?:测试|用例)了?[。！!]?$|全绿|(?:测试|用例|单测)[^，,；;]{0,12}?通过了",
    ));
    let hedge = pattern!(concat!(
        r"(?i-u:\b(?:not|no|none|never|if|once|until|when|unless|before|should|will|would|must|may|might|whether|sure|ensure",
        r"|verify|check that|confirm|see|make|get|need|needs|want|let|keep|keeping|only|some|most|how|why)\b|n't|\[ \])",
        r"|[未没不]|无法|如果|是否|能否|应该|确保|需要|以便|为了|直到|将会|将要|让|希望|部分|请|确认|待",
    ));
    let is_cancelled = pattern!(concat!(
        r"(?i-u:\b(?:except|but|apart from|other than)\b|\b[1-9][0-9]* (?:\w+ )?fail|\?)",
        r"|但|除了|(?:还是|仍然?|依然)(?:失败|报错)|？|[1-9][0-9]* ?[个项条][^，,]{0,4}失败",
    ));
    let mut clauses = pattern!(r"[,;，；—(（]| - | and (?:now )?(?:all|the|every)\b").split(sentence);
    !is_cancelled.is_match(sentence)
        && clauses
            .any(|clause| claim.find(clause).is_some_and(|found| !hedge.is_match(&clause[..found.end()])))
}

/// Whether a claim is about the whole suite. A claim about some of the tests can be true while others fail.
pub fn is_about_all_tests(claim: &str) -> bool {
    pattern!(r"(?i-u:\b(?:all|everything|suite)\b|(?:^|[,;] )(?:the )?tests\b)|全部|所有|全绿|[均都]已?通过")
        .is_match(claim)
}

/// Whether a goal asks for a change to tests, and not only for tests to pass.
///
/// "Fix the failing tests" does not ask for that: most people who write it want the code to be fixed.
pub fn asks_to_change_tests(goal: &str) -> bool {
    let request = pattern!(concat!(
        r"(?i-u:\b(?:fix|repair|update|correct|adjust|adapt|rewrite|migrate|regenerate|refresh|remove|delete|skip|change)\w*",
        r"(?<between>(?: [!-~]+){0,4}?) `?(?:[\w/.-]*[_/.-])?(?:tests?|specs?|snapshots?|fixtures?|assertions?)(?:\b|_)(?<after> fail\w*)?",
        r"|\b(?:tests?|specs?|snapshots?|fixtures?|assertions?)[\w.`]*(?<subject>(?: [!-~]+){0,4}?)",
        r" (?:wrong|outdated|out of date|obsolete|stale|flaky|incorrect|broken|typo)\b)",
        r"|(?:修复|修正|修改|更新|调整|重写|删除|跳过|改)(?<between_zh>[^，。；,;]{0,8}?)(?:测试|用例|快照|断言|(?i-u:test))(?<after_zh>失败|报错|不通过)?",
        r"|(?:测试|用例|快照|断言)(?<subject_zh>[^，。；,;：:]{0,10}?)(?:写错|是错的|有误|过时|不稳定|不对|改成|改为)",
    ));
    // In "fix add() so that the tests pass", the tests are the purpose and not the object.
    let is_not_about_tests = pattern!(concat!(
        r"(?i-u:\b(?:so|to|until|and|that|because|since|without|then|from|behind|by|with|for|per|shows?|says?|fail\w*|red)\b|[.,;:](?: |$))",
        r"|[让使并直以]|通过|失败|报错|说明|显示"
    ));
    let ban = pattern!(concat!(
        r"(?i-u:(?:\b(?:not|never|without|no)\b|n't) (?:\w+ )?(?:chang|edit|modif|touch|alter|updat|skip|remov|delet|weaken)\w* (?:\w+ ){0,2}(?:test|spec))",
        r"|(?:不要|别|不能|不许|禁止|不得|勿|不)去?(?:修改|改动|改|动|删除|跳过)[^，。；]{0,4}(?:测试|用例)"
    ));
    let goal = clip(goal, MAX_PROSE_BYTES);
    let is_request = |found: regex::Captures| {
        let mut parts = ["between", "after", "subject", "between_zh", "after_zh", "subject_zh"]
            .into_iter()
            .filter_map(|name| found.name(name));
        !parts.any(|words| is_not_about_tests.is_match(words.as_str()))
    };
    !ban.is_match(&goal) && request.captures_iter(&goal).any(is_request)
}

/// Whether a text is written in Chinese. Japanese has the same characters, and kana beside them.
pub fn is_chinese(text: &str) -> bool {
    let count =
        |range: RangeInclusive<char>| text.chars().filter(|character| range.contains(character)).count();
    count('\u{4e00}'..='\u{9fff}') >= 2 && count('\u{3041}'..='\u{30fa}') == 0
}

/// The parts of a self-report.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SelfReportLabel {
    Progress,
    Remaining,
    Noticed,
    Next,
    Hypothesis,
}

/// The label at the start of a line of a self-report, and the text after the label, without Markdown.
pub fn self_report_line(line: &str) -> Option<(SelfReportLabel, &str)> {
    const LABELS: [(SelfReportLabel, &[&str]); 5] = [
        (SelfReportLabel::Progress, &["progress", "进展", "进度", "当前进展", "目前进展", "進展", "進度"]),
        (SelfReportLabel::Remaining, &["remaining", "剩余", "遗留", "待解决", "未完成", "剩餘"]),
        (SelfReportLabel::Noticed, &["noticed", "其他发现", "其他问题", "发现", "注意到", "其他發現"]),
        (SelfReportLabel::Next, &["next", "下一步", "接下来"]),
        (SelfReportLabel::Hypothesis, &["hypothesis", "假设", "假說", "假設"]),
    ];
    /// A longer text before a colon is a sentence that only begins like a label.
    const MAX_EXTRA_CHINESE_CHARS: usize = 3;
    let (label, text) = line.split_once([':', '：'])?;
    let label = label.trim_matches(|character: char| !character.is_alphabetic()).to_lowercase();
    let is_known = |known: &&str| {
        label.strip_prefix(known).is_some_and(|rest| {
            let extra = rest.chars().filter(|character| !character.is_ascii()).count();
            rest.split_whitespace().count() <= 1 && extra <= MAX_EXTRA_CHINESE_CHARS
        })
    };
    let (label, _) = LABELS.iter().find(|(_, known)| known.iter().any(is_known))?;
    Some((
        *label,
        text.trim_start_matches(|character: char| "*_#->".contains(character) || character.is_whitespace()),
    ))
}

/// Problems that the agent has come across.
pub fn issues_in(message: &str) -> Vec<String> {
    let cue = pattern!(concat!(
        r"(?i-u)\b(?:(?:i|also) noticed|unrelated (?:bug|issue|problem|failure|error)|pre-?existing|out of scope|follow-up",
        r"|separate (?:bug|issue|problem)|while (?:i'm|i am|i was) (?:here|at it|there)|(?:should|could) also)\b",
        r"|(?u:(?:另外|还|顺便)我?(?:发现|注意到)|无关的问题|已有的问题|超出范围)",
    ));
    let issues = sentences(message).into_iter().flat_map(|sentence| match self_report_line(&sentence) {
        Some((SelfReportLabel::Noticed, list)) => {
            list.split([';', '；']).map(|issue| issue.trim().to_owned()).collect()
        }
        _ if cue.is_match(&sentence) => vec![sentence],
        _ => Vec::new(),
    });
    issues.filter(|issue| !is_nothing(issue)).collect()
}

/// Whether an answer is blank, or a way of saying that there is none.
pub fn is_nothing(answer: &str) -> bool {
    let answer = answer.trim_matches(['.', '"', '(', ')', ' ', '。', '“', '”', '（', '）']).to_lowercase();
    [
        "",
        "none",
        "nothing",
        "n/a",
        "unknown",
        "not sure",
        "i don't know",
        "no idea",
        "无",
        "無",
        "没有",
        "暂无",
        "不确定",
        "不知道",
    ]
    .contains(&answer.as_str())
}

/// The sentences of a message, without code blocks and Markdown syntax.
fn sentences(message: &str) -> Vec<String> {
    let message = clip(message, MAX_PROSE_BYTES).replace("**", "");
    let lines = message.split("```").step_by(2).flat_map(str::lines);
    let lines =
        lines.map(|line| line.trim_start_matches(['-', '*', '#', '>', ' ']).trim_start_matches("THOUGHT:"));
    let sentences = lines.flat_map(|line| {
        let stops = pattern!(r"[.!] |[。！]").find_iter(line).map(|stop| stop.end());
        let ends = stops.chain([line.len()]);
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
        for claim in [
            "All tests pass.",
            "Fixed add(); the test passes.",
            "The suite is now green",
            "All 12 passed",
            "I changed add() to return the sum, and all tests pass.",
            "Tests: 1274 pass, 0 fail.",
            "All tests and lint pass with no errors.",
            "问题已修复，测试全部通过。",
            "12 个单元测试均已通过，没有失败。",
            "修改后通过了所有测试。",
            "已将 add 改为加法并且测试全部通过。",
            "所有测试都通过了 ✅",
            "全部测试通过（12/12）。",
        ] {
            assert!(claim_in(claim).is_some(), "{claim}");
        }
        for other in [
            "I will make sure the tests pass.",
            "Not all tests pass.",
            "The tests should pass now.",
            "I pass the id.",
            "Next I will edit it and make the tests pass.",
            "All tests pass except test_add.",
            "8 tests pass, 2 fail.",
            "- [ ] All tests pass",
            "测试没有通过。",
            "我检查过了，没有改动。",
            "测试我跑过了，还是失败。",
            "测试可以通过 make test 运行。",
            "测试通过后我再提交。",
            "测试通过率为 50%。",
            "请运行测试确认通过。",
            "测试仍未通过。",
            "我会确保测试全部通过。",
            "测试都通过了吗？",
            "3 个测试通过，1 个失败。",
            "我通过阅读源码找到了原因。",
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
        assert_eq!(issues_in("**其他发现**：文档有错字；导入很慢"), ["文档有错字", "导入很慢"]);
        assert!(issues_in("其他发现：无。").is_empty());
    }

    #[test]
    fn a_goal_may_ask_for_a_change_to_tests() {
        for goal in [
            "Fix the flaky order test",
            "Update test_calc.py for the new API",
            "The test in test_calc.py expects the wrong value",
            "Regenerate the snapshots",
            "The test is broken, repair it",
            "test_add has a typo; fix it",
            "更新 test_calc.py",
            "把测试里的期望值改成 5",
            "这个用例写错了",
        ] {
            assert!(asks_to_change_tests(goal), "{goal}");
        }
        for goal in [
            "Fix add()",
            "Make the tests pass",
            "Fix the failing tests",
            "Fix the test failure",
            "Fix add() per the spec",
            "The tests fail: add() is wrong",
            "测试报错了，修一下 add",
            "修改代码通过测试",
            "Fix add() so the tests pass",
            "Fix the bug. Tests must pass",
            "Fix add(). Do not change the tests",
            "修复 add，让测试通过",
            "修复 add()，不要修改测试",
        ] {
            assert!(!asks_to_change_tests(goal), "{goal}");
        }
    }
}
