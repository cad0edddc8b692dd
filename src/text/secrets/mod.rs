//! Hides credentials before text is stored or shown.
//!
//! A secret is recognised by its format, by the name or the flag before it, or by its value (`known`).
//! Looking random is never enough: hashes, ids and code that only handles a token must stay readable.

mod known;

use std::borrow::Cow;

use regex::{Captures, Regex};

use super::is_among;

#[cfg(test)]
pub use self::known::secrets_in_env_file;
pub use self::known::{learn_env_file, learn_variables};

const MASK: &str = "[masked]";
/// A name such as `SORT_KEY` ends in `_key` without one of these words, and may be harmless.
const SECRET_KEY_KINDS: &str =
    "api access secret private signing encryption app account client master license auth";

/// Replaces API keys, tokens, passwords and private keys with `[masked]`.
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    let private_key = pattern!(concat!(
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----",
        r"(?<secret>(?s:.*?)-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|(?:(?:\s|\\n)+[A-Za-z0-9+/=]{16,})+)",
    ));
    let issued_token = pattern!(concat!(
        r"(?-u)\b(?<secret>sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}",
        r"|glpat-[\w-]{20,}|xox[a-z]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35}|ya29\.[\w-]{20,}",
        r"|LTAI[A-Za-z0-9]{12,}|AKID[A-Za-z0-9]{28,}|SG\.[\w-]{20,}\.[\w-]{20,}|(?:whsec|gsk|dop_v1|shp(?:at|ss)|lin_api|sbp)_\w{20,}",
        r"|(?:xai|pplx|xapp|tvly)-[\w-]{20,}|hvs\.[\w-]{24,}|AGE-SECRET-KEY-\w{50,}",
        r"|(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-[\w-]{50,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",
    ));
    let url_password = pattern!(r#"://[^\s/:@"']*:(?<secret>[^\s/"']+)@"#);
    // Each alternative has one group, for the secret. In these positions, any value is a secret.
    let placed_value = pattern!(concat!(
        // A program's own flag for a password.
        r#"(?-u:\b)(?:mysql[a-z]*|mariadb[a-z-]*|7za?|rar)(?: [^\n|;&]*?)? -p('[^'\n]+'|"[^"\n]+"|[^\s'"]+)"#,
        r#"|(?-u:\b)(?:sshpass|login|mongo[a-z]*)(?: [^\n|;&]*?)? -p ?('[^'\n]+'|"[^"\n]+"|[^\s'"-][^\s'"]*)"#,
        r#"|(?-u:\b)(?:redis-cli(?: [^\n|;&]*?)? -a|(?:sqlcmd|zip|unzip|mosquitto_[a-z]+|ipmitool)(?: [^\n|;&]*?)? -P"#,
        r#"|ldap[a-z]+(?: [^\n|;&]*?)? -w) ('[^'\n]+'|"[^"\n]+"|[^\s'"]+)"#,
        r#"|(?:(?-u:\b)(?:curl|https?)(?: [^\n|;]*?)? (?:-[a-zA-Z]*[ua]|--user|--proxy-user|--auth))[ =]?['"]?[^\s:'"/]*:([^\s'"/][^\s'"]*)"#,
        r#"|(?: -(?:store|key)pass | -pass(?:in|out)? pass:|(?-u:\b)htpasswd -[a-zA-Z]*b[a-zA-Z]* \S+ \S+ )([^\s'"]+)"#,
        r#"|(?-u:\b)(?:echo|printf) (?:-n )?('[^'\n]+'|"[^"\n]+"|[^\s'"|]+) *\| *(?:sudo -S|chpasswd|[^\n|;]*--password-stdin)"#,
        // SQL, XML and HTTP.
        r#"|(?i-u:\b(?:password|identified(?: with \w+)? by)) +\\?'([^'\\\n]+)"#,
        r"|<(?i-u:[\w:.-]*(?:password|passwd|pwd|secret|token|(?:api|app|access|secret)[_-]?key))>([^<\s][^<\n]*)</",
        r#"|(?i-u:\bcookie): *([A-Za-z0-9_.-]+=[^\n'"]+)"#,
        // URLs that are themselves a credential.
        r"|://hooks\.[A-Za-z0-9.-]+/(?:[A-Za-z0-9]+/)+([A-Za-z0-9_-]{16,})",
        r"|/(?:webhooks?|hook)/(?:[0-9]+/)?([A-Za-z0-9_-]{30,})|/bot([0-9]{6,}:[A-Za-z0-9_-]{30,})",
        r"|[?&](?i-u:key|sig|signature|x-amz-signature|code)=([A-Za-z0-9%_+/=-]{20,})",
        r"|https?://([A-Za-z0-9_.~%-]{20,})(?::[^\s/@]*)?@",
        // A sentence in Chinese.
        r"|(?:密码|口令|密钥|秘钥|令牌|密碼|金鑰)(?:是|为|為)? *[：:=]? *[“「]?([!#-&*-~][!#-&(-~]{3,})",
    ));
    let sentence = pattern!(
        r#"(?i-u:\b(?:password|passphrase|token|secret|api key) is:?) ["'`]?(?<secret>[^\s"'`]{6,})"#
    );
    let header = pattern!(concat!(
        r#"(?i-u)(?<header>authorization["']?\s*[:=]\s*["']?)?"#,
        r"\b(?<scheme>bearer|basic|token) +(?<secret>[\w.~+/=-]{6,})",
    ));
    let named_value = pattern!(concat!(
        r"(?<name>(?i-u:[\w-]*(?:password|passwd|passphrase|secret|token|credentials?",
        r"|(?:api|access|secret|private|signing|encryption|app|account|client|master|license|auth|subscription)[_-]?key",
        r"|_key|_pass|_pw|_auth|pwd)))",
        r#"(?<separator>["']?[ \t]*[:=][ \t]*| )(?<quote>\\?["'])?"#,
        r#"(?<secret>[^\s"'\\&;,`]+)(?<tail>(?:[&;,][^\s"'\\&;,`=]+)+(?m:\r?$))?(?<rest>[^"'\n=:]*["'])?"#,
    ));

    let mut text = Cow::Borrowed(text);
    known::mask(&mut text);
    mask(&mut text, private_key, |found| secret_if(found, true));
    mask(&mut text, issued_token, |found| {
        // Long kebab-case names can start with `sk-` too.
        secret_if(found, found["secret"].contains(|c: char| c.is_ascii_digit() || c.is_uppercase()))
    });
    mask(&mut text, url_password, |found| secret_if(found, !is_placeholder(&found["secret"])));
    mask(&mut text, placed_value, placed_secret);
    mask(&mut text, sentence, |found| {
        secret_if(found, has_digit(&found["secret"]) && !is_placeholder(&found["secret"]))
    });
    mask(&mut text, header, |found| {
        let is_bare_bearer = found["scheme"].eq_ignore_ascii_case("bearer") && looks_issued(&found["secret"]);
        secret_if(found, found.name("header").is_some() || is_bare_bearer)
    });
    mask(&mut text, named_value, named_secret);
    text
}

type Span = std::ops::Range<usize>;

/// Masks the range that `secret_in` gives for each match of `pattern`.
fn mask(text: &mut Cow<str>, pattern: &Regex, secret_in: impl Fn(&Captures) -> Option<Span>) {
    // Nearly all text has no match, and `is_match` is faster than a search for groups.
    if !pattern.is_match(text) {
        return;
    }
    let mut masked = String::new();
    let mut copied = 0;
    let mut searched = 0;
    while let Some(found) = pattern.captures_at(text, searched) {
        if let Some(secret) = secret_in(&found) {
            masked.push_str(&text[copied..secret.start]);
            masked.push_str(MASK);
            copied = secret.end;
            searched = secret.end;
        } else if let Some(space) = found.name("separator").filter(|separator| separator.as_str() == " ") {
            // In "the token API_KEY=x", the harmless match ends with the start of a real one.
            searched = space.end();
        } else {
            searched = found.name("secret").unwrap_or(found.get_match()).end();
        }
    }
    if copied > 0 {
        masked.push_str(&text[copied..]);
        *text = Cow::Owned(masked);
    }
}

/// The range of the group `secret`, if `is_secret`.
fn secret_if(found: &Captures, is_secret: bool) -> Option<Span> {
    if is_secret { Some(found.name("secret")?.range()) } else { None }
}

fn placed_secret(found: &Captures) -> Option<Span> {
    let group = found.iter().skip(1).flatten().next()?;
    let value = group.as_str().trim_matches(['"', '\'']);
    let start = group.start() + usize::from(group.as_str().starts_with(['"', '\'']));
    // With no colon, the Chinese word for "password" may start a technical term, as in 密码hash.
    let lead = &found[0][..group.start() - found.get_match().start()];
    let is_term = !lead.is_ascii() && !lead.contains(['：', ':', '=', '是', '为', '為']) && !has_digit(value);
    (!value.is_empty() && !is_placeholder(value) && !is_term).then_some(start..start + value.len())
}

/// The value in `NAME=value`, `"name": "value"` or `--name value`, unless it looks like code or prose.
fn named_secret(found: &Captures) -> Option<Span> {
    let name = &found["name"];
    let separator = &found["separator"];
    let value = &found["secret"];
    let is_quoted = found.name("quote").is_some();
    let is_flag = name.starts_with("--");
    let is_variable = !name.contains(char::is_lowercase);
    let lowercase = name.to_ascii_lowercase();
    let password_endings = ["password", "passwd", "passphrase", "secret", "pwd", "_pass"];
    let is_password = password_endings.iter().any(|end| lowercase.ends_with(end));
    let is_any_key =
        lowercase.ends_with("_key") && !SECRET_KEY_KINDS.split(' ').any(|kind| lowercase.contains(kind));
    let is_code = !is_quoted && value.contains(['(', '[']);
    let is_folder = lowercase.ends_with("pwd") && value.starts_with(['/', '~']);
    if is_placeholder(value) || is_code || is_folder {
        return None;
    }
    let is_secret = if separator == " " && !is_flag {
        // As in `aws configure set` and `.netrc`. In prose a plain word follows the name, and in code an assignment.
        let is_opaque = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte));
        !is_any_key
            && is_opaque
            && has_digit(value)
            && (looks_issued(value) || (is_password && value.len() >= 8))
    } else if is_any_key {
        is_variable && looks_issued(value)
    } else if is_flag || (is_variable && separator == "=") {
        !value.starts_with('-')
    } else if is_quoted {
        is_password || is_variable || looks_issued(value)
    } else {
        let is_attribute = value
            .split_once('.')
            .is_some_and(|(owner, _)| !has_digit(owner) && owner.starts_with(char::is_alphabetic));
        !is_attribute && (looks_issued(value) || (is_password && has_digit(value) && value.len() >= 6))
    };
    let mut secret = secret_if(found, is_secret)?;
    // In a file, unlike in a command, a separator does not end the value.
    secret.end = found.name("tail").map_or(secret.end, |tail| tail.end());
    if is_quoted && let Some(rest) = found.name("rest") {
        secret.end = rest.end() - 1 - usize::from(rest.as_str().ends_with("\\\""));
    }
    Some(secret)
}

fn is_placeholder(value: &str) -> bool {
    value.starts_with(['$', '{', '<', '%', '*', '=', ':', '>'])
        || value.starts_with(MASK)
        || is_among(value, "true false null none None True False 0 1 ...")
}

fn looks_issued(value: &str) -> bool {
    value.len() >= 12 && has_digit(value) && value.contains(char::is_alphabetic)
}

fn has_digit(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit())
}

/// Masks each word together with the flag before it, since only the flag may show that the word is a secret.
pub fn masked_command(words: &[String]) -> Vec<String> {
    let before = [""].into_iter().chain(words.iter().map(String::as_str));
    let mask = |(before, word): (&str, &String)| {
        let flag = if before.starts_with('-') { format!("{before} ") } else { String::new() };
        let both = mask_secrets(&format!("{flag}{word}")).into_owned();
        both.strip_prefix(&flag).map_or_else(|| mask_secrets(word).into_owned(), str::to_owned)
    };
    before.zip(words).map(mask).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_masked() {
        for (text, masked) in [
            ("export OPENAI_API_KEY=abc && run", "export OPENAI_API_KEY=[masked] && run"),
            ("PGPASSWORD='two words' psql", "PGPASSWORD='[masked]' psql"),
            ("set the token DB_PASS=x", "set the token DB_PASS=[masked]"),
            ("postgres://app:p@ss@db.example/x", "postgres://app:[masked]@db.example/x"),
            ("curl -H 'Authorization: Bearer abcdef'", "curl -H 'Authorization: Bearer [masked]'"),
            (r#"{"password": "open sesame", "n": 1}"#, r#"{"password": "[masked]", "n": 1}"#),
            ("login --token abc --user me", "login --token [masked] --user me"),
            ("x-api-key: 0a1b2c3d4e5f6g", "x-api-key: [masked]"),
            ("/v1?access_token=0a1b2c3d4e5f6g&n=2", "/v1?access_token=[masked]&n=2"),
            ("password: hunter2", "password: [masked]"),
        ] {
            assert_eq!(mask_secrets(text), masked);
            assert_eq!(mask_secrets(masked), masked);
        }
    }

    #[test]
    fn a_secret_is_known_by_where_it_stands() {
        for form in [
            "mysql -uroot -p{} -e 'select 1'",
            "mysqldump -p'{}' app",
            "curl -s -u admin:{} https://example.com",
            "curl --user=admin:{}",
            "sshpass -p {} ssh host",
            "redis-cli -h db -a {} ping",
            "docker login -u me -p {}",
            "unzip -P {} a.zip",
            "openssl rsa -passin pass:{}",
            "echo '{}' | sudo -S true",
            "echo {} | docker login --password-stdin",
            "htpasswd -bc users me {}",
            "-H 'Cookie: {}'",
            "https://hooks.chat.example/services/T000/B000/{}",
            "https://files.example/a?sig={}&n=1",
            "git clone https://{}@git.example/x.git",
            "AccountName=a;AccountKey={};Suffix=b",
            "aws configure set aws_secret_access_key {}",
            "machine example.com login me password {}",
            "ALTER USER app WITH PASSWORD '{}'",
            "CREATE USER app IDENTIFIED BY '{}';",
            "<db.password>{}</db.password>",
            "AccessKeySecret = {}",
            "appKey: {}",
            "pwd: {}",
            "the password is {}",
            "连数据库，密码：{}，谢谢",
            "密钥是 {}",
        ] {
            let secret =
                if form.contains("Cookie") { "id=Vb7mQ2xLp9sTn4wKe8Rz" } else { "Vb7mQ2xLp9sTn4wKe8Rz" };
            let masked = form.replace("{}", MASK);
            assert_eq!(mask_secrets(&form.replace("{}", secret)), masked);
            assert_eq!(mask_secrets(&masked), masked);
        }
        assert_eq!(
            mask_secrets("password: Vb7.mQ2\nDB_PASS=a;b1c\nnext"),
            "password: [masked]\nDB_PASS=[masked]\nnext"
        );
    }

    #[test]
    fn issued_tokens_are_known_by_their_shape() {
        for prefix in ["sk-ant-", "ghp_", "github_pat_", "xoxb-", "npm_", "sk_live_"] {
            assert_eq!(mask_secrets(&format!("got {prefix}{} back", "a1B2".repeat(9))), "got [masked] back");
        }
    }

    #[test]
    fn a_private_key_is_masked_even_when_its_end_is_cut_off() {
        let (kind, body) = ("RSA PRIVATE KEY-----", "QUJD".repeat(16));
        let expected = format!("-----BEGIN {kind}[masked]\nok");
        assert_eq!(mask_secrets(&format!("-----BEGIN {kind}\n{body}\n-----END {kind}\nok")), expected);
        assert_eq!(mask_secrets(&format!("-----BEGIN {kind}\n{body}\n{body}\nok")), expected);
    }

    #[test]
    fn code_hashes_and_prose_are_left_alone() {
        for text in [
            "let token = lexer.next_token();",
            "fn login(password: &str, api_key: String)",
            "connect(password=password, token=self.oauth2_token)",
            "if token == 'identifier' { Token::Name }",
            "API_KEY=$API_KEY MAX_TOKENS=4096 SORT_KEY=name",
            "SECRET_KEY = os.environ['SECRET_KEY']",
            "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
            "The bearer token expires, and basic authentication is off.",
            "mkdir -p build && mysql -uroot -p app; docker run -p 8080:80 -u 1000:1000 app",
            "git clone ssh://git@example.com/a; curl -u $USER:$PASS http://localhost:80/a",
            "PWD=/home/me/app2 pwd: /srv/app2",
            "The password is required. 密码hash 和 密码错误",
            "SyntaxError: unexpected token: identifier",
            "http://localhost:8080/@scope/name sk-learn-compatible-estimator-api",
        ] {
            assert!(matches!(mask_secrets(text), Cow::Borrowed(_)), "{}", mask_secrets(text));
        }
    }
}
