//! `s3://`: Amazon S3, and the stores that imitate it.

use object_store::aws::AmazonS3ConfigKey;
use object_store::{ClientConfigKey, ObjectStore};

use super::cloud::{Cloud, NO_IDLE_CONNECTIONS, Tag, retries};
use crate::aws;
use crate::diagnostic::{Error, Result};

pub const S3: Cloud = Cloud {
    scheme: "s3",
    open,
    tag: Tag::ETag,
    no_such_object: "NoSuchKey",
    fix: "check the bucket, and AWS_PROFILE, or AWS_ACCESS_KEY_ID, \
          AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL",
};

fn open(bucket: &str) -> Result<Box<dyn ObjectStore>> {
    let (key, value) = NO_IDLE_CONNECTIONS;
    let mut builder = aws::builder()?
        .with_bucket_name(bucket)
        .with_retry(retries())
        .with_config(AmazonS3ConfigKey::Client(key), value);
    if let Some(endpoint) = aws::endpoint("S3")? {
        let is_plain = endpoint.starts_with("http://").to_string();
        let allow_http = AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp);
        builder = builder
            .with_endpoint(endpoint)
            .with_config(allow_http, is_plain);
    }
    Ok(Box::new(builder.build().map_err(Error::new)?))
}
