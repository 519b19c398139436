//! A stand-in for the receiver of a webhook.

use std::io::Write;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use savepoint_tests::HttpRequest;
use serde_json::{Value, json};

type Posts = Arc<Mutex<Vec<(String, Value)>>>;

/// Returns its URL, and the path and body of each request. It answers the first `too_many` with 429,
/// as Discord does. A body that is not JSON is given as `text`, beside the lines of its `head`.
pub fn webhook(mut too_many: u32) -> (String, Posts) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/secret-token", listener.local_addr().unwrap());
    let posts = Posts::default();
    let heard = Arc::clone(&posts);
    std::thread::spawn(move || {
        for mut peer in listener.incoming().flatten() {
            // A service may be killed in mid-request.
            let Ok(HttpRequest { head, body }) = HttpRequest::read(&peer) else {
                continue;
            };
            let status = if too_many > 0 {
                too_many -= 1;
                "429 Too Many Requests\r\nretry-after: 0.3"
            } else {
                let path = head[0].split(' ').nth(1).unwrap().to_owned();
                let post = serde_json::from_slice(&body).unwrap_or_else(
                    |_| json!({"head": head, "text": String::from_utf8_lossy(&body)}),
                );
                heard.lock().unwrap().push((path, post));
                "204 No Content"
            };
            let answer = format!("HTTP/1.1 {status}\r\n\r\n");
            let _ = peer.write_all(answer.as_bytes());
        }
    });
    (url, posts)
}
