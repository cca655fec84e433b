//! The variables of Ansible's `winrm` connection, with its defaults.

use super::connection::Variables;
use crate::connection::Key;

/// Without their `ansible_`, the winning spelling first.
pub const VARIABLES: &[(Key, &[&str])] = &[
    (Key::User, &["winrm_user", "user", "ssh_user"]),
    (Key::Port, &["winrm_port", "port", "ssh_port"]),
    (
        Key::Password,
        &["winrm_password", "winrm_pass", "password", "ssh_pass"],
    ),
];

/// Each with the values that landfall obeys.
const CHOICES: [(&str, &[&str]); 5] = [
    ("winrm_scheme", &["http", "https"]),
    ("winrm_server_cert_validation", &["validate", "ignore"]),
    ("winrm_path", &["/wsman", "wsman"]),
    ("winrm_proxy", &[]),
    ("winrm_cert_pem", &[]),
];

pub fn settings(variables: &mut Variables) -> Vec<(Key, String)> {
    for (name, obeyed) in CHOICES {
        if let Some(value) = variables.get(Key::Https, &[name])
            && !obeyed.contains(&value.as_str())
        {
            variables.refuse(name, &value);
        }
    }
    let mut settings = variables.settings(VARIABLES);
    let is_https = match variables.get(Key::Https, &["winrm_scheme"]) {
        Some(scheme) => scheme == "https",
        None => !settings.contains(&(Key::Port, "5985".into())),
    };
    if !settings.iter().any(|(key, _)| *key == Key::Port) {
        settings.push((Key::Port, "5986".into()));
    }
    let validation = variables.get(Key::Insecure, &["winrm_server_cert_validation"]);
    let uses_ntlm = uses_ntlm(variables);
    let encryption = variables.get(Key::UseNtlm, &["winrm_message_encryption"]);
    if encryption.as_deref() == Some("always") && !uses_ntlm {
        variables.refuse("winrm_message_encryption", "always");
    }
    settings.extend([
        (Key::Https, is_https.to_string()),
        (
            Key::Insecure,
            (validation.as_deref() == Some("ignore")).to_string(),
        ),
        (Key::UseNtlm, uses_ntlm.to_string()),
    ]);
    if is_https {
        settings.extend(variables.settings(&[(Key::CacertFile, &["winrm_ca_trust_path"])]));
    }
    settings
}

/// Of a list of transports, the first that landfall has counts.
fn uses_ntlm(variables: &mut Variables) -> bool {
    let Some(written) = variables.get(Key::UseNtlm, &["winrm_transport"]) else {
        return false;
    };
    for transport in written.split(|c: char| !c.is_alphabetic()) {
        match transport {
            "ntlm" => return true,
            "basic" | "plaintext" | "ssl" => return false,
            _ => {}
        }
    }
    variables.refuse("winrm_transport", &written);
    false
}
