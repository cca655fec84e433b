//! Drives the real binary against real sshd, OpenTofu and MinIO, all on loopback.

mod adhoc;
mod ansible;
mod bastions;
mod commands;
mod crashes;
mod discovery;
mod docs;
mod faults;
mod files;
mod hooks;
mod host_keys;
mod import;
mod layers;
mod logins;
mod model;
mod order;
mod remote_state;
mod reruns;
mod rules;
mod secrets;
mod state;
mod support;
mod terraform;
mod upgrade;
mod validation;
