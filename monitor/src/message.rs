//! What a webhook is sent, in each format. Pure.

use savepoint_manifest::MessageFormat;
use serde_json::json;

use crate::notice::{Notice, Tone};

/// ntfy makes an attachment of a message over 4096 bytes, or refuses it.
const LONGEST_FOR_NTFY: usize = 4000;

/// The parts of a POST. The headers' values are ASCII.
pub struct Message {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Message {
    pub fn new(notice: &Notice, tone: Tone, format: MessageFormat) -> Self {
        let verb = match tone {
            Tone::Failure => "FAILED",
            Tone::Warning if notice.outlook.suspect.is_some() => "is SUSPECT",
            Tone::Warning | Tone::Routine => "succeeded",
            Tone::Relief => "is well again",
        };
        let title = format!("{}: {} {verb}", notice.server, notice.work);
        let mut sentences = vec![notice.done.message.as_str()];
        sentences.extend(notice.outlook.warnings.iter().map(String::as_str));
        match format {
            MessageFormat::Json => Self::json(notice, &title, &sentences.join("; ")),
            MessageFormat::Ntfy => Self::ntfy(tone, &title, sentences.join("\n")),
        }
    }

    fn json(notice: &Notice, title: &str, message: &str) -> Self {
        let text = format!("{title}: {message:.1500}");
        // Discord shows `content` and Slack shows `text`. A file's name must not ping a channel.
        let body = json!({
            "server": notice.server, "job": notice.work, "succeeded": notice.done.succeeded,
            "time": notice.done.time, "message": message,
            "suspect": notice.outlook.suspect,
            "lastGoodPoint": notice.outlook.last_good,
            "content": text, "allowed_mentions": {"parse": []},
            "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        });
        Self {
            headers: vec![("content-type", "application/json".into())],
            body: body.to_string(),
        }
    }

    fn ntfy(tone: Tone, title: &str, mut body: String) -> Self {
        // A tag that names an emoji is shown as that. At `low`, a phone stays silent.
        let (priority, tag) = match tone {
            Tone::Failure => ("high", "rotating_light"),
            Tone::Warning => ("high", "warning"),
            Tone::Routine => ("low", "white_check_mark"),
            Tone::Relief => ("default", "white_check_mark"),
        };
        body.truncate(body.floor_char_boundary(LONGEST_FOR_NTFY));
        let headers = vec![
            ("content-type", "text/plain; charset=utf-8".into()),
            ("title", header_text(title)),
            ("priority", priority.into()),
            ("tags", tag.into()),
        ];
        Self { headers, body }
    }
}

/// All but plain ASCII becomes an encoded word of RFC 2047, which ntfy decodes.
fn header_text(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && !text.contains("=?") {
        return text.to_owned();
    }
    let encoded = text.bytes().map(|byte| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("={byte:02X}"),
    });
    format!("=?UTF-8?Q?{}?=", String::from_iter(encoded))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ntfy_gets_any_name_as_text_and_a_body_that_it_takes_for_a_message() {
        let message = Message::ntfy(Tone::Failure, "Süd\r\nx: y", "€".repeat(2000));
        let title = "=?UTF-8?Q?S=C3=BCd=0D=0Ax=3A=20y?=";
        assert!(message.headers.contains(&("title", title.into())));
        assert_eq!(message.body, "€".repeat(1333));
        assert_eq!(header_text("=?a"), "=?UTF-8?Q?=3D=3Fa?=");
    }
}
