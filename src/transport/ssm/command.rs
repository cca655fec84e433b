//! One Run Command, from sending it to its output.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::api::{Action, Api, CREDENTIALS_FIX, Failure};
use super::instance::Instance;
use crate::connection::Platform;
use crate::transport::refusal::{Refusal, RefusalKind};

/// The least that AWS allows.
const DELIVERY_SECONDS: u64 = 30;
const EXECUTION_SECONDS: u64 = 60;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const AGENT_FIX: &str = "check the host's `id` and `region`, that it has an instance profile for SSM, and that its agent runs";

pub struct CommandId(String);

/// It is never sent again unless AWS has said that it was not taken.
pub async fn send(
    instance: &Instance,
    platform: Platform,
    script: &str,
) -> Result<CommandId, Refusal> {
    let document = match platform {
        Platform::Unix => "AWS-RunShellScript",
        Platform::Windows => "AWS-RunPowerShellScript",
    };
    let input = json!({
        "InstanceIds": [instance.id],
        "DocumentName": document,
        "Comment": "landfall",
        "TimeoutSeconds": DELIVERY_SECONDS,
        "Parameters": {"commands": [script], "executionTimeout": [EXECUTION_SECONDS.to_string()]},
    });
    let output = Api::shared()?
        .call(Action::SendCommand, instance, &input)
        .await?;
    match output["Command"]["CommandId"].as_str() {
        Some(id) => Ok(CommandId(id.to_owned())),
        None => Err(Failure::Unanswered("it names no command".into()).into()),
    }
}

/// What it has printed, or the first 24,000 characters of that.
pub async fn output(instance: &Instance, CommandId(id): &CommandId) -> Result<String, Refusal> {
    let input = json!({"CommandId": id, "InstanceId": instance.id});
    let deadline = Instant::now() + Duration::from_secs(DELIVERY_SECONDS + EXECUTION_SECONDS);
    let mut pause = FIRST_PAUSE;
    loop {
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause.mul_f32(1.4));
        let is_last_try = Instant::now() > deadline;
        match Api::shared()?
            .call(Action::GetCommandInvocation, instance, &input)
            .await
        {
            Ok(invocation) if is_under_way(&invocation) && !is_last_try => {}
            Ok(invocation) => return output_of(&invocation),
            // It takes a moment to show.
            Err(Failure::Refused { code, .. })
                if code == "InvocationDoesNotExist" && !is_last_try => {}
            Err(Failure::Unanswered(_)) if !is_last_try => {}
            Err(failure) => return Err(failure.into()),
        }
    }
}

fn is_under_way(invocation: &Value) -> bool {
    matches!(
        invocation["Status"].as_str(),
        Some("Pending" | "InProgress" | "Delayed" | "Cancelling")
    )
}

fn output_of(invocation: &Value) -> Result<String, Refusal> {
    let text = |name: &str| invocation[name].as_str().unwrap_or_default().trim();
    match (text("Status"), text("StandardErrorContent")) {
        ("Success", _) => Ok(text("StandardOutputContent").to_owned()),
        // It was our script that failed.
        ("Failed", said) if !said.is_empty() && invocation["ResponseCode"] != -1 => {
            Err(Refusal::fatal(
                format!(
                    "SSM could not run a shell there: {}",
                    said.replace('\n', "; ")
                ),
                "see what a host needs, in docs/ssm.md",
            ))
        }
        (status, _) => {
            let problem = format!("SSM's command is {status} ({})", text("StatusDetails"));
            Err(Refusal::new(RefusalKind::NotUp, problem, AGENT_FIX))
        }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let (code, message) = match failure {
            Failure::Unsent(refusal) => return refusal,
            Failure::Unanswered(why) => {
                let fix = "check `region`, and the way from this machine to AWS";
                return Self::new(
                    RefusalKind::NoRoute,
                    format!("no answer from SSM: {why}"),
                    fix,
                );
            }
            Failure::Refused { code, message } => (code, message),
        };
        let problem = format!("SSM says {code}: {message}");
        match code.as_str() {
            "InvalidInstanceId" => Self::new(
                RefusalKind::NotUp,
                "it is not registered with SSM, or not online (InvalidInstanceId)",
                AGENT_FIX,
            ),
            "ThrottlingException" => Self::new(RefusalKind::NoRoute, problem, "lower --forks"),
            "UnsupportedPlatformType" => Self::fatal(
                problem,
                "set `target_platform` to what the host runs: windows or unix",
            ),
            _ => Self::fatal(problem, CREDENTIALS_FIX),
        }
    }
}
