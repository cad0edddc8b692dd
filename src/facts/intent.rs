//! What a person's prompt means for the task.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    /// The prompt names a new subject. It becomes a task when the agent makes a call for it.
    Request,
    /// The prompt answers the agent's question, or accepts what the agent has proposed.
    Answer,
    /// Such as "continue", or a correction of the course.
    FollowUp,
    Thanks,
    /// The prompt says that the work is wrong, or still fails.
    Complaint,
}
