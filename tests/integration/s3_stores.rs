//! Stores that imitate S3, and AWS's variables.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::support::{Lab, S3_PASSWORD, S3_USER, Store, StoreProxy};

fn lab_with(environment: Vec<(String, String)>) -> Lab {
    let mut lab = Lab::local(&["a"]);
    lab.environment = environment;
    lab.tasks(&["local-exec: {command: touch ran}"]);
    lab
}

/// Gives the URL of a server on loopback, which answers each request's head as `answer` says.
fn serve(answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut head = String::new();
            let mut reader = BufReader::new(&client);
            while reader.read_line(&mut head).unwrap_or(0) > 2 {}
            let _ = client.write_all(answer(&head).as_bytes());
        }
    });
    url
}

/// The instance's metadata is then a server of ours that has nothing.
fn without_keys(store: &Store) -> Lab {
    let mut environment = store.environment();
    environment.retain(|(name, _)| !name.contains("KEY"));
    let nothing = serve(|_| "HTTP/1.0 404 Not Found\r\n\r\n".into());
    environment.push(("AWS_METADATA_ENDPOINT".into(), nothing));
    lab_with(environment)
}

#[test]
fn empty_variable_counts_as_not_set() {
    let store = Store::s3();
    let lab = lab_with(store.environment());
    lab.sh("AWS_ENDPOINT_URL_S3= AWS_ENDPOINT= AWS_SESSION_TOKEN= AWS_CA_BUNDLE= AWS_ALLOW_HTTP= $LANDFALL apply");
    lab.read("ran");
}

#[test]
fn metadata_that_is_disabled_is_not_asked() {
    let store = Store::s3();
    without_keys(&store)
        .shell("AWS_EC2_METADATA_DISABLED=true $LANDFALL apply")
        .exits(2)
        .says("AWS_EC2_METADATA_DISABLED rules out");
}

#[test]
fn container_agent_is_asked_with_its_token() {
    let store = Store::s3();
    let agent = serve(|head| {
        if !head.contains("authorization: made-up token") {
            return "HTTP/1.0 401 Unauthorized\r\n\r\n".into();
        }
        format!(
            "HTTP/1.0 200 OK\r\n\r\n{{\"AccessKeyId\": \"{S3_USER}\", \"SecretAccessKey\": \"{S3_PASSWORD}\", \"Token\": \"\"}}"
        )
    });
    let lab = without_keys(&store);
    let apply = |url: &str, token: &str| {
        lab.shell(&format!(
            "AWS_CONTAINER_CREDENTIALS_FULL_URI={url} AWS_CONTAINER_AUTHORIZATION_TOKEN='{token}' $LANDFALL apply"
        ))
    };
    apply(&agent, "wrong one").exits(2).says("401");
    apply("http://agent.invalid", "made-up token")
        .exits(2)
        .says("must use https");
    apply(&agent, "made-up token").ok();
}

#[test]
fn ca_bundle_is_trusted() {
    let store = Store::s3();
    let lab = lab_with(store.environment());
    lab.sh("openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1");
    let identity =
        native_tls::Identity::from_pkcs8(lab.read("cert").as_bytes(), lab.read("key").as_bytes());
    let acceptor = native_tls::TlsAcceptor::new(identity.unwrap()).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let address = store.address.clone();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            if let Ok(client) = acceptor.accept(client) {
                let _ = pass_on(client, &address);
            }
        }
    });
    let apply = |bundle| {
        lab.shell(&format!(
            "AWS_ENDPOINT_URL={url} AWS_CA_BUNDLE={bundle} $LANDFALL apply"
        ))
    };
    apply("").exits(2).says("certificate");
    apply("missing").exits(2).says("CA bundle");
    apply("inventory.yml").exits(2).says("no certificates");
    apply("cert").ok();
}

/// One request, and its answer.
fn pass_on(client: impl Read + Write, address: &str) -> std::io::Result<()> {
    let mut client = BufReader::new(client);
    let (head, body) = StoreProxy::read_request(&mut client)?;
    let answer = StoreProxy::ask(TcpStream::connect(address)?, &head, &body)?;
    client.get_mut().write_all(&answer)
}

#[test]
fn store_that_ignores_conditions_is_refused_and_one_without_bulk_delete_is_not() {
    let store = Store::s3();
    let proxy = StoreProxy::to(&store);
    let lab = lab_with(proxy.environment.clone());
    lab.run("apply").ok();
    lab.run("state unlock any").exits(2).says("not locked");
    lab.sh("rm ran");
    proxy.ignore_conditions();
    lab.run("apply").exits(2).says("ignores `If-None-Match`");
    assert_eq!(lab.read_if_there("ran"), None);
    lab.run("state unlock any").exits(2).says("not locked");
}
