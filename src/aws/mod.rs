//! AWS's credentials, region and endpoints, from the environment or a profile. S3 and SSM share them.

mod credentials;
mod profile;

use std::sync::{Arc, LazyLock};

use object_store::aws::AmazonS3Builder;

use crate::diagnostic::Result;
use crate::environment::{self, check_endpoint, check_for_header, first_of};
use credentials::ProfileCredentials;
use profile::Profile;

static PROFILE: LazyLock<Result<Option<Profile>>> = LazyLock::new(Profile::find);

/// One for the process, so that a code of MFA is asked for only once.
static CREDENTIALS: LazyLock<Result<Option<Arc<ProfileCredentials>>>> =
    LazyLock::new(|| match profile()? {
        Some(profile) if profile.credential_source().is_some() => {
            Ok(Some(Arc::new(ProfileCredentials::new(profile)?)))
        }
        _ => Ok(None),
    });

fn profile() -> Result<Option<&'static Profile>> {
    PROFILE.as_ref().map(Option::as_ref).map_err(Clone::clone)
}

pub fn builder() -> Result<AmazonS3Builder> {
    environment::mask(&["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]);
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"] {
        check_for_header(name, &environment::variable(name).unwrap_or_default())?;
    }
    let mut builder = AmazonS3Builder::from_env();
    if let Some(region) = region()? {
        builder = builder.with_region(region);
    }
    if let Some(credentials) = CREDENTIALS.clone()? {
        builder = builder.with_credentials(credentials);
    }
    Ok(builder)
}

pub fn region() -> Result<Option<String>> {
    let of_profile = profile()?.and_then(|it| it.get("region"));
    let region = first_of(&["AWS_REGION", "AWS_DEFAULT_REGION"]).or(of_profile.map(Into::into));
    if let Some(region) = &region {
        check_for_header("AWS's region", region)?;
    }
    Ok(region)
}

/// One that takes the place of AWS's own. `service` is `S3` or `SSM`.
pub fn endpoint(service: &str) -> Result<Option<String>> {
    let of_service = format!("AWS_ENDPOINT_URL_{service}");
    let of_profile = profile()?.and_then(|it| it.endpoint(service));
    let endpoint =
        first_of(&[&of_service, "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]).or(of_profile.map(Into::into));
    if let Some(endpoint) = &endpoint {
        check_endpoint(service, endpoint)?;
    }
    Ok(endpoint)
}
