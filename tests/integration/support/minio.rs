//! A real S3 server, with a bucket named `ops`.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use super::{Lab, Running, require, wait_until};

pub struct Minio {
    server: Option<Running>,
    lab: Lab,
    pub address: String,
}

const USER: &str = "landfall-test";
const PASSWORD: &str = "made-up-password";

impl Minio {
    pub fn new() -> Self {
        let lab = Lab::new();
        let address = format!("127.251.{}.{}", fastrand::u8(..), fastrand::u8(1..255));
        let listener = TcpListener::bind((address, 0)).unwrap();
        std::fs::create_dir_all(lab.path("data/ops")).unwrap();
        let mut minio = Self {
            server: None,
            lab,
            address: listener.local_addr().unwrap().to_string(),
        };
        drop(listener);
        minio.start();
        minio
    }

    pub fn start(&mut self) {
        let mut command = self.lab.command(require("minio"));
        command.envs([
            ("MINIO_ROOT_USER", USER),
            ("MINIO_ROOT_PASSWORD", PASSWORD),
            ("MINIO_BROWSER", "off"),
            ("MINIO_UPDATE", "off"),
        ]);
        self.server = Some(Running::start(command.args([
            "server",
            "--quiet",
            "--address",
            &self.address,
            "data",
        ])));
        wait_until(|| {
            assert!(
                !self.server.as_mut().unwrap().has_ended(),
                "{}",
                self.server.take().unwrap().wait().all
            );
            let mut answer = String::new();
            let asked = TcpStream::connect(&self.address).and_then(|mut stream| {
                stream
                    .write_all(b"GET /minio/health/cluster HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
                stream.read_to_string(&mut answer)
            });
            asked.is_ok() && answer.contains(" 200 ")
        });
    }

    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Credentials and endpoint are always explicit, so that nothing asks a metadata address.
    pub fn environment(&self) -> Vec<(String, String)> {
        let endpoint = format!("http://{}", self.address);
        let variables = [
            ("AWS_ACCESS_KEY_ID", USER),
            ("AWS_SECRET_ACCESS_KEY", PASSWORD),
            ("AWS_REGION", "us-east-1"),
            ("AWS_ENDPOINT_URL", &endpoint),
            ("LANDFALL_STATE", "s3://ops/team"),
        ];
        variables
            .iter()
            .map(|(name, value)| ((*name).into(), (*value).into()))
            .collect()
    }
}
