//! The built-in actions: on whole machines, or on a `local` host where they need only files.

mod accounts;
mod asking;
mod contract;
mod download;
mod edits;
mod exclusive;
mod git;
mod never_a_change;
mod packages;
mod refusals;
mod services;
mod unpack;
mod web_server;

use serde_json::{Value, json};

use crate::support::{Lab, repository};

const SECRET: &str = "canary-5b1e77";
/// cron needs it escaped.
const SECRET_PERCENT: &str = "canary%with%signs";
/// In the form that the kernel takes for TCP Fast Open.
const SECRET_KEY: &str = "0badcafe-0badf00d-0ddba115-5ca1ab1e";

/// One host of type `local`, whose login folder is `homes/a`.
fn local_host() -> Lab {
    let lab = Lab::local(&["a"]);
    lab.sh("mkdir -p homes/a");
    lab
}

/// One machine, with the tests' helpers on it and secrets among its outputs.
fn machine() -> Lab {
    let lab = Lab::machines(1);
    lab.sh(&format!(
        "cp {}/* {}",
        repository("tests/fixtures/actions").display(),
        lab.on_machine("/opt")
    ));
    lab.write(&lab.on_machine("/srv/password"), SECRET);
    let mut outputs: Value = serde_json::from_str(&lab.read("machines/outputs.json")).unwrap();
    for (name, value) in [
        ("secret", SECRET),
        ("secret_key", SECRET_KEY),
        ("secret_percent", SECRET_PERCENT),
    ] {
        outputs[name] = json!({"sensitive": true, "type": "string", "value": value});
    }
    lab.write("machines/outputs.json", outputs.to_string());
    lab
}

/// A script that sees helpers.sh.
fn helped(script: &str) -> String {
    format!(". /opt/helpers.sh\n{script}")
}

const NOTHING: [&str; 0] = [];
