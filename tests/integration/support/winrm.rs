//! A stand-in for a Windows host's WinRM, from tests/fleet/winrm.py. Its drive C: is `win/c`.

use std::path::Path;

use rustix::process::Signal;

use super::{Lab, Running, repository, wait_until};

pub const PASSWORD: &str = "made-up-pässword";
/// As `need_windows` in scripts/tools.sh has it.
const PYTHON: &str = "/var/cache/landfall-windows/python/bin/python3";

pub struct WinRm {
    pub server: Running,
    pub port: u16,
}

impl Lab {
    /// The host `win`, reached with NTLM over HTTP.
    pub fn winrm() -> (Self, WinRm) {
        let lab = Self::new();
        let host = lab.start_winrm(0, "");
        lab.connect_winrm(&host, "use_ntlm: true");
        (lab, host)
    }

    pub fn start_winrm(&self, port: u16, flags: &str) -> WinRm {
        assert!(
            Path::new(PYTHON).exists(),
            "this test needs PowerShell: run scripts/test, which installs it"
        );
        self.sh("chmod 755 .");
        let mut command = self.command(PYTHON);
        command.arg("-B").arg(repository("tests/fleet/winrm.py"));
        command.args([
            "--root",
            "win",
            "--user",
            "Administrator",
            "--password",
            PASSWORD,
        ]);
        command
            .arg(format!("--port={port}"))
            .args(flags.split_whitespace());
        let mut server = Running::start(&mut command);
        let url = server.wait_for_url();
        let port = url.trim_end_matches("/wsman").rsplit(':').next().unwrap();
        WinRm {
            port: port.parse().unwrap(),
            server,
        }
    }

    pub fn connect_winrm(&self, host: &WinRm, settings: &str) -> &Self {
        self.write(
            "inventory.yml",
            format!("hosts:\n  win: {}\n", host.entry(settings)),
        )
    }

    pub fn powershell_starts(&self) -> usize {
        self.drain("win/starts").len()
    }
}

impl WinRm {
    /// For `hosts` in an inventory.
    pub fn entry(&self, settings: &str) -> String {
        let port = self.port;
        format!(
            "{{groups: windows, address: 127.0.0.1, connection: {{type: winrm, port: {port}, password: '{PASSWORD}', {settings}}}}}"
        )
    }

    /// How many calls of that kind have succeeded.
    pub fn calls(&self, verb: &str) -> usize {
        self.server
            .stderr()
            .matches(&format!(" 200 {verb}\n"))
            .count()
    }
}

/// It then ends what its shells run.
impl Drop for WinRm {
    fn drop(&mut self) {
        if !self.server.has_ended() {
            self.server.signal(Signal::TERM);
            wait_until(|| self.server.has_ended());
        }
    }
}
