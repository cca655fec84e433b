//! `az://`: Azure Blob Storage.

use std::collections::HashMap;

use object_store::ObjectStore;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};

use super::cloud::{Cloud, Tag, client_settings, retries};
use crate::diagnostic::{Error, Result, error};
use crate::environment::{self, check_endpoint, check_for_header, variable};

pub const AZURE: Cloud = Cloud {
    scheme: "az",
    open,
    tag: Tag::ETag,
    is_imitated: false,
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
    let builder = match variable(CONNECTION_STRING) {
        Some(text) => builder_from_connection_string(&text)?,
        None => builder_from_environment(),
    };
    let mut builder = builder.with_container_name(container).with_retry(retries());
    for key in SECRETS {
        if let Some(value) = builder.get_config_value(&key) {
            crate::secret::add(&value);
            check_for_header("Azure's key, secret or token", &value)?;
        }
    }
    if let Some(account) = builder.get_config_value(&AzureConfigKey::AccountName) {
        check_for_header("the name of Azure's storage account", &account)?;
    }
    let endpoint = builder.get_config_value(&AzureConfigKey::Endpoint);
    if let Some(endpoint) = &endpoint {
        check_endpoint("Azure", endpoint)?;
    }
    for (key, value) in client_settings(endpoint.as_deref()) {
        builder = builder.with_config(AzureConfigKey::Client(key), value);
    }
    Ok(Box::new(builder.build().map_err(Error::new)?))
}

fn builder_from_environment() -> MicrosoftAzureBuilder {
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
    builder
}

/// No other variable counts then.
fn builder_from_connection_string(text: &str) -> Result<MicrosoftAzureBuilder> {
    let mut builder = MicrosoftAzureBuilder::new();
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
    match (parts.get("AccountKey"), parts.get("SharedAccessSignature")) {
        (Some(key), _) => Ok(builder.with_access_key(*key)),
        (None, Some(signature)) => Ok(builder.with_config(AzureConfigKey::SasKey, *signature)),
        (None, None) => Err(error!(
            "{CONNECTION_STRING} has neither an AccountKey nor a SharedAccessSignature"
        )),
    }
}
