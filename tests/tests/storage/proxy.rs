//! An HTTP/1.1 proxy on loopback that counts traffic and injects faults.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone)]
pub enum Fault {
    None,
    /// Answers in the server's place.
    Answer(u16, String),
    /// The server acts on the request, but the connection closes before the answer.
    LoseAnswer,
    /// The connection closes in the middle of the answer's body.
    CutBody,
    StallBeforeAnswer,
    StallInBody,
    /// One bit of the answer's body arrives wrong.
    FlipBit,
}

#[derive(Clone)]
pub struct Exchange {
    /// The request line and the headers.
    pub head: String,
    /// The bytes in the body of the server's answer.
    pub fetched: usize,
}

type Policy = Box<dyn FnMut(&str) -> Fault + Send>;

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

struct State {
    policy: Policy,
    log: Vec<Exchange>,
}

impl Proxy {
    /// Without the port of a server, only [`Fault::Answer`] answers.
    pub fn start(server: Option<u16>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(Mutex::new(State {
            policy: Box::new(|_| Fault::None),
            log: Vec::new(),
        }));
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || serve(client, server, &state));
            }
        });
        Self { port, state }
    }

    /// `policy` is given the head of each request.
    pub fn inject(&self, policy: impl FnMut(&str) -> Fault + Send + 'static) {
        self.state.lock().unwrap().policy = Box::new(policy);
    }

    /// Each request for which `applies` holds gets the fault.
    pub fn fail_always(
        &self,
        fault: Fault,
        mut applies: impl FnMut(&str) -> bool + Send + 'static,
    ) {
        self.inject(move |head| match applies(head) {
            true => fault.clone(),
            false => Fault::None,
        });
    }

    /// Only the first try of each such request does.
    pub fn fail_once(&self, fault: Fault, applies: fn(&str) -> bool) {
        let mut seen = HashSet::new();
        self.fail_always(fault, move |head| {
            applies(head) && seen.insert(head.lines().next().map(str::to_owned))
        });
    }

    /// What has passed since the last call.
    pub fn take_log(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.state.lock().unwrap().log)
    }
}

fn serve(client: TcpStream, port: Option<u16>, state: &Mutex<State>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let (mut client, mut server) = (BufReader::new(client), None);
    loop {
        let head = read_head(&mut client)?;
        let body = read_body(&mut client, &head)?;
        let fault = (state.lock().unwrap().policy)(&head);
        let (mut answer, mut answer_body) = match (&fault, port) {
            (Fault::Answer(status, text), _) => (
                format!(
                    "HTTP/1.1 {status} Fault\r\ncontent-length: {}\r\n\r\n",
                    text.len()
                ),
                text.clone().into(),
            ),
            (_, Some(port)) => forward(&mut server, port, &head, &body)?,
            (_, None) => Default::default(),
        };
        state.lock().unwrap().log.push(Exchange {
            head,
            fetched: answer_body.len(),
        });
        // The last bytes of a pack are its header, which is not read.
        let early = answer_body.len() / 4;
        if let (Fault::FlipBit, Some(byte)) = (&fault, answer_body.get_mut(early)) {
            *byte ^= 1;
        }
        let mut sent = &answer_body[..];
        match fault {
            Fault::LoseAnswer | Fault::StallBeforeAnswer => (answer, sent) = Default::default(),
            Fault::CutBody | Fault::StallInBody => sent = &sent[..sent.len() / 2],
            Fault::None | Fault::Answer(..) | Fault::FlipBit => {}
        }
        client
            .get_mut()
            .write_all(&[answer.as_bytes(), sent].concat())?;
        if matches!(fault, Fault::StallBeforeAnswer | Fault::StallInBody) {
            return client.read(&mut [0]).map(drop);
        }
        if answer.is_empty() || matches!(fault, Fault::CutBody) {
            return Ok(());
        }
    }
}

fn forward(
    server: &mut Option<BufReader<TcpStream>>,
    port: u16,
    head: &str,
    body: &[u8],
) -> io::Result<(String, Vec<u8>)> {
    let server = match server {
        Some(server) => server,
        None => server.insert(BufReader::new(TcpStream::connect(("127.0.0.1", port))?)),
    };
    server.get_mut().set_nodelay(true)?;
    server
        .get_mut()
        .write_all(&[head.as_bytes(), body].concat())?;
    let answer = read_head(server)?;
    let body = match head.starts_with("HEAD") {
        true => Vec::new(),
        false => read_body(server, &answer)?,
    };
    Ok((answer, body))
}

fn read_head(from: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if from.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// As it is on the wire, with any chunk headers.
fn read_body(from: &mut impl BufRead, head: &str) -> io::Result<Vec<u8>> {
    let (head, mut body) = (head.to_lowercase(), Vec::new());
    if !head.contains("transfer-encoding: chunked") {
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        body = vec![0; length.unwrap_or(0)];
        return from.read_exact(&mut body).map(|()| body);
    }
    loop {
        let mut line = String::new();
        from.read_line(&mut line)?;
        let length = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        body.extend(line.as_bytes());
        from.take(length + 2).read_to_end(&mut body)?;
        if length == 0 {
            return Ok(body);
        }
    }
}
