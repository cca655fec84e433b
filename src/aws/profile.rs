//! The profile in `~/.aws` that applies.

use std::collections::HashMap;

use configparser::ini::Ini;

use crate::diagnostic::{Result, error};
use crate::environment::{first_of, variable};
use crate::text;

type Section = HashMap<String, Option<String>>;

pub struct Profile {
    pub name: String,
    settings: Section,
    /// The section that its `services` names.
    services: Section,
}

pub enum CredentialSource<'a> {
    Keys {
        key_id: &'a str,
        secret_key: &'a str,
        token: Option<&'a str>,
    },
    Process(&'a str),
    /// A role or SSO, or several ways at once, which are left to the user's `aws`.
    Other,
}

impl Profile {
    /// The named one, or else the default one if it has credentials. Keys in the environment win.
    pub fn find() -> Result<Option<Self>> {
        if first_of(&["AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE"]).is_some() {
            return Ok(None);
        }
        let Some(name) = first_of(&["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]) else {
            return Ok(Self::read("default")?.filter(|it| it.credential_source().is_some()));
        };
        match Self::read(&name)? {
            Some(profile) => Ok(Some(profile)),
            None => Err(error!("there is no AWS profile `{name}`")
                .hint("`aws configure list-profiles` shows those that AWS_PROFILE may name")),
        }
    }

    fn read(name: &str) -> Result<Option<Self>> {
        let config = sections_of("AWS_CONFIG_FILE", "~/.aws/config")?;
        let credentials = sections_of("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")?;
        let mut sections = Vec::new();
        if name == "default" {
            sections.extend(config.get(name));
        }
        sections.extend(section_of(&config, "profile", name));
        sections.extend(credentials.get(name));
        if sections.is_empty() {
            return Ok(None);
        }
        let mut settings = Section::new();
        for section in sections {
            for (key, value) in section {
                settings.insert(key.to_lowercase(), value.clone());
            }
        }
        let services = value(&settings, "services")
            .and_then(|services| section_of(&config, "services", services));
        Ok(Some(Self {
            name: name.to_owned(),
            services: services.cloned().unwrap_or_default(),
            settings,
        }))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        value(&self.settings, key)
    }

    /// `None` where it leaves that to the machine's own role.
    pub fn credential_source(&self) -> Option<CredentialSource<'_>> {
        let others = ["role_arn", "sso_account_id", "login_session"];
        if others.iter().any(|key| self.get(key).is_some()) {
            return Some(CredentialSource::Other);
        }
        match (
            self.get("aws_access_key_id"),
            self.get("aws_secret_access_key"),
            self.get("credential_process"),
        ) {
            (None, None, None) => None,
            (None, None, Some(command)) => Some(CredentialSource::Process(command)),
            (Some(key_id), Some(secret_key), None) => Some(CredentialSource::Keys {
                key_id,
                secret_key,
                token: self.get("aws_session_token"),
            }),
            _ => Some(CredentialSource::Other),
        }
    }

    pub fn endpoint(&self, service: &str) -> Option<&str> {
        let of_service = value(&self.services, &service.to_lowercase()).unwrap_or_default();
        for line in of_service.lines() {
            if let Some((key, url)) = line.split_once('=')
                && key.trim() == "endpoint_url"
            {
                return Some(url.trim());
            }
        }
        self.get("endpoint_url")
    }
}

/// As in `[profile "my own"]`.
fn section_of<'a>(
    config: &'a HashMap<String, Section>,
    kind: &str,
    name: &str,
) -> Option<&'a Section> {
    let is_it =
        |heading: &str| shell_words::split(heading).is_ok_and(|words| words == [kind, name]);
    let (_, section) = config.iter().find(|(heading, _)| is_it(heading))?;
    Some(section)
}

fn value<'a>(section: &'a Section, key: &str) -> Option<&'a str> {
    let written = section.get(key)?.as_deref()?.trim();
    (!written.is_empty()).then_some(written)
}

/// Of the file that `chosen_by` names, or else of the usual one. It need not exist.
fn sections_of(chosen_by: &str, usual: &str) -> Result<HashMap<String, Section>> {
    let written = variable(chosen_by).unwrap_or(usual.into());
    let path = text::resolve(&text::working_folder(), &written);
    if !path.is_file() {
        return Ok(HashMap::new());
    }
    let mut parser = Ini::new_cs();
    parser.set_multiline(true);
    parser.set_inline_comment_symbols(Some(&[]));
    parser
        .read(text::read(&path)?.text.clone())
        .map_err(|cause| error!("cannot read {}: {cause}", path.display()))
}
