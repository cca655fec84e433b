//! The few calls that state makes to an S3 bucket.

use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{
    ClientConfigKey, ObjectStore, ObjectStoreExt, PutMode, PutPayload, RetryConfig, UpdateVersion,
};

use crate::aws;
use crate::diagnostic::{Error, Kind, Result, deepest_cause, error};

pub struct Bucket {
    pub url: String,
    prefix: Path,
    store: AmazonS3,
    runtime: tokio::runtime::Runtime,
}

pub struct Object {
    pub content: Vec<u8>,
    pub tag: String,
}

pub enum Put {
    /// With the new tag.
    Stored(String),
    /// The object is not as the caller expected, but this, if it is still there.
    Conflict(Option<Object>),
}

impl Bucket {
    pub fn open(url: &str) -> Result<Self> {
        let Some(rest) = url.strip_prefix("s3://") else {
            return Err(error!(
                "state can be in a folder or at s3://BUCKET/PREFIX, not at `{url}`"
            ));
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty()
            || !bucket
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        {
            return Err(error!("`{url}` names no valid bucket"));
        }
        let builder = builder_from_environment()?.with_bucket_name(bucket);
        let failed = |cause: &dyn std::fmt::Display| error!("cannot use {url}: {cause}");
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|e| failed(&e))?;
        Ok(Self {
            url: url.trim_end_matches('/').to_owned(),
            prefix: prefix.into(),
            store: builder.build().map_err(|e| failed(&e))?,
            runtime,
        })
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain([name.into()]).collect()
    }

    fn failed(&self, action: &str, name: &str, cause: &object_store::Error) -> Error {
        let said = in_few_words(cause);
        error!("cannot {action} {}/{name}: {said}", self.url)
            .of_kind(Kind::Io)
            .hint(
                "check the bucket, and AWS_ACCESS_KEY_ID, \
                 AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL",
            )
    }

    pub fn get(&self, name: &str) -> Result<Option<Object>> {
        let fetched = self.runtime.block_on(async {
            let object = self.store.get(&self.path(name)).await?;
            Ok(Object {
                tag: object.meta.e_tag.clone().unwrap_or_default(),
                content: object.bytes().await?.into(),
            })
        });
        match fetched {
            // A missing bucket is a 404 too, and must not pass for an empty state.
            Err(object_store::Error::NotFound { source, .. })
                if source.to_string().contains("NoSuchKey") =>
            {
                Ok(None)
            }
            fetched => fetched
                .map(Some)
                .map_err(|cause| self.failed("read", name, &cause)),
        }
    }

    /// Writes only over the object with `tag`, or with no tag only where there is none.
    pub fn put(&self, name: &str, content: Vec<u8>, tag: Option<&str>) -> Result<Put> {
        let mode = match tag {
            Some(tag) => PutMode::Update(UpdateVersion {
                e_tag: Some(tag.to_owned()),
                version: None,
            }),
            None => PutMode::Create,
        };
        let content = PutPayload::from(content);
        let failure = match self.runtime.block_on(self.store.put_opts(
            &self.path(name),
            content.clone(),
            mode.into(),
        )) {
            Ok(stored) => return Ok(Put::Stored(stored.e_tag.unwrap_or_default())),
            Err(failure) => failure,
        };
        // The write may have gone through, and only its answer been lost. A retry then conflicts
        // with it.
        let stored = self.get(name);
        match (stored, failure) {
            (Ok(Some(stored)), _) if content.iter().flatten().eq(&stored.content) => {
                Ok(Put::Stored(stored.tag))
            }
            (
                stored,
                object_store::Error::AlreadyExists { .. }
                | object_store::Error::Precondition { .. },
            ) => stored.map(Put::Conflict),
            (_, failure) => Err(self.failed("write", name, &failure)),
        }
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        self.runtime
            .block_on(self.store.delete(&self.path(name)))
            .map_err(|cause| self.failed("delete", name, &cause))
    }
}

fn builder_from_environment() -> Result<AmazonS3Builder> {
    let retry = RetryConfig {
        max_retries: 4,
        retry_timeout: Duration::from_secs(20),
        ..RetryConfig::default()
    };
    // Nothing watches an idle connection between our calls, and a conditional write that meets
    // a closed one is not retried.
    let idle_connections = AmazonS3ConfigKey::Client(ClientConfigKey::PoolMaxIdlePerHost);
    let builder = aws::builder_from_environment()
        .with_retry(retry)
        .with_config(idle_connections, "0");

    let Some(endpoint) = aws::endpoint("S3")? else {
        return Ok(builder);
    };
    let is_plain = endpoint.starts_with("http://").to_string();
    let allow_http = AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp);
    Ok(builder
        .with_endpoint(endpoint)
        .with_config(allow_http, is_plain))
}

/// The code and message of S3's answer, or else the deepest cause.
fn in_few_words(failure: &object_store::Error) -> String {
    let text = failure.to_string();
    let element = |tag: &str| {
        let (_, rest) = text.split_once(&format!("<{tag}>"))?;
        rest.split('<').next()
    };
    if let (Some(code), Some(message)) = (element("Code"), element("Message")) {
        return format!("{code}: {message}");
    }
    deepest_cause(failure)
}
