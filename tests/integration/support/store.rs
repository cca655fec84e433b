//! A server for state, with a bucket named `ops`: MinIO, Azurite, or tests/fleet/gcs.py.

use std::io::Write;
use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;

use super::{Lab, Running, repository, require, wait_until};

#[derive(Clone, Copy, PartialEq)]
pub enum Cloud {
    S3,
    Google,
    Azure,
}

/// Makes three tests of each function that takes a `Cloud`.
macro_rules! in_every_cloud {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::support::Cloud;
            #[test]
            fn s3() { super::$test(Cloud::S3) }
            #[test]
            fn google() { super::$test(Cloud::Google) }
            #[test]
            fn azure() { super::$test(Cloud::Azure) }
        }
    )*};
}
pub(crate) use in_every_cloud;

pub struct Store {
    cloud: Cloud,
    server: Option<Running>,
    pub lab: Lab,
    pub address: String,
}

pub const S3_USER: &str = "landfall-test";
pub const S3_PASSWORD: &str = "made-up-password";
const AZURE_ACCOUNT: &str = "landfalltest";
/// `made-up-key`.
const AZURE_KEY: &str = "bWFkZS11cC1rZXk=";

impl Store {
    pub fn s3() -> Self {
        Self::new(Cloud::S3)
    }

    pub fn new(cloud: Cloud) -> Self {
        let lab = Lab::new();
        let address = format!("127.251.{}.{}", fastrand::u8(..), fastrand::u8(1..255));
        let listener = TcpListener::bind((address, 0)).unwrap();
        std::fs::create_dir_all(lab.path("data/ops")).unwrap();
        let mut store = Self {
            cloud,
            server: None,
            lab,
            address: listener.local_addr().unwrap().to_string(),
        };
        drop(listener);
        store.start();
        if cloud == Cloud::Azure {
            store.create_container();
        }
        store
    }

    pub fn start(&mut self) {
        self.server = Some(match self.cloud {
            Cloud::S3 => self.start_minio(),
            Cloud::Google => self.start_google(),
            Cloud::Azure => self.start_azurite(),
        });
    }

    pub fn stop(&mut self) {
        let server = self.server.take().unwrap();
        // Azurite keeps what it has acknowledged only if it may end by itself.
        if self.cloud == Cloud::Azure {
            server.signal(Signal::TERM);
            server.wait();
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        self.server.as_mut().unwrap().wait_for(text);
    }

    fn start_minio(&self) -> Running {
        let mut command = self.lab.command(require("minio"));
        command.envs([
            ("MINIO_ROOT_USER", S3_USER),
            ("MINIO_ROOT_PASSWORD", S3_PASSWORD),
            ("MINIO_BROWSER", "off"),
            ("MINIO_UPDATE", "off"),
        ]);
        command.args(["server", "--quiet", "--address", &self.address, "data"]);
        let mut server = Running::start(&mut command);
        wait_until(|| {
            let health = self.ask("GET /minio/health/cluster HTTP/1.0\r\nHost: localhost");
            server.has_ended() || health.is_ok_and(|answer| answer.contains(" 200 "))
        });
        assert!(!server.has_ended(), "{}", server.stderr());
        server
    }

    fn start_google(&self) -> Running {
        let mut command = self.lab.command(require("python3"));
        command.arg(repository("tests/fleet/gcs.py"));
        let mut server = Running::start(command.args(["data", &self.address]));
        server.wait_for_url();
        server
    }

    fn start_azurite(&self) -> Running {
        let (host, port) = self.address.split_once(':').unwrap();
        let mut command = self.lab.command(require("azurite-blob"));
        command
            .env("AZURITE_ACCOUNTS", format!("{AZURE_ACCOUNT}:{AZURE_KEY}"))
            .args(["--blobHost", host, "--blobPort", port, "--location", "data"])
            .args(["--silent", "--disableTelemetry", "--skipApiVersionCheck"]);
        let mut server = Running::start(&mut command);
        server.wait_for("successfully listens");
        server
    }

    fn create_container(&self) {
        let date = "x-ms-date:Thu, 01 Jan 2026 00:00:00 GMT";
        let version = "x-ms-version:2021-08-06";
        let path = format!("/{AZURE_ACCOUNT}/ops");
        let no_headers = "\n".repeat(11);
        self.lab.write(
            "signed",
            format!(
                "PUT\n{no_headers}{date}\n{version}\n/{AZURE_ACCOUNT}{path}\nrestype:container"
            ),
        );
        let signature = self
            .lab
            .sh("openssl dgst -sha256 -hmac made-up-key -binary signed | base64");
        let answer = self.ask(&format!(
            "PUT {path}?restype=container HTTP/1.0\r\nHost: {}\r\n{date}\r\n{version}\r\n\
             Authorization: SharedKey {AZURE_ACCOUNT}:{}",
            self.address,
            signature.trim()
        ));
        assert!(answer.as_ref().unwrap().contains(" 201 "), "{answer:?}");
    }

    fn ask(&self, head: &str) -> std::io::Result<String> {
        let mut stream = TcpStream::connect(&self.address)?;
        write!(stream, "{head}\r\n\r\n")?;
        std::io::read_to_string(stream)
    }

    pub fn url(&self, path: &str) -> String {
        match self.cloud {
            Cloud::S3 => format!("s3://{path}"),
            Cloud::Google => format!("gs://{path}"),
            Cloud::Azure => format!("az://{path}"),
        }
    }

    pub fn environment(&self) -> Vec<(String, String)> {
        self.environment_through(&self.address)
    }

    /// Credentials and endpoint are always explicit, so that nothing asks a metadata address.
    pub(super) fn environment_through(&self, address: &str) -> Vec<(String, String)> {
        let endpoint = format!("http://{address}");
        let of_account = format!("{endpoint}/{AZURE_ACCOUNT}");
        let state = self.url("ops/team");
        let mut variables = match self.cloud {
            Cloud::S3 => vec![
                ("AWS_ACCESS_KEY_ID", S3_USER),
                ("AWS_SECRET_ACCESS_KEY", S3_PASSWORD),
                ("AWS_REGION", "us-east-1"),
                ("AWS_ENDPOINT_URL", &endpoint),
            ],
            Cloud::Google => vec![
                ("GOOGLE_OAUTH_ACCESS_TOKEN", "made-up-token"),
                ("STORAGE_EMULATOR_HOST", address),
            ],
            Cloud::Azure => vec![
                ("AZURE_STORAGE_ACCOUNT", AZURE_ACCOUNT),
                ("AZURE_STORAGE_KEY", AZURE_KEY),
                ("AZURE_STORAGE_ENDPOINT", &of_account),
            ],
        };
        variables.push(("LANDFALL_STATE", &state));
        let owned = |(name, value): (&str, &str)| (name.into(), value.into());
        variables.into_iter().map(owned).collect()
    }
}
