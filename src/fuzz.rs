//! For tests: seeded random input to the parsers that we wrote ourselves.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::Duration;

use fastrand::Rng;

/// What parsers trip over, whatever their format.
const HAZARDS: &[&[u8]] = &[
    b"\0",
    b"\r\n",
    b"\n",
    b"\\",
    b"\"",
    b"'",
    b" ",
    b"\xff",
    b"-1",
    b"18446744073709551615",
    "é".as_bytes(),
    "İ".as_bytes(),
    "\u{feff}".as_bytes(),
    "\u{2003}".as_bytes(),
    "😀".as_bytes(),
];

/// `FUZZ=100` makes them a hundred times as many.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let times = std::env::var("FUZZ").map_or(1, |times| times.parse().expect("FUZZ is a number"));
    0..usual * times
}

/// Fails if `parse` panics or hangs on a garbled sample.
pub fn bytes(samples: &[&[u8]], parse: impl Fn(&[u8]) + Send + 'static) {
    const HANG: Duration = Duration::from_secs(60);
    const STACK_OF_MAIN: usize = 8 << 20;
    let (inputs, received) = mpsc::channel::<Vec<u8>>();
    let (reply, replies) = mpsc::channel();
    let parser = std::thread::Builder::new()
        .stack_size(STACK_OF_MAIN)
        .spawn(move || {
            for input in received {
                let _ = reply.send(catch_unwind(AssertUnwindSafe(|| parse(&input))).is_ok());
            }
        });
    parser.unwrap();
    for seed in seeds(3000) {
        let input = garbled(samples, &mut Rng::with_seed(seed));
        inputs.send(input.clone()).unwrap();
        let has_returned = replies.recv_timeout(HANG) == Ok(true);
        assert!(has_returned, "seed {seed}: {}", input.escape_ascii());
    }
}

pub fn text(samples: &[&str], parse: impl Fn(&str) + Send + 'static) {
    let samples: Vec<_> = samples.iter().map(|sample| sample.as_bytes()).collect();
    bytes(&samples, move |input| {
        parse(&String::from_utf8_lossy(input))
    });
}

fn garbled(samples: &[&[u8]], random: &mut Rng) -> Vec<u8> {
    let mut input = samples[random.usize(..samples.len())].to_vec();
    for _ in 0..random.usize(1..6) {
        let start = random.usize(..=input.len());
        let end = input.len().min(start + random.usize(..6));
        let other = samples[random.usize(..samples.len())];
        let from = random.usize(..other.len());
        let piece = &other[from..other.len().min(from + random.usize(1..12))];
        let replacement = match random.u8(..40) {
            0 => piece.repeat(2000),
            1..=3 => {
                input.truncate(start);
                continue;
            }
            4..=9 => Vec::new(),
            10..=15 => vec![random.u8(..)],
            16..=25 => HAZARDS[random.usize(..HAZARDS.len())].to_vec(),
            _ => piece.to_vec(),
        };
        input.splice(start..end, replacement);
    }
    input
}
