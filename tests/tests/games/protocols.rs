//! The server's side of each protocol, on loopback. What is said comes from an [`Actor`].

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::Arc;
use std::thread::spawn;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use savepoint_tests::{Cmd, HttpRequest, tool};
use serde_json::{Value, json};

use crate::script::Actor;

pub const PASSWORD: &str = "sesame";
/// Of `admin:sesame`, and of the token.
const CREDENTIALS: [&str; 2] = ["Basic YWRtaW46c2VzYW1l", "Bearer sesame"];

type Served = Result<(), Box<dyn std::error::Error>>;

pub fn is_udp(protocol: &str) -> bool {
    ["a2s", "raknet"].contains(&protocol)
}

/// Serves until the tests end.
pub fn listen(protocol: &'static str, actor: Arc<Actor>) -> SocketAddr {
    let serve: fn(TcpStream, &Actor) -> Served = match protocol {
        "rcon" => rcon,
        "telnet" => telnet,
        "webrcon" => web_rcon,
        "http" => http,
        "https" => https,
        "ping" => ping,
        _ if is_udp(protocol) => return listen_to_udp(protocol, actor),
        _ => panic!("no stand-in speaks {protocol}"),
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    // A client that hangs up ends its connection with an error.
    spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|peer| drop(serve(peer, &actor)))
    });
    address
}

fn listen_to_udp(protocol: &'static str, actor: Arc<Actor>) -> SocketAddr {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    spawn(move || {
        let (mut buffer, mut count) = ([0; 1500], None);
        while let Ok((length, peer)) = socket.recv_from(&mut buffer) {
            // A slow answer makes the client ask again.
            let count = count.get_or_insert_with(|| actor.answer(protocol));
            let answer = match protocol {
                "a2s" => a2s(&buffer[..length], count.parse().unwrap()),
                _ => raknet(&buffer[..length], count),
            };
            socket.send_to(&answer, peer).unwrap();
        }
    });
    address
}

fn a2s(request: &[u8], players: u8) -> Vec<u8> {
    match request.ends_with(b"Query\0dare") {
        true => [
            b"\xff\xff\xff\xffI\x11name\0map\0folder\0game\0\0\0",
            &[players, 10, 0][..],
        ]
        .concat(),
        false => b"\xff\xff\xff\xffAdare".into(),
    }
}

fn raknet(request: &[u8], players: &str) -> Vec<u8> {
    let text = format!("MCPE;name;800;1.21.0;{players};10;1;level;Survival;");
    let (time, magic, length) = (&request[1..9], &request[9..25], text.len() as u16);
    [
        &[0x1c],
        time,
        &[0; 8],
        magic,
        &length.to_be_bytes(),
        text.as_bytes(),
    ]
    .concat()
}

fn ping(mut peer: TcpStream, actor: &Actor) -> Served {
    let players: u32 = actor.answer("ping").parse()?;
    let status = json!({"players": {"max": 20, "online": players}}).to_string();
    let length = status.len() as u8;
    peer.write_all(&[&[length + 2, 0, length], status.as_bytes()].concat())?;
    Ok(io::copy(&mut peer, &mut io::sink()).map(drop)?)
}

fn rcon(mut peer: TcpStream, actor: &Actor) -> Served {
    loop {
        let mut length = [0; 4];
        peer.read_exact(&mut length)?;
        let mut packet = vec![0; u32::from_le_bytes(length) as usize];
        peer.read_exact(&mut packet)?;
        let text = str::from_utf8(&packet[8..packet.len() - 2])?;
        let (id, kind, answer) = match packet[4] {
            3 if text == PASSWORD => (&packet[..4], 2, String::new()),
            3 => (&[0xff; 4][..], 2, String::new()),
            _ => (&packet[..4], 0, actor.answer(text)),
        };
        let length = (answer.len() as u32 + 10).to_le_bytes();
        peer.write_all(&[&length, id, &[kind, 0, 0, 0], answer.as_bytes(), &[0, 0]].concat())?;
    }
}

fn telnet(mut peer: TcpStream, actor: &Actor) -> Served {
    let mut lines = BufReader::new(peer.try_clone()?).lines();
    peer.write_all(b"Please enter password:\r\n")?;
    if lines.next().transpose()?.as_deref() == Some(PASSWORD) {
        peer.write_all(b"Logon successful.\r\n")?;
        for line in lines {
            write!(peer, "{}\r\n", actor.answer(&line?))?;
        }
    }
    Ok(())
}

fn web_rcon(peer: TcpStream, actor: &Actor) -> Served {
    let mut socket = tungstenite::accept(peer)?;
    loop {
        let request: Value = serde_json::from_str(socket.read()?.to_text()?)?;
        let text = actor.answer(request["Message"].as_str().unwrap());
        let answer =
            json!({"Identifier": request["Identifier"], "Message": text, "Type": "Generic"});
        socket.send(answer.to_string().into())?;
    }
}

/// An answer is a status, and then the body.
fn http(mut peer: impl Read + Write, actor: &Actor) -> Served {
    let request = HttpRequest::read(&mut peer)?;
    let line = request.head[0].replace("HTTP/1.1", str::from_utf8(&request.body)?);
    let credentials = request.header("authorization");
    let answer = match credentials.is_some_and(|it| CREDENTIALS.contains(&it)) {
        true => actor.answer(line.trim()),
        false => "401".into(),
    };
    let (status, body) = answer.split_at(3);
    let length = body.len();
    write!(
        peer,
        "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )?;
    Ok(peer.flush()?)
}

/// With a certificate that it has signed itself, for another name.
fn https(peer: TcpStream, actor: &Actor) -> Served {
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=game -keyout key -out crt";
    let folder = &actor.volume;
    Cmd::new(tool("openssl"))
        .args(make.split(' '))
        .current_dir(folder)
        .ok();
    let certificate = CertificateDer::from_pem_file(folder.join("crt"))?;
    let key = PrivateKeyDer::from_pem_file(folder.join("key"))?;
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    http(
        StreamOwned::new(ServerConnection::new(config.into())?, peer),
        actor,
    )
}
