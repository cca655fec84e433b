//! AWS's credentials, region and endpoints, from the environment or a profile. S3 and SSM share them.

mod container;
mod credentials;
mod profile;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use object_store::aws::{AmazonS3Builder, AwsCredentialProvider};
use object_store::{Certificate, ClientOptions};

use crate::diagnostic::{Error, Result, error};
use crate::environment::{self, check_endpoint, check_for_header, first_of, variable};
use crate::text::{parse_bool, resolve};
use container::ContainerCredentials;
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
    environment::mask(&[
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        container::TOKEN,
    ]);
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"] {
        check_for_header(name, &variable(name).unwrap_or_default())?;
    }
    let mut options = ClientOptions::new();
    for authority in authorities(Certificate::from_pem_bundle)? {
        options = options.with_root_certificate(authority);
    }
    let mut builder = AmazonS3Builder::new().with_client_options(options);
    // `from_env` would take a variable that is empty for one that is set.
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("AWS_")
            && let Ok(key) = name.to_lowercase().parse()
            && let Some(value) = variable(&name)
        {
            builder = builder.with_config(key, value);
        }
    }
    if let Some(region) = region()? {
        builder = builder.with_region(region);
    }
    if let Some(credentials) = own_credentials()? {
        builder = builder.with_credentials(credentials);
    }
    Ok(builder)
}

/// `None` where the object store crate finds them by itself.
fn own_credentials() -> Result<Option<AwsCredentialProvider>> {
    if let Some(of_profile) = CREDENTIALS.clone()? {
        return Ok(Some(of_profile));
    }
    const FOUND_BY_CRATE: [&[&str]; 5] = [
        &["AWS_ACCESS_KEY_ID"],
        &["AWS_SECRET_ACCESS_KEY"],
        &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
        &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
        &[container::URL, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
    ];
    let are_set = |names: &[&str]| names.iter().all(|name| variable(name).is_some());
    if FOUND_BY_CRATE.into_iter().any(are_set) {
        return Ok(None);
    }
    if let Some(of_container) = ContainerCredentials::find()? {
        return Ok(Some(Arc::new(of_container)));
    }
    if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| parse_bool(&it) == Some(true)) {
        return Err(error!(
            "there are no credentials for AWS, and AWS_EC2_METADATA_DISABLED rules out the instance's role"
        ));
    }
    Ok(None)
}

/// For the calls that the object store crate does not make.
pub fn http_client() -> Result<reqwest::ClientBuilder> {
    let authorities = authorities(reqwest::Certificate::from_pem_bundle)?;
    Ok(reqwest::Client::builder().tls_certs_merge(authorities))
}

/// Those of `AWS_CA_BUNDLE`, which are trusted beside the system's.
fn authorities<C, E>(parse: fn(&[u8]) -> Result<Vec<C>, E>) -> Result<Vec<C>> {
    let of_profile = profile()?.and_then(|it| it.get("ca_bundle"));
    let Some(written) = variable("AWS_CA_BUNDLE").or(of_profile.map(Into::into)) else {
        return Ok(Vec::new());
    };
    let path = resolve(Path::new(""), &written);
    let bundle =
        std::fs::read(&path).map_err(|cause| Error::io("read the CA bundle", &path, cause))?;
    match parse(&bundle) {
        Ok(authorities) if !authorities.is_empty() => Ok(authorities),
        _ => Err(error!(
            "the CA bundle {written} holds no certificates in PEM form"
        )),
    }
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
