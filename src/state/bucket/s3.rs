//! `s3://`: Amazon S3, and the stores that imitate it.

use object_store::ObjectStore;
use object_store::aws::AmazonS3ConfigKey;

use super::cloud::{Cloud, Tag, client_settings, retries};
use crate::aws;
use crate::diagnostic::{Error, Result};

pub const S3: Cloud = Cloud {
    scheme: "s3",
    open,
    tag: Tag::ETag,
    is_imitated: true,
    no_such_object: "NoSuchKey",
    fix: "check the bucket, and AWS_PROFILE, or AWS_ACCESS_KEY_ID, \
          AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL",
};

fn open(bucket: &str) -> Result<Box<dyn ObjectStore>> {
    let mut builder = aws::builder()?
        .with_bucket_name(bucket)
        .with_retry(retries())
        // Some stores lack that call.
        .with_config(AmazonS3ConfigKey::DisableBulkDelete, "true");
    let endpoint = aws::endpoint("S3")?;
    if let Some(endpoint) = &endpoint {
        builder = builder.with_endpoint(endpoint);
    }
    for (key, value) in client_settings(endpoint.as_deref()) {
        builder = builder.with_config(AmazonS3ConfigKey::Client(key), value);
    }
    Ok(Box::new(builder.build().map_err(Error::new)?))
}
