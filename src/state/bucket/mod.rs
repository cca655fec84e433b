//! The few calls that state makes to a bucket, in any cloud.

mod azure;
mod cloud;
mod google;
mod s3;

use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, PutPayload, UpdateVersion};

use crate::diagnostic::{Error, Kind, Result, deepest_cause, error};
use cloud::{Cloud, Tag};

const CLOUDS: [&Cloud; 3] = [&s3::S3, &google::GOOGLE, &azure::AZURE];

pub struct Bucket {
    pub url: String,
    prefix: Path,
    cloud: &'static Cloud,
    store: Box<dyn ObjectStore>,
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
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let Some(cloud) = CLOUDS.into_iter().find(|cloud| cloud.scheme == scheme) else {
            return Err(error!(
                "state can be in a folder or at s3://BUCKET/PREFIX, gs://BUCKET/PREFIX \
                 or az://CONTAINER/PREFIX, not at `{url}`"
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
        let failed = |failure: Error| failure.context(format!("cannot use {url}"));
        let store = (cloud.open)(bucket).map_err(|failure| failed(failure).also_hint(cloud.fix))?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|cause| failed(Error::new(cause)))?;
        Ok(Self {
            url: url.trim_end_matches('/').to_owned(),
            prefix: prefix.into(),
            cloud,
            store,
            runtime,
        })
    }

    pub fn scheme(&self) -> &str {
        self.cloud.scheme
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain([name.into()]).collect()
    }

    fn failed(&self, action: &str, name: &str, cause: &object_store::Error) -> Error {
        let said = in_few_words(cause);
        error!("cannot {action} {}/{name}: {said}", self.url)
            .of_kind(Kind::Io)
            .hint(self.cloud.fix)
    }

    fn tag_of(&self, e_tag: Option<String>, generation: Option<String>) -> String {
        match self.cloud.tag {
            Tag::ETag => e_tag.unwrap_or_default(),
            Tag::Generation => generation.unwrap_or_default(),
        }
    }

    pub fn get(&self, name: &str) -> Result<Option<Object>> {
        let fetched = self.runtime.block_on(async {
            let object = self.store.get(&self.path(name)).await?;
            Ok(Object {
                tag: self.tag_of(object.meta.e_tag.clone(), object.meta.version.clone()),
                content: object.bytes().await?.into(),
            })
        });
        match fetched {
            // A missing bucket is a 404 too, and must not pass for an empty state.
            Err(object_store::Error::NotFound { source, .. })
                if source.to_string().contains(self.cloud.no_such_object) =>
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
            // Each cloud reads only the field that it goes by.
            Some(tag) => PutMode::Update(UpdateVersion {
                e_tag: Some(tag.to_owned()),
                version: Some(tag.to_owned()),
            }),
            None => PutMode::Create,
        };
        let content = PutPayload::from(content);
        let failure = match self.runtime.block_on(self.store.put_opts(
            &self.path(name),
            content.clone(),
            mode.into(),
        )) {
            Ok(stored) => return Ok(Put::Stored(self.tag_of(stored.e_tag, stored.version))),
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

    /// Tries to create an object that we have just created, which must be refused.
    pub fn check_conditions(&self, name: &str, content: Vec<u8>) -> Result<()> {
        if !self.cloud.is_imitated {
            return Ok(());
        }
        let path = self.path(name);
        let again = self
            .store
            .put_opts(&path, content.into(), PutMode::Create.into());
        match self.runtime.block_on(again) {
            Err(
                object_store::Error::AlreadyExists { .. }
                | object_store::Error::Precondition { .. },
            ) => Ok(()),
            Err(cause) => Err(self.failed("write", name, &cause)),
            Ok(_) => Err(error!(
                "the store at {} ignores `If-None-Match`, so it cannot keep two runs apart",
                self.url
            )
            .hint("keep state in a store that has conditional writes, or in a folder")),
        }
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        self.runtime
            .block_on(self.store.delete(&self.path(name)))
            .map_err(|cause| self.failed("delete", name, &cause))
    }
}

/// The code and message of the store's answer, or else the deepest cause.
fn in_few_words(failure: &object_store::Error) -> String {
    let text = failure.to_string();
    let element = |tag: &str| {
        let (_, rest) = text.split_once(&format!("<{tag}>"))?;
        rest.split('<').next()
    };
    if let (Some(code), Some(message)) = (element("Code"), element("Message")) {
        // Azure adds a request id and the time, on lines of their own.
        let message = message.lines().next().unwrap_or_default();
        return format!("{code}: {message}");
    }
    deepest_cause(failure)
}
