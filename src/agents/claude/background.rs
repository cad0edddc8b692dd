//! The end of a background command, which no hook reports. A notification names its exit code and output file.

use std::path::Path;

use crate::agents::log::tail::open_regular;
use crate::agents::tools::tagged;
use crate::facts::{CallId, CallResult, Finality};
use crate::os::command::read_end;

/// Reads the file that the notification names, so a replay must not call this.
pub fn result_in(notification: &str) -> Option<CallResult> {
    let tag = |name: &str| tagged(notification.strip_prefix("<task-notification>")?, name);
    let id = CallId(tag("tool-use-id")?.to_owned());
    let exit_code = tag("summary")?
        .rsplit_once("exit code ")
        .and_then(|(_, code)| code.trim_end_matches(')').parse().ok());
    let Some(code) = exit_code else {
        return Some(CallResult {
            finality: Finality::Interrupted,
            ..CallResult::of(id, String::new(), None)
        });
    };
    let output = tag("output-file").and_then(|path| read_end(open_regular(Path::new(path))?).ok());
    Some(CallResult { exit_code, ..CallResult::of(id, output.unwrap_or_default(), Some(code == 0)) })
}
