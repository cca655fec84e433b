//! The user's arguments for Terraform, sorted into those for `plan` and those for `apply`.

use crate::diagnostic::{Result, error};

#[derive(Default)]
pub struct Arguments {
    pub plan: Vec<String>,
    /// What applying any saved plan takes.
    pub apply: Vec<String>,
    /// A saved plan does not keep ephemeral variables, so applying it takes them again.
    pub variables: Vec<String>,
    pub auto_approve: bool,
    pub is_destroy: bool,
}

/// These may have their value in the next word.
const WITH_VALUE: [&str; 11] = [
    "var",
    "var-file",
    "target",
    "target-file",
    "exclude",
    "exclude-file",
    "replace",
    "invoke",
    "generate-config-out",
    "parallelism",
    "lock-timeout",
];

impl Arguments {
    /// `plan -destroy` ignores `TF_CLI_ARGS_destroy`, where a `-target` would be lost, so the
    /// variables are read here and hidden from Terraform.
    pub fn sort(verb: &str, given: &[String]) -> Result<Self> {
        let mut words = Vec::new();
        for name in [
            "TF_CLI_ARGS",
            "TF_CLI_ARGS_plan",
            &format!("TF_CLI_ARGS_{verb}"),
        ] {
            let line = std::env::var(name).unwrap_or_default();
            words.extend(shell_words::split(&line).map_err(|e| error!("{name}: {e}"))?);
        }
        let mut sorted = Self {
            is_destroy: verb == "destroy",
            ..Self::default()
        };
        let mut words = words.into_iter().chain(given.iter().cloned());
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                sorted.plan.push(word);
                continue;
            }
            let flag = word.trim_start_matches('-');
            let (flag, value) = match flag.split_once('=') {
                Some((flag, value)) => (flag, Some(value)),
                None => (flag, None),
            };
            let mut whole = vec![word.clone()];
            if value.is_none() && WITH_VALUE.contains(&flag) {
                whole.extend(words.next());
            }
            match flag {
                "auto-approve" => sorted.auto_approve = switch(flag, value)?,
                "destroy" => sorted.is_destroy = switch(flag, value)?,
                "input" | "detailed-exitcode" => {}
                "out" | "state" | "state-out" | "chdir" => {
                    return Err(error!(
                        "Terraform's `-{flag}` cannot be used here: \
                         landfall saves the plan and reads the folder's own state"
                    ));
                }
                "parallelism" | "lock-timeout" | "lock" | "no-color" | "compact-warnings" => {
                    sorted.apply.extend_from_slice(&whole);
                    sorted.plan.extend(whole);
                }
                "var" | "var-file" => {
                    sorted.variables.extend_from_slice(&whole);
                    sorted.plan.extend(whole);
                }
                _ => sorted.plan.extend(whole),
            }
        }
        if verb == "destroy" && !sorted.is_destroy {
            return Err(error!("`tf destroy` cannot take `-destroy=false`").hint("use `tf apply`"));
        }
        if sorted.is_destroy {
            sorted.plan.insert(0, "-destroy".into());
        }
        Ok(sorted)
    }
}

/// As Go reads a boolean flag.
fn switch(flag: &str, value: Option<&str>) -> Result<bool> {
    match value {
        None | Some("1" | "t" | "T" | "true" | "True" | "TRUE") => Ok(true),
        Some("0" | "f" | "F" | "false" | "False" | "FALSE") => Ok(false),
        Some(other) => Err(error!(
            "Terraform's `-{flag}` takes true or false, not `{other}`"
        )),
    }
}
