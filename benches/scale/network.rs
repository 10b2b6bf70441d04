//! A relay that adds latency and counts bytes, and a kubelet that serves nothing but logs.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

/// It works below TLS, so HTTP/2 and compression are as they would be without it.
pub struct Relay {
    pub port: u16,
    received: Arc<AtomicU64>,
    round_trip: Arc<Mutex<Duration>>,
}

impl Relay {
    pub fn to(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay =
            Self { port: listener.local_addr().unwrap().port(), received: Arc::default(), round_trip: Arc::default() };
        let (received, round_trip) = (relay.received.clone(), relay.round_trip.clone());
        spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(("127.0.0.1", server)).unwrap();
                let delay = *round_trip.lock().unwrap() / 2;
                forward(&client, &server, delay, Arc::default());
                forward(&server, &client, delay, received.clone());
            }
        });
        relay
    }

    /// Adds `round_trip` of latency to the connections that `task` opens.
    pub fn with_latency<T>(&self, round_trip: Duration, task: impl FnOnce() -> T) -> T {
        *self.round_trip.lock().unwrap() = round_trip;
        let result = task();
        *self.round_trip.lock().unwrap() = Duration::ZERO;
        result
    }

    /// Bytes from the server since this was last asked.
    pub fn take_bytes(&self) -> u64 {
        self.received.swap(0, Ordering::Relaxed)
    }
}

/// Reads and writes on two threads, so that the delay costs no bandwidth.
fn forward(from: &TcpStream, to: &TcpStream, delay: Duration, count: Arc<AtomicU64>) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (sender, in_flight) = mpsc::channel();
    spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            count.fetch_add(length as u64, Ordering::Relaxed);
            sender.send((Instant::now() + delay, buffer[..length].to_vec())).ok();
        }
    });
    spawn(move || {
        for (due, bytes) in in_flight {
            sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes).ok();
        }
        to.shutdown(Shutdown::Write).ok();
    });
}

/// Answers every request for a log with the same crash. socat adds the TLS.
pub struct Kubelet(Child);

impl Kubelet {
    pub fn start(lab: &Path) -> Self {
        let chatter =
            (0..150).map(|line| format!("2027-01-02T09:00:00Z INFO handled order {line} in {}ms\n", line % 17));
        let log = chatter.collect::<String>()
            + "panic: assignment to entry in nil map\n\ngoroutine 1 [running]:\nmain.main()\n";
        let response: Arc<str> = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{log}", log.len()).into();
        let listener = UnixListener::bind(lab.join("kubelet.sock")).unwrap();
        spawn(move || {
            for stream in listener.incoming().flatten() {
                let response = response.clone();
                spawn(move || {
                    let mut request_ends =
                        BufReader::new(&stream).lines().map_while(Result::ok).filter(String::is_empty);
                    request_ends.try_for_each(|_| (&stream).write_all(response.as_bytes()))
                });
            }
        });
        let listen = "OPENSSL-LISTEN:10250,fork,nodelay,backlog=128,cert=server.crt,key=server.key,verify=0";
        Self(
            Command::new("socat")
                .current_dir(lab)
                .args([listen, "UNIX:kubelet.sock"])
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
