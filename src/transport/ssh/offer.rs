//! Why no algorithms were agreed on. libssh2 reports that as it does a connection that was cut, so
//! the server is asked once more for what it offers.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::Duration;

use socket2::Socket;

use super::restrictions::Offer;
use crate::transport::refusal::Refusal;

const PATIENCE: Duration = Duration::from_secs(5);
/// The largest packet that a server may send, and room for its greeting.
const MOST_BYTES: u64 = 40_000;

pub fn explain(socket: &Socket, ours: &[Offer]) -> Refusal {
    let theirs = ask(socket).unwrap_or_default();
    for (ours, theirs) in ours.iter().zip(theirs) {
        if !theirs.split(',').any(|name| ours.names.contains(&name)) {
            let option = ours.option;
            return Refusal::fatal(
                format!("no algorithm is shared for {option}: the server offers only {theirs}"),
                format!("add one of these to its {option}: {}", ours.names.join(",")),
            );
        }
    }
    Refusal::not_up("the connection ended during the SSH handshake")
}

/// The server's first six lists, in the order of RFC 4253's SSH_MSG_KEXINIT.
fn ask(mut socket: &Socket) -> io::Result<Vec<String>> {
    socket.set_nonblocking(false)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(b"SSH-2.0-landfall\r\n")?;
    let mut reader = BufReader::new(socket.take(MOST_BYTES));
    let mut line = String::new();
    while !line.starts_with("SSH-") {
        line.clear();
        if reader.read_line(&mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    // The lengths of the packet and its padding, its type, and a cookie.
    let mut head = [0; 4 + 1 + 1 + 16];
    reader.read_exact(&mut head)?;
    const KEXINIT: u8 = 20;
    if head[5] != KEXINIT {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut lists = Vec::new();
    for _ in 0..6 {
        let mut length = [0; 4];
        reader.read_exact(&mut length)?;
        let length = u64::from(u32::from_be_bytes(length));
        let list = io::read_to_string(reader.by_ref().take(length))?;
        if list.len() as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        lists.push(list);
    }
    Ok(lists)
}
