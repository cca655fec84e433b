//! A proxy in front of a store, which sees every request and can lose the answer to one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use super::Store;

pub struct StoreProxy {
    pub environment: Vec<(String, String)>,
    shared: Arc<Mutex<Shared>>,
}

/// What happens once the server has carried out a write.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    AnswerIsLost,
    /// Nothing more is answered, until `mend`.
    StoreDies,
}

#[derive(Default)]
struct Shared {
    /// Each write's first line, and its body.
    writes: Vec<(String, Vec<u8>)>,
    /// For the first write whose request holds this text.
    fault: Option<(&'static str, Fault)>,
    is_dead: bool,
    ignores_conditions: bool,
}

impl StoreProxy {
    pub fn to(store: &Store) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let environment = store.environment_through(&listener.local_addr().unwrap().to_string());
        let proxy = Self {
            environment,
            shared: Arc::default(),
        };
        let server = store.address.clone();
        let shared = proxy.shared.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let _ = serve(client, &server, &shared);
            }
        });
        proxy
    }

    pub fn fail_after_writing(&self, text: &'static str, fault: Fault) {
        self.shared.lock().unwrap().fault = Some((text, fault));
    }

    /// From now on a write that the store refuses for its condition is answered as done.
    pub fn ignore_conditions(&self) {
        self.shared.lock().unwrap().ignores_conditions = true;
    }

    pub fn mend(&self) {
        self.shared.lock().unwrap().is_dead = false;
    }

    /// Its head and its body.
    pub fn read_request(reader: &mut impl BufRead) -> std::io::Result<(String, Vec<u8>)> {
        let mut head = String::new();
        while reader.read_line(&mut head)? > "\r\n".len() {}
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        Ok((head, body))
    }

    pub fn ask(mut server: TcpStream, head: &str, body: &[u8]) -> std::io::Result<Vec<u8>> {
        server.write_all(
            &[
                head.trim_end().as_bytes(),
                b"\r\nconnection: close\r\n\r\n",
                body,
            ]
            .concat(),
        )?;
        let mut answer = Vec::new();
        server.read_to_end(&mut answer)?;
        Ok(answer)
    }

    /// Every version of the state that was sent.
    pub fn saves(&self) -> Vec<String> {
        let shared = self.shared.lock().unwrap();
        let saves = shared
            .writes
            .iter()
            .filter(|(line, _)| line.contains("state.db"));
        saves
            .map(|(_, body)| String::from_utf8_lossy(body).into_owned())
            .collect()
    }
}

/// One request to a connection, which is how landfall sends them.
fn serve(mut client: TcpStream, server: &str, shared: &Mutex<Shared>) -> std::io::Result<()> {
    let (head, body) = StoreProxy::read_request(&mut BufReader::new(&client))?;
    if shared.lock().unwrap().is_dead {
        return Ok(());
    }
    // Some stores lack this call.
    if head.starts_with("POST") && head.contains("?delete") {
        return client.write_all(b"HTTP/1.1 501 Not Implemented\r\ncontent-length: 0\r\n\r\n");
    }
    let mut answer = StoreProxy::ask(TcpStream::connect(server)?, &head, &body)?;
    if answer.starts_with(b"HTTP/1.1 412") && shared.lock().unwrap().ignores_conditions {
        answer = b"HTTP/1.1 200 OK\r\netag: \"1\"\r\ncontent-length: 0\r\n\r\n".into();
    }
    if head.starts_with("PUT") {
        let head = percent_encoding::percent_decode_str(&head).decode_utf8_lossy();
        let request = format!("{head}{}", String::from_utf8_lossy(&body));
        let mut shared = shared.lock().unwrap();
        shared
            .writes
            .push((head.lines().next().unwrap().to_owned(), body));
        if let Some((_, fault)) = shared.fault.take_if(|(text, _)| request.contains(*text)) {
            shared.is_dead = fault == Fault::StoreDies;
            // Unlike a clean close, a reset is not retried.
            return socket2::SockRef::from(&client).set_linger(Some(std::time::Duration::ZERO));
        }
    }
    client.write_all(&answer)
}
