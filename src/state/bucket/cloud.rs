//! What differs from one cloud's store to another's, and the settings that they share.

use std::time::Duration;

use object_store::{ClientConfigKey, ObjectStore, RetryConfig};

use crate::diagnostic::Result;

pub struct Cloud {
    pub scheme: &'static str,
    /// Takes the bucket's name.
    pub open: fn(&str) -> Result<Box<dyn ObjectStore>>,
    pub tag: Tag,
    /// Other stores speak its protocol, and some of them ignore conditions.
    pub is_imitated: bool,
    /// The code of its answer for an object that is missing from a bucket that exists.
    pub no_such_object: &'static str,
    /// What to look into when a call fails.
    pub fix: &'static str,
}

/// What a conditional write goes by.
#[derive(Clone, Copy)]
pub enum Tag {
    ETag,
    Generation,
}

/// `endpoint` takes the place of the cloud's own.
pub fn client_settings(endpoint: Option<&str>) -> Vec<(ClientConfigKey, &'static str)> {
    // Nothing watches an idle connection between our calls, and a conditional write that meets a
    // closed one is not retried.
    let mut settings = vec![(ClientConfigKey::PoolMaxIdlePerHost, "0")];
    if endpoint.is_some_and(|url| url.starts_with("http://")) {
        settings.push((ClientConfigKey::AllowHttp, "true"));
    }
    settings
}

pub fn retries() -> RetryConfig {
    RetryConfig {
        max_retries: 4,
        retry_timeout: Duration::from_secs(20),
        ..RetryConfig::default()
    }
}
