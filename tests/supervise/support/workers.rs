//! Workers for a plan, without a network: an `ssh` that starts a shell with another home and an empty environment.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::Project;

impl Project {
    /// Each worker's home is `~/HOST`. In a worker's commands, `$HEAD` is our home and `$WORKER` is the host.
    pub fn add_workers(&self, hosts: &[&str]) {
        let path = self.shell("echo $PATH");
        // Without the head's own `~/tools`.
        let inherited = path.trim().split_once(':').unwrap().1;
        self.write_program("tools/ssh", include_str!("ssh.sh"));
        for host in hosts {
            let variables =
                format!("PATH=\"$HOME/bin:{inherited}\" HEAD='{}' WORKER={host}", self.home.display());
            self.write(
                &format!("../home/{host}/.profile"),
                format!("printf 'Welcome!'; export {variables}\n"),
            );
        }
    }

    /// `path` is relative to the home.
    pub fn write_program(&self, path: &str, script: &str) {
        self.write(&format!("../home/{path}"), script);
        fs::set_permissions(self.home.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Ends the latest link to a worker, and refuses new links. Its runs go on.
    pub fn cut_off(&self, host: &str) {
        self.run(&format!("cd ~/{host}; touch down; kill -KILL $(tail -n 1 links)"));
    }

    pub fn reconnect(&self, host: &str) {
        self.shell(&format!("rm ~/{host}/down"));
    }
}
