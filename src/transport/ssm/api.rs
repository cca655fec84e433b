//! Signed calls to SSM's API.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use hyper::header::CONTENT_TYPE;
use object_store::aws::{AwsAuthorizer, AwsCredentialProvider};
use serde_json::Value;

use super::instance::Instance;
use super::pace::Pace;
use crate::aws;
use crate::diagnostic::{Error, deepest_cause};
use crate::environment::check_for_header;
use crate::transport::refusal::Refusal;

const CALL_PATIENCE: Duration = Duration::from_secs(30);
const THROTTLING_PATIENCE: Duration = Duration::from_secs(120);
pub const CREDENTIALS_FIX: &str = "check AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
                                   and that they allow ssm:SendCommand and ssm:GetCommandInvocation";

/// One for all hosts, which share its credentials and its rate.
static API: LazyLock<Result<Api, Refusal>> = LazyLock::new(Api::new);

pub struct Api {
    client: reqwest::Client,
    credentials: AwsCredentialProvider,
    /// By `Action`.
    paces: [Pace; 2],
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    SendCommand,
    GetCommandInvocation,
}

pub enum Failure {
    /// AWS has said no, so nothing was done.
    Refused { code: String, message: String },
    /// It is not known what AWS has done.
    Unanswered(String),
    /// It could not be made.
    Unsent(Refusal),
}

impl Api {
    pub fn shared() -> Result<&'static Self, Refusal> {
        API.as_ref().map_err(Refusal::clone)
    }

    fn new() -> Result<Self, Refusal> {
        let unusable = |failure: Error| Refusal::fatal(failure.message, CREDENTIALS_FIX);
        // The store is never called. It is only the way to its chain of credentials.
        let store = aws::builder()
            .map_err(unusable)?
            .with_bucket_name("none")
            .build();
        let client = aws::http_client()
            .map_err(unusable)?
            .timeout(CALL_PATIENCE)
            .redirect(reqwest::redirect::Policy::none())
            // A call that meets a connection that AWS has just closed could not be repeated.
            .pool_idle_timeout(Duration::from_secs(4))
            .build();
        Ok(Self {
            client: client.map_err(|cause| Refusal::not_up(deepest_cause(&cause)))?,
            credentials: store
                .map_err(|cause| no_credentials(&cause))?
                .credentials()
                .clone(),
            paces: [Pace::new(), Pace::new()],
        })
    }

    /// It is repeated only while AWS throttles it.
    pub async fn call(
        &self,
        action: Action,
        instance: &Instance,
        input: &Value,
    ) -> Result<Value, Failure> {
        let pace = &self.paces[action as usize];
        let started = Instant::now();
        loop {
            let turn_given = pace.wait_for_turn().await;
            match self.call_once(action, instance, input).await {
                Err(Failure::Refused { code, .. })
                    if code == "ThrottlingException" && started.elapsed() < THROTTLING_PATIENCE =>
                {
                    pace.slow_down(turn_given);
                }
                outcome => {
                    pace.speed_up();
                    return outcome;
                }
            }
        }
    }

    async fn call_once(
        &self,
        action: Action,
        instance: &Instance,
        input: &Value,
    ) -> Result<Value, Failure> {
        let request = self
            .signed(action, instance, input)
            .await
            .map_err(Failure::Unsent)?;
        let unanswered = |cause: reqwest::Error| Failure::Unanswered(deepest_cause(&cause));
        let response = request.send().await.map_err(unanswered)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unanswered)?;
        let output = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        match output["__type"].as_str() {
            _ if status.is_success() => Ok(output),
            Some(code) if status.is_client_error() => {
                let message = output["message"].as_str().or(output["Message"].as_str());
                Err(Failure::Refused {
                    code: code.rsplit('#').next().unwrap_or(code).to_owned(),
                    message: message.unwrap_or_default().to_owned(),
                })
            }
            _ => Err(Failure::Unanswered(format!("HTTP {status}"))),
        }
    }

    async fn signed(
        &self,
        action: Action,
        instance: &Instance,
        input: &Value,
    ) -> Result<reqwest::RequestBuilder, Refusal> {
        let credential = self
            .credentials
            .get_credential()
            .await
            .map_err(|cause| no_credentials(&cause))?;
        let texts = [&credential.key_id, &instance.region];
        for text in texts.into_iter().chain(&credential.token) {
            check_for_header("AWS's key id, token or region", text)
                .map_err(|failure| Refusal::fatal(failure.message, CREDENTIALS_FIX))?;
        }
        let body = input.to_string();
        let mut request = hyper::Request::post(&instance.endpoint)
            .header(CONTENT_TYPE, "application/x-amz-json-1.1")
            .header("x-amz-target", format!("AmazonSSM.{action:?}"))
            .body(body.clone().into())
            .map_err(|cause| Refusal::fatal(cause, "check `region` and AWS_ENDPOINT_URL"))?;
        AwsAuthorizer::new(&credential, "ssm", &instance.region)
            .try_authorize(&mut request, None)
            .map_err(|cause| no_credentials(&cause))?;
        let headers = request.headers().clone();
        Ok(self
            .client
            .post(&instance.endpoint)
            .headers(headers)
            .body(body))
    }
}

fn no_credentials(cause: &object_store::Error) -> Refusal {
    Refusal::fatal(
        format!("there are no AWS credentials ({})", deepest_cause(cause)),
        CREDENTIALS_FIX,
    )
}
