//! A TCP relay in front of a host, which can go bad.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::Lab;

pub struct Relay {
    pub port: u16,
    faults: Arc<Faults>,
}

#[derive(Default)]
struct Faults {
    is_silent: AtomicBool,
    /// Nothing more is passed on once a connection has carried this many bytes one way; 0 is never.
    pause: AtomicUsize,
    is_paused: AtomicBool,
    /// Connections are cut once they have carried this many bytes one way; 0 is never.
    limit: AtomicUsize,
}

impl Lab {
    /// One real host, `host-0`, behind a relay.
    pub fn relayed() -> (Self, Relay) {
        let lab = Self::fleet(1, &[]);
        let relay = Relay::to(lab.address(0));
        lab.set_hosts(&[format!(
            "host-0: {{address: 127.0.0.1, connection: {{port: {}}}}}",
            relay.port
        )]);
        (lab, relay)
    }
}

impl Relay {
    pub fn to(address: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let faults = Arc::new(Faults::default());
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            faults: faults.clone(),
        };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect((address.as_str(), super::PORT)) else {
                    continue;
                };
                for (from, to) in [
                    (client.try_clone().unwrap(), server.try_clone().unwrap()),
                    (server, client),
                ] {
                    let faults = faults.clone();
                    std::thread::spawn(move || carry(from, to, &faults));
                }
            }
        });
        relay
    }

    /// Swallows everything from now on, as a dead network does.
    pub fn go_silent(&self) {
        self.faults.is_silent.store(true, SeqCst);
    }

    /// Holds everything back from then on, until `resume`.
    pub fn pause_after(&self, bytes: usize) {
        self.faults.pause.store(bytes, SeqCst);
    }

    pub fn is_paused(&self) -> bool {
        self.faults.is_paused.load(SeqCst)
    }

    pub fn resume(&self) {
        self.faults.pause.store(0, SeqCst);
        self.faults.is_paused.store(false, SeqCst);
        self.faults.is_silent.store(false, SeqCst);
    }

    pub fn cut_after(&self, bytes: usize) {
        self.faults.limit.store(bytes, SeqCst);
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, faults: &Faults) {
    let mut buffer = [0; 1 << 16];
    let mut carried = 0;
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        carried += count;
        if (1..carried).contains(&faults.pause.load(SeqCst)) {
            faults.is_paused.store(true, SeqCst);
            super::wait_until(|| faults.pause.load(SeqCst) == 0);
        }
        if (1..carried).contains(&faults.limit.load(SeqCst))
            || (!faults.is_silent.load(SeqCst) && to.write_all(&buffer[..count]).is_err())
        {
            break;
        }
    }
    let _ = [from, to].map(|stream| stream.shutdown(Shutdown::Both));
}
