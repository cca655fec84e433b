//! AWS's credentials and endpoints, as the environment gives them. S3 and SSM share them.

use object_store::aws::AmazonS3Builder;

use crate::diagnostic::{Result, error};

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn builder_from_environment() -> AmazonS3Builder {
    for name in ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"] {
        if let Some(value) = variable(name) {
            crate::secret::add(&value);
        }
    }
    AmazonS3Builder::from_env()
}

/// One that takes the place of AWS's own. `service` is `S3` or `SSM`.
pub fn endpoint(service: &str) -> Result<Option<String>> {
    let names = [
        &format!("AWS_ENDPOINT_URL_{service}"),
        "AWS_ENDPOINT_URL",
        "AWS_ENDPOINT",
    ];
    let Some(endpoint) = names.into_iter().find_map(variable) else {
        return Ok(None);
    };
    if !reqwest::Url::parse(&endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return Err(error!(
            "the {service} endpoint `{endpoint}` is not an http or https URL"
        ));
    }
    Ok(Some(endpoint))
}
