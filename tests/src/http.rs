//! An HTTP request, as a stand-in for a server reads it.

use std::io::{self, BufRead, BufReader, Read};

pub struct HttpRequest {
    /// The request line, which is always there, and then the headers.
    pub head: Vec<String>,
    pub body: Vec<u8>,
}

impl HttpRequest {
    /// Of a connection that carries only one. It fails if the client hangs up early.
    pub fn read(peer: impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(peer);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let mut request = Self {
            head: lines.take_while(|line| !line.is_empty()).collect(),
            body: Vec::new(),
        };
        if request.head.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let length = request.header("content-length").unwrap_or("0");
        let length: usize = length.parse().map_err(io::Error::other)?;
        request.body = vec![0; length];
        reader.read_exact(&mut request.body)?;
        Ok(request)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut all = self.head.iter().filter_map(|line| line.split_once(": "));
        all.find_map(|(key, value)| key.eq_ignore_ascii_case(name).then_some(value))
    }
}
