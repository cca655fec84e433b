//! AWS's credentials and endpoints, as the environment gives them. S3 and SSM share them.

use object_store::aws::AmazonS3Builder;

use crate::diagnostic::Result;
use crate::environment::{self, check_endpoint, first_of};

pub fn builder_from_environment() -> AmazonS3Builder {
    environment::mask(&["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]);
    AmazonS3Builder::from_env()
}

pub fn region() -> Option<String> {
    first_of(&["AWS_REGION", "AWS_DEFAULT_REGION"])
}

/// One that takes the place of AWS's own. `service` is `S3` or `SSM`.
pub fn endpoint(service: &str) -> Result<Option<String>> {
    let of_service = format!("AWS_ENDPOINT_URL_{service}");
    let endpoint = first_of(&[&of_service, "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]);
    if let Some(endpoint) = &endpoint {
        check_endpoint(service, endpoint)?;
    }
    Ok(endpoint)
}
