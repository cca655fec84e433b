//! `gs://`: Google Cloud Storage.

use std::time::Duration;

use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{BackoffConfig, ObjectStore, RetryConfig};

use super::cloud::{Cloud, Tag, client_settings, retries};
use crate::diagnostic::{Error, Result};
use crate::environment::{self, check_endpoint, check_for_header, first_of, variable};

pub const GOOGLE: Cloud = Cloud {
    scheme: "gs",
    open,
    tag: Tag::Generation,
    is_imitated: false,
    no_such_object: "NoSuchKey",
    fix: "check the bucket, and run `gcloud auth application-default login`, \
          or set GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_OAUTH_ACCESS_TOKEN",
};

const TOKENS: [&str; 2] = ["GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_BEARER_TOKEN"];

fn open(bucket: &str) -> Result<Box<dyn ObjectStore>> {
    environment::mask(&TOKENS);
    let mut builder = GoogleCloudStorageBuilder::from_env()
        .with_bucket_name(bucket)
        .with_retry(retries_for_over_a_second());

    let token = first_of(&TOKENS);
    if let Some(token) = &token {
        check_for_header("Google's access token", token)?;
        builder = builder.with_bearer_token(token);
    } else if let Some(key) = variable("GOOGLE_CREDENTIALS") {
        builder = with_service_account(builder, &key);
    }
    let emulator = emulator()?;
    if let Some(url) = &emulator {
        builder = builder
            .with_base_url(url)
            .with_skip_signature(token.is_none());
    }
    for (key, value) in client_settings(emulator.as_deref()) {
        builder = builder.with_config(GoogleConfigKey::Client(key), value);
    }
    Ok(Box::new(builder.build().map_err(Error::new)?))
}

/// Google refuses a second write to an object within a second.
fn retries_for_over_a_second() -> RetryConfig {
    RetryConfig {
        max_retries: 5,
        backoff: BackoffConfig {
            init_backoff: Duration::from_millis(350),
            max_backoff: Duration::from_secs(1),
            ..BackoffConfig::default()
        },
        ..retries()
    }
}

/// As for Terraform, `key` is a key file's path or its content.
fn with_service_account(
    builder: GoogleCloudStorageBuilder,
    key: &str,
) -> GoogleCloudStorageBuilder {
    if key.trim_start().starts_with('{') {
        builder.with_service_account_key(key)
    } else {
        builder.with_application_credentials(key)
    }
}

/// Google's own clients take it with or without a scheme.
fn emulator() -> Result<Option<String>> {
    let Some(mut url) = variable("STORAGE_EMULATOR_HOST") else {
        return Ok(None);
    };
    if !url.contains("://") {
        url = format!("http://{url}");
    }
    check_endpoint("Google", &url)?;
    Ok(Some(url.trim_end_matches('/').to_owned()))
}
