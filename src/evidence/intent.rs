//! Tells whether a person's prompt begins a new task, or belongs to the task that the agent has been working on.
//!
//! A prompt begins a task if it names a new subject. Thanks, a go-ahead, an answer and a complaint name none.

use std::collections::HashSet;

use crate::facts::Intent;
use crate::text::is_among;

/// People say what they think of the work at the start of a prompt. Pasted output and long requests follow.
const OPENING_CHARS: usize = 200;
/// A longer prompt is a request of its own, also after a question.
const LONGEST_ANSWER_CHARS: usize = 400;
const SHORT_ANSWER_WORDS: usize = 3;

const PRAISE: &str = "thanks thank thx ty cheers great good nice perfect excellent awesome cool lgtm works worked \
    working fine brilliant wonderful amazing better fixed passes passed";
/// Words that tell the agent to go on with its work or to deliver it, and words that only join a sentence.
const NO_SUBJECT: &str = "a about again ahead all alright also and any anyway are at be both but by can carry change \
    changes commit continue could did do does doing done everything finish fix for from get go going got hello hey \
    hi hm hmm i i'm if in is it it's its job just k keep left let let's lets look looks lot make me message more \
    much my next no nope not now of off oh ok okay on once one open please pls plz pr proceed push raise ready \
    really remaining rerun rest resume retry right run seems ship so sound sounds start step stop suite sure task \
    test tests that that's the them then there these this those time to too try up us very wait was we well what \
    where will with work would y yeah yep yes you your yup";

/// `last_message` is what the agent said last before the prompt.
pub fn intent_of(prompt: &str, last_message: Option<&str>) -> Intent {
    let prompt = prompt.trim().to_lowercase().replace('’', "'");
    let opening: String = prompt.chars().take(OPENING_CHARS).collect();
    let question = last_message.and_then(closing_question);
    if is_complaint(&opening) {
        Intent::Complaint
    } else if subjects(&prompt).is_empty() && is_praise(&prompt) {
        Intent::Thanks
    } else if question.is_some_and(|question| is_answer(&prompt, &question)) || is_agreement(&prompt) {
        Intent::Answer
    } else if subjects(&prompt).is_empty() || refers_back(&opening) {
        Intent::FollowUp
    } else {
        Intent::Request
    }
}

/// A complaint says that something is wrong, and ties that to the agent's work: "still", "again", "that", "you".
/// "The login is broken" has no such tie, and may be the start of a task.
fn is_complaint(opening: &str) -> bool {
    let english = pattern!(
        r"(?x)
        \bstill\b[^.!?\n]{0,25}?
            \b(?:fail\w*|broken?|crash\w*|hang\w*|errors?|wrong|red|missing|slow|empty|happen\w*|see(?:ing)?|get(?:ting)?
                |show(?:s|ing)|says?|throw\w*|there|same|no|not|\w+n'?t)\b
        | \b(?:fail\w*|broken?|crash\w*|errors?|wrong)\ (?:again|still)\b
        | (?:^|[,.!]\ )(?:\w+\ )?(?:i\ (?:get|see)\ )?(?:the\ )?(?:exact\ )?same\ (?:error|problem|issue|failure|bug|thing\ happens)\b
        | (?:^|[,.!]\ |^\w+\ )(?:(?:that|this|it|your\ \w+|the\ fix)\ )?(?:did|does|do|is|'s)?\ ?(?:n'?t|not)\ (?:work|fix|help|compil|build|pass)\w*
        | \b(?:that|this|it)(?:'s|\ is|\ was|\ looks)\ (?:\w+\ )?(?:wrong|incorrect|broken|worse|not\ (?:right|correct|what|fixed))\b
        | \bnot\ what\ i\ (?:asked|meant|want|said)
        | \byou(?:'ve|\ have)?\ (?:just\ )?(?:broke|broken|missed|forgot|ignored|misunderstood|didn'?t|did\ not|haven'?t)\b
        | \bnow\ (?:\w+\ ){0,3}(?:fails?|failing|broken|crash(?:es|ing))\b | \b(?:fails?|failing|broken|crashes)\ now\b
        | ^(?:\w+,?\ ){0,2}(?:the\ )?(?:ci|build|tests?|lint|it)\ (?:is\ |are\ |has\ )?(?:failed|failing|fails?|broke)\b
        | ^(?:\w+,?\ ){0,2}(?:revert|undo)\ (?:that|this|those|these|it|your)\b
        | ^(?:\w+,?\ )?(?:something(?:'s|\ is)?\ wrong|no\ luck|no\ change|nothing\ changed)"
    );
    let chinese = pattern!(
        r"(?x)
        (?:还是|仍然|依然|依旧|仍旧|照样|还在|又)[^，。！？\n]{0,6}?(?:不行|不对|不能|不通过|不过|不好使|不工作|不生效|没|失败|报错|出错|错|挂|崩|坏|一样|老样子|有问题)
        | (?:没有?|未)(?:修好|修复|解决|改好|改对|生效|效果|变化)(?:[，。！？啊呀吧\s]|$)
        | ^(?:这样?|那样?|你)?(?:不对|不行|没用|错了|搞错了|改错了|理解错了)
        | 不是我(?:想?要的|的意思) | (?:改|弄|搞)(?:坏|挂|崩)了 | 问题(?:还在|依旧|依然存在|仍然存在)
        | ^(?:同样|一样)的(?:错误|问题|报错)"
    );
    // A wish, a condition or a question about the future is no report: "make sure that it still doesn't crash".
    let is_not_reported = |before: &str| {
        let sentence = before.rsplit(['.', '!', '\n', '。', '！']).next().unwrap_or_default();
        pattern!(r"\b(?:if|whether|when(?:ever)?|unless|should|must|ensure|make sure|so that|will|would|can still|could still|do we|can we)\b|如果|要是|假如|是否|确保|保证").is_match(sentence)
    };
    let mut found = english.find_iter(opening).chain(chinese.find_iter(opening));
    found.any(|found| !is_not_reported(&opening[..found.start()]))
}

fn is_praise(prompt: &str) -> bool {
    words(prompt).any(|word| is_among(word, PRAISE)) && !prompt.contains('?')
        || pattern!("谢|不错|很好|太好|完美|辛苦|没问题了|可以了|好了|搞定|👍|🙏|🎉").is_match(prompt)
}

/// "Yes" or "do it" accepts what the agent has proposed, also where the agent asked no question.
fn is_agreement(prompt: &str) -> bool {
    let agrees = pattern!(
        r"^(?:y|yes|yeah|yep|yup|sure|(?:(?:ok|okay|please|let'?s),? )*(?:do (?:it|that|so)|go ahead|go for it))\b|^(?:是的|对的?|可以|行|同意|就这么|就这样|按你说的|照你说的|开始吧|改吧|做吧)(?:[，。！\s办做来改吧]|$)"
    );
    agrees.is_match(prompt) && !moves_on(prompt)
}

/// The last lines of a message, if they ask for something other than the next task.
fn closing_question(message: &str) -> Option<String> {
    const CLOSING_LINES: usize = 6;
    let lines: Vec<&str> =
        message.lines().rev().filter(|line| !line.trim().is_empty()).take(CLOSING_LINES).collect();
    // Only the options to choose from may follow the question.
    let is_option = |line: &&&str| pattern!(r"^\s*(?:[-*•]|\(?\w[.)、])\s*").is_match(line);
    let asking = lines.iter().find(|line| line.contains(['?', '？']) || !is_option(line))?.to_lowercase();
    let is_open_offer = pattern!(
        r"anything else|what(?:'s| is)? next|what (?:else|would you like|can i|should i do next)|how can i help|还有(?:什么|其他|别的)|接下来(?:做|要)|有什么可以"
    );
    (asking.contains(['?', '？']) && !is_open_offer.is_match(&asking))
        .then(|| lines.join("\n").to_lowercase())
}

fn is_answer(prompt: &str, question: &str) -> bool {
    if moves_on(prompt) || prompt.chars().count() > LONGEST_ANSWER_CHARS {
        return false;
    }
    let chooses = pattern!(
        r"^(?:no|nope|ok|okay|both|neither|either|option|the (?:first|second|third|last|former|latter)|use|go with|keep|leave|skip)\b|^\(?(?:\d+|[a-e])\b(?:[.),:]|$| [-–])|^(?:不|好|用|选|都|第[一二三四\d]|方案|保留)"
    );
    // A question that yes or no cannot answer leaves the agent unable to go on, so the next prompt is the answer.
    let needs_facts = pattern!(
        r"\b(?:which|what|where|who|how)\b[^.!\n]*\?|, or\b[^.!\n]*\?|(?:哪|什么|多少|还是|怎么)[^。！\n]*[?？]"
    );
    let own = subjects(prompt);
    let is_order = pattern!(r"^(?:add|create|write|implement|make|fix|remove|delete|refactor|rename|update)\b|^(?:请|帮我|添加|新增|实现|修复|删除|重构|写|加)").is_match(prompt);
    let repeats_question = own.intersection(&subjects(question)).count() * 2 >= own.len();
    chooses.is_match(prompt)
        || repeats_question
        || (!is_order && (needs_facts.is_match(question) || own.len() <= SHORT_ANSWER_WORDS))
}

/// Whether the prompt says that a new subject follows.
fn moves_on(prompt: &str) -> bool {
    let mark = pattern!(
        r"(?:^|[,.!;] )(?:and |ok |okay )?(?:now|next|new task|unrelated|separately|moving on|another thing|forget (?:that|it))\b(.*)|(?:^|[，。！；])(?:现在|接下来|另外|下一个任务|新任务|换个)(.*)"
    );
    mark.captures(prompt)
        .and_then(|found| found.get(1).or(found.get(2)))
        .is_some_and(|rest| !subjects(rest.as_str()).is_empty())
}

/// A correction of the course, or a question about what the agent has just done.
fn refers_back(opening: &str) -> bool {
    let corrects = pattern!(
        r"^(?:no|nope|wait|but|actually|instead|i meant?|don'?t)\b|^(?:不是|不要|别|等等|等一下|我是说|我的意思)"
    );
    let asks = pattern!(
        r"^(?:why|what|how|where|is|are|do|does|did|can you explain|explain)\b[^.!\n]*\b(?:this|that|these|those|it)\b|^(?:why|what|how|where)?\s*did you\b|(?:为什么|为啥)[^。]*(?:这|那|你)|^(?:解释一下|说明一下)[^。]*(?:这|那|刚才)"
    );
    !moves_on(opening) && (corrects.is_match(opening) || asks.is_match(opening))
}

/// The words that could name something to work on. Chinese has no spaces, so each pair of characters is a word.
fn subjects(text: &str) -> HashSet<String> {
    let no_subject = pattern!(
        "谢谢|多谢|感谢|辛苦|不错|很好|太好|完美|没问题|看起来|看着|可以|搞定|继续|接着|往下|重试|再试|试试|一次|一下|一遍|提交|推送|代码|改动|修改|运行|测试|完成|剩下|下一步|开始|非常|你好|[请吧了的啊呀哦嗯好行对是你我做干跑再并且就都先把它这个那很挺]"
    );
    let text = no_subject.replace_all(text, " ");
    let mut found = HashSet::new();
    for word in words(&text).filter(|word| !is_among(word, NO_SUBJECT) && !is_among(word, PRAISE)) {
        let characters: Vec<char> = word.chars().collect();
        if word.is_ascii() || characters.len() == 1 {
            found.insert(word.to_owned());
        } else {
            found.extend(characters.windows(2).map(String::from_iter));
        }
    }
    found
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"[a-z0-9_]+(?:'[a-z]+)?|[\w--[a-z0-9_]--\p{Mark}]+").find_iter(text).map(|found| found.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_all(intent: Intent, last_message: &str, prompts: &[&str]) {
        let wrong =
            prompts.iter().map(|it| (*it, intent_of(it, Some(last_message)))).filter(|it| it.1 != intent);
        assert_eq!(wrong.collect::<Vec<_>>(), []);
    }

    #[test]
    fn a_prompt_with_no_new_subject_stays_in_the_task() {
        assert_all(
            Intent::Thanks,
            "Done.",
            &["thanks, looks good", "Great, that works!", "LGTM 👍", "谢谢，看起来不错", "好了"],
        );
        assert_all(
            Intent::FollowUp,
            "Done.",
            &[
                "continue",
                "Please go on.",
                "commit and push",
                "run the tests again",
                "继续",
                "提交一下吧",
                "?",
            ],
        );
        assert_all(
            Intent::FollowUp,
            "Done.",
            &["no, use a map", "Why did you pick a lock?", "为什么这里用锁？"],
        );
        assert_all(Intent::Answer, "I would use a map.", &["yes", "ok, do it", "Go ahead.", "就这么办"]);
    }

    #[test]
    fn a_new_subject_is_a_request_also_after_thanks() {
        let requests = [
            "Add subtract()",
            "thanks! now add a README",
            "yes. Next, rename the module",
            "The login page is broken, fix it",
            "Fix the failing tests in the parser",
            "Make sure that it still doesn't crash on empty input",
            "We still need a changelog",
            "谢谢，接下来加一个减法函数",
            "登录页面报错，修复一下",
            "如果还是失败就跳过缓存",
            "Ajoute une fonction",
        ];
        assert_all(Intent::Request, "Done. Anything else?", &requests);
    }

    #[test]
    fn a_complaint_ties_a_fault_to_the_work() {
        let complaints = [
            "still failing",
            "It’s still not working",
            "That didn't work.",
            "doesn't work",
            "same error",
            "you broke the build",
            "now the login fails",
            "that's not what I asked for",
            "还是不行",
            "还是报错啊",
            "不对，结果应该是 5",
            "问题还在",
            "没修好",
        ];
        assert_all(Intent::Complaint, "Fixed. Shall I commit?", &complaints);
    }

    #[test]
    fn an_answer_needs_a_question() {
        let question = "Which database should I use?\n\n1. Postgres\n2. SQLite";
        assert_all(Intent::Answer, question, &["2", "Postgres", "the staging one on port 5433", "用 SQLite"]);
        assert_all(Intent::Request, question, &["Forget that, write a README", "Add a dark theme"]);
        assert_all(Intent::Request, "I have added it.", &["Postgres"]);
        assert_all(Intent::Answer, "要用整数还是浮点数？", &["浮点数", "保留两位小数"]);
        assert_all(Intent::Answer, "Do you want docstrings too?", &["no", "add docstrings"]);
        assert_all(Intent::Request, "Do you want docstrings too?", &["Add multiply() to calc.py"]);
    }
}
