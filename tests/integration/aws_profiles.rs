//! Profiles in `~/.aws`, with the real `aws` and MinIO.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::support::{Lab, S3_PASSWORD, S3_USER, Store, require};

/// A state in S3, and no credentials but the profile `keys`. `config` may name `ENDPOINT`.
fn with_profiles(store: &Store, config: &str) -> Lab {
    let mut lab = Lab::local(&["a"]);
    lab.tasks(&["name: hello, remote-exec: {inline: ['true']}"]);
    let variables = [
        ("LANDFALL_STATE", "s3://ops/team"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        // If a profile were passed over, this would be asked in place of a metadata address.
        (
            "AWS_METADATA_ENDPOINT",
            &format!("http://{}", store.address),
        ),
    ];
    lab.environment = Vec::from(variables.map(|(name, value)| (name.into(), value.into())));
    let endpoint = format!("endpoint_url = http://{}", store.address);
    lab.write(".aws/config", config.replace("ENDPOINT", &endpoint));
    lab.write(
        ".aws/credentials",
        format!(
            "[keys] ; mine\nAWS_ACCESS_KEY_ID={S3_USER}\naws_secret_access_key = {S3_PASSWORD}\n"
        ),
    );
    lab
}

#[track_caller]
fn reaches_the_state(lab: &Lab, variables: &str) {
    lab.shell(&format!("{variables} $LANDFALL apply")).ok();
    lab.sh("rm -r .landfall");
    lab.shell(&format!("{variables} $LANDFALL state list"))
        .ok()
        .says("hello");
}

#[test]
fn keys_need_no_other_program_however_the_file_is_saved() {
    let store = Store::s3();
    let config = "# mine\n[profile \"keys\"]\nregion = us-east-1\nservices = own\ns3 =\n  region = other\n\n\
                  [services own]\ns3 =\n  ENDPOINT\n[profile unused]\nregion =\n";
    let mut lab = with_profiles(&store, config);
    lab.replace_program("aws", "exit 1");
    reaches_the_state(&lab, "AWS_PROFILE=keys");

    for file in [".aws/config", ".aws/credentials"] {
        let text = lab.read(file).replace('\n', "\r\n");
        let text = text
            .replace("profile \"keys\"", "default")
            .replace("[keys", "[default");
        lab.write(file, format!("\u{feff}{text}"));
    }
    reaches_the_state(&lab, "");
    lab.shell("AWS_PROFILE=kyes $LANDFALL plan")
        .exits(2)
        .says("there is no AWS profile `kyes`");
}

#[test]
fn keys_in_the_environment_win_over_the_whole_profile() {
    let store = Store::s3();
    let mut lab = with_profiles(&store, "[default]\ncredential_process = false\n");
    lab.environment.extend(store.environment());
    reaches_the_state(&lab, "");
    reaches_the_state(&lab, "AWS_PROFILE=missing");
}

#[test]
fn credential_process_is_asked_again_only_when_its_answer_expires() {
    let store = Store::s3();
    let lab = with_profiles(
        &store,
        "[default]\nENDPOINT\ncredential_process = sh -c 'echo asked >>log; cat \"my answer\"'\n",
    );
    let times_asked = |expiration: &str| {
        let answer = json!({
            "Version": 1,
            "AccessKeyId": S3_USER,
            "SecretAccessKey": S3_PASSWORD,
            "Expiration": expiration,
        });
        lab.write("my answer", answer.to_string()).run("apply").ok();
        lab.drain("log").len()
    };
    assert_eq!(times_asked("2999-01-01T00:00:00+01:00"), 1);
    assert!(times_asked("2001-01-01T00:00:00Z") > 1);

    lab.write(
        "my answer",
        format!("{{\"Expiration\": \"{S3_PASSWORD}\"}}"),
    )
    .run("plan")
    .exits(2)
    .says("the AWS profile `default`: `sh` printed no JSON")
    .lacks(S3_PASSWORD);
    lab.sh("rm my*");
    lab.run("plan").exits(2).says("No such file");
}

#[test]
fn role_is_assumed_by_the_users_aws() {
    require("aws");
    let store = Store::s3();
    let lab = with_profiles(
        &store,
        "[profile role]\nENDPOINT\nregion = us-east-1\nsource_profile = keys\n\
         role_arn = arn:aws:iam::123456789012:role/ops\n[profile keys]\nENDPOINT\n",
    );
    reaches_the_state(&lab, "AWS_PROFILE=role");
    assert!(lab.sh("cat .aws/cli/cache/*.json").contains("SessionToken"));
    lab.shell("AWS_PROFILE=role PATH=/nowhere $LANDFALL plan")
        .exits(2)
        .says("the AWS profile `role`: it needs `aws`");
}

/// A portal of SSO that gives MinIO's keys for any token. Returns its URL.
fn start_portal() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let body = json!({"roleCredentials": {
        "accessKeyId": S3_USER,
        "secretAccessKey": S3_PASSWORD,
        "sessionToken": "",
        "expiration": 32_000_000_000_000_u64,
    }})
    .to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut lines = BufReader::new(&client).lines();
            while !lines.next().unwrap().unwrap().is_empty() {}
            let length = body.len();
            write!(
                client,
                "HTTP/1.0 200 OK\r\nContent-Length: {length}\r\n\r\n{body}"
            )
            .unwrap();
        }
    });
    url
}

#[test]
fn sso_works_once_the_user_has_logged_in() {
    require("aws");
    let store = Store::s3();
    let lab = with_profiles(
        &store,
        "[default]\nENDPOINT\nsso_session = work\nsso_account_id = 123456789012\nsso_role_name = ops\n\
         [sso-session work]\nsso_region = us-east-1\nsso_start_url = https://sso.invalid/start\n",
    );
    let portal = format!("AWS_ENDPOINT_URL_SSO={}", start_portal());
    lab.shell(&format!("{portal} $LANDFALL plan"))
        .exits(2)
        .says("Token for work does not exist");

    let digest = lab.sh("printf work | sha1sum | head -c 40");
    let token = json!({"accessToken": "made-up-token", "expiresAt": "2999-01-01T00:00:00Z"});
    lab.write(&format!(".aws/sso/cache/{digest}.json"), token.to_string());
    reaches_the_state(&lab, &portal);
}
