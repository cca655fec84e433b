//! A stand-in for SSM's Run Command, from tests/fleet/ssm.py. Its folder is `ssm`.

use super::{Lab, Running, repository, require};

pub const LINUX_ID: &str = "i-0123456789abcdef0";
pub const WINDOWS_ID: &str = "i-0123456789abcdef1";

/// It serves for as long as this is kept.
pub struct Ssm(#[expect(dead_code, reason = "it is only kept")] Running);

impl Lab {
    /// The host `cloud`, which is the fleet's first, and is reached only through SSM.
    pub fn ssm(flags: &str) -> (Self, Ssm) {
        let mut lab = Self::fleet(1, &[]);
        let ssm = lab.start_ssm(&format!("--linux {LINUX_ID}=fleet/hosts/host-0 {flags}"));
        lab.write(
            "inventory.yml",
            format!("hosts:\n  cloud: {{id: {LINUX_ID}, connection: {{type: ssm}}}}\n"),
        );
        (lab, ssm)
    }

    pub fn start_ssm(&mut self, flags: &str) -> Ssm {
        self.sh("chmod 755 .");
        let mut command = self.command(require("python3"));
        command
            .arg("-B")
            .arg(repository("tests/fleet/ssm.py"))
            .arg("ssm");
        let mut server = Running::start(command.args(flags.split_whitespace()));
        self.use_ssm_at(&server.wait_for_url());
        Ssm(server)
    }

    /// Credentials and endpoint are always explicit, so that nothing asks a metadata address.
    pub fn use_ssm_at(&mut self, url: &str) {
        let variables = [
            ("AWS_ACCESS_KEY_ID", "landfall-test"),
            ("AWS_SECRET_ACCESS_KEY", "made-up-password"),
            ("AWS_REGION", "eu-west-1"),
            ("AWS_ENDPOINT_URL_SSM", url),
        ];
        self.environment
            .extend(variables.map(|(name, value)| (name.into(), value.into())));
    }

    /// The lines of its log that are of that kind, as in `command`.
    pub fn ssm_log(&self, kind: &str) -> Vec<String> {
        let log = self.read_if_there("ssm/log").unwrap_or_default();
        log.lines()
            .filter(|line| line.starts_with(kind))
            .map(String::from)
            .collect()
    }
}
