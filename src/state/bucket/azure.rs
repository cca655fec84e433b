//! `az://`: Azure Blob Storage.

use std::collections::HashMap;

use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::{ClientConfigKey, ObjectStore};

use super::cloud::{Cloud, NO_IDLE_CONNECTIONS, Tag, retries};
use crate::diagnostic::{Error, Result, error};
use crate::environment::{self, check_endpoint, check_for_header, variable};

pub const AZURE: Cloud = Cloud {
    scheme: "az",
    open,
    tag: Tag::ETag,
    no_such_object: "BlobNotFound",
    fix: "check the container and AZURE_STORAGE_ACCOUNT, and run `az login`, \
          or set AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN",
};

const CONNECTION_STRING: &str = "AZURE_STORAGE_CONNECTION_STRING";

/// The names that `az` and Terraform have for settings of the object store crate.
const OTHER_NAMES: [(&str, AzureConfigKey); 5] = [
    ("AZURE_STORAGE_ACCOUNT", AzureConfigKey::AccountName),
    ("AZURE_STORAGE_KEY", AzureConfigKey::AccessKey),
    ("ARM_CLIENT_ID", AzureConfigKey::ClientId),
    ("ARM_CLIENT_SECRET", AzureConfigKey::ClientSecret),
    ("ARM_TENANT_ID", AzureConfigKey::AuthorityId),
];

const SECRETS: [AzureConfigKey; 4] = [
    AzureConfigKey::AccessKey,
    AzureConfigKey::ClientSecret,
    AzureConfigKey::SasKey,
    AzureConfigKey::Token,
];

fn open(container: &str) -> Result<Box<dyn ObjectStore>> {
    let (key, value) = NO_IDLE_CONNECTIONS;
    let mut builder = builder_from_environment()?
        .with_container_name(container)
        .with_retry(retries())
        .with_config(AzureConfigKey::Client(key), value);
    for key in SECRETS {
        if let Some(value) = builder.get_config_value(&key) {
            crate::secret::add(&value);
            check_for_header("Azure's key, secret or token", &value)?;
        }
    }
    if let Some(account) = builder.get_config_value(&AzureConfigKey::AccountName) {
        check_for_header("the name of Azure's storage account", &account)?;
    }
    if let Some(endpoint) = builder.get_config_value(&AzureConfigKey::Endpoint) {
        check_endpoint("Azure", &endpoint)?;
        let is_plain = endpoint.starts_with("http://").to_string();
        builder = builder.with_config(AzureConfigKey::Client(ClientConfigKey::AllowHttp), is_plain);
    }
    Ok(Box::new(builder.build().map_err(Error::new)?))
}

fn builder_from_environment() -> Result<MicrosoftAzureBuilder> {
    let mut builder = MicrosoftAzureBuilder::from_env();
    for (name, key) in OTHER_NAMES {
        if let Some(value) = variable(name)
            && builder.get_config_value(&key).is_none()
        {
            builder = builder.with_config(key, value);
        }
    }
    // It is tried after any key, and in place of the machine's identity.
    if variable("AZURE_USE_AZURE_CLI").is_none() && environment::is_on_path("az") {
        builder = builder.with_use_azure_cli(true);
    }
    match variable(CONNECTION_STRING) {
        Some(text) => with_connection_string(builder, &text),
        None => Ok(builder),
    }
}

fn with_connection_string(
    mut builder: MicrosoftAzureBuilder,
    text: &str,
) -> Result<MicrosoftAzureBuilder> {
    let parts = text.split(';').filter_map(|it| it.trim().split_once('='));
    let parts: HashMap<_, _> = parts.collect();
    if parts.get("UseDevelopmentStorage") == Some(&"true") {
        return Ok(builder.with_use_emulator(true));
    }
    let endpoint = match (parts.get("BlobEndpoint"), parts.get("AccountName")) {
        (Some(endpoint), _) => (*endpoint).to_owned(),
        (None, Some(account)) => {
            let suffix = parts.get("EndpointSuffix").unwrap_or(&"core.windows.net");
            format!("https://{account}.blob.{suffix}")
        }
        (None, None) => {
            return Err(error!(
                "{CONNECTION_STRING} has neither an AccountName nor a BlobEndpoint"
            ));
        }
    };
    // The crate wants a name, although a signature does without.
    let account = parts.get("AccountName").unwrap_or(&"unnamed");
    builder = builder.with_endpoint(endpoint).with_account(*account);
    if let Some(key) = parts.get("AccountKey") {
        builder = builder.with_access_key(*key);
    }
    if let Some(signature) = parts.get("SharedAccessSignature") {
        builder = builder.with_config(AzureConfigKey::SasKey, *signature);
    }
    Ok(builder)
}
