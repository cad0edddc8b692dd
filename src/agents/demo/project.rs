//! The demo's scratch repository: a price calculator whose bug is not where it seems to be.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use crate::workspace::create_repository;

/// The changes to the default budget, as `--set` would give them.
pub const BUDGET: [&str; 5] = [
    "limits.steps=20",
    "limits.files=4",
    "limits.test_rounds=8",
    r"commands.test=['^\./check\.sh']",
    // With no terminal there is nobody to answer the form.
    "unattended.action=replan",
];

const FILES: [(&str, &str); 4] = [
    ("rates.sh", "# Percent.\nTAX_RATE=2\n"),
    ("tax.sh", "tax() { echo $(($1 * TAX_RATE / 100)); }\n"),
    ("price.sh", ". ./rates.sh\n. ./tax.sh\ntotal() { echo $(($1 + $(tax \"$1\"))); }\n"),
    (
        "check.sh",
        "#!/bin/sh\n. ./price.sh\nactual=$(total 500)\n\
         [ \"$actual\" = 600 ] || { echo \"FAIL total_includes_tax: expected 600, got $actual\"; exit 1; }\n\
         echo 'ok total_includes_tax'\n",
    ),
];

pub fn create_project(folder: &Path) -> Result<()> {
    for (name, content) in FILES {
        fs::write(folder.join(name), content)?;
    }
    fs::set_permissions(folder.join("check.sh"), fs::Permissions::from_mode(0o755))?;
    // Without a commit, the agent's first edit would be reported as a loss of the person's work.
    create_repository(folder)
}
