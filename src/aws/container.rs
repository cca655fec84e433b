//! Credentials from `AWS_CONTAINER_CREDENTIALS_FULL_URI`. The object store crate asks there only if
//! the token is in a file.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use reqwest::Url;
use tokio::sync::Mutex;

use super::credentials::{Credentials, for_store};
use crate::diagnostic::{Result, deepest_cause, error};
use crate::environment::variable;

pub const URL: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
pub const TOKEN: &str = "AWS_CONTAINER_AUTHORIZATION_TOKEN";
/// The agents of ECS and EKS.
const AGENTS: [&str; 3] = ["169.254.170.2", "169.254.170.23", "fd00:ec2::23"];
const PATIENCE: Duration = Duration::from_secs(10);

pub struct ContainerCredentials {
    url: Url,
    last: Mutex<Option<Credentials>>,
}

impl ContainerCredentials {
    pub fn find() -> Result<Option<Self>> {
        let Some(written) = variable(URL) else {
            return Ok(None);
        };
        match Url::parse(&written) {
            Ok(url) if url.scheme() == "https" || is_nearby(&url) => Ok(Some(Self {
                url,
                last: Mutex::default(),
            })),
            _ => Err(error!(
                "{URL} must use https, or lead to this machine or the container's agent"
            )),
        }
    }

    async fn fetch(&self) -> Result<Credentials> {
        let failed = |cause: reqwest::Error| error!("{URL}: {}", deepest_cause(&cause));
        let client = super::http_client()?.timeout(PATIENCE).no_proxy().build();
        let mut request = client.map_err(failed)?.get(self.url.clone());
        if let Some(token) = variable(TOKEN) {
            request = request.header("authorization", token);
        }
        let answer = request.send().await.and_then(|it| it.error_for_status());
        let body = answer.map_err(failed)?.bytes().await.map_err(failed)?;
        // The parser's own message could quote a secret.
        let credentials: Credentials =
            serde_json::from_slice(&body).map_err(|_| error!("{URL} gave no credentials"))?;
        credentials.checked()
    }
}

/// Elsewhere the token and the keys would cross the network in the clear.
fn is_nearby(url: &Url) -> bool {
    let host = url.host_str().unwrap_or("").trim_matches(['[', ']']);
    let is_loopback = host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    is_loopback || host == "localhost" || AGENTS.contains(&host)
}

impl std::fmt::Debug for ContainerCredentials {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(URL)
    }
}

#[async_trait::async_trait]
impl CredentialProvider for ContainerCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut last = self.last.lock().await;
        let current = match last.take().filter(Credentials::is_fresh) {
            Some(fresh) => Ok(fresh),
            None => self.fetch().await,
        };
        *last = current.as_ref().ok().cloned();
        for_store(current)
    }
}
