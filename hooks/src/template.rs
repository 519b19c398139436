//! Puts values for `${NAME}` into an HTTP request, each escaped for the place where it stands. Pure.

use savepoint_manifest::Http;

use crate::site::Variables;

pub fn fill_in(request: &mut Http, variables: &Variables) {
    let is_form = request.headers.iter().any(|(name, value)| {
        name.eq_ignore_ascii_case("content-type")
            && value.to_lowercase().contains("x-www-form-urlencoded")
    });
    request.url = replace(&request.url, variables, for_url);
    for value in request.headers.values_mut() {
        *value = replace(value, variables, for_url);
    }
    if let Some(body) = &mut request.body {
        *body = replace(body, variables, if is_form { for_url } else { for_json });
    }
}

/// One pass, so that a name inside a value stays text. Unknown names stay as they are.
pub fn replace(text: &str, variables: &Variables, escape: fn(&str) -> String) -> String {
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = variables
            .iter()
            .find_map(|(name, value)| Some((value, piece.strip_prefix(name)?.strip_prefix('}')?)));
        match known {
            Some((value, rest)) => filled.extend([&escape(value), rest]),
            None => filled.extend(["${", piece]),
        }
    }
    filled
}

fn for_url(value: &str) -> String {
    // Only a query takes `+` for a space.
    String::from_iter(form_urlencoded::byte_serialize(value.as_bytes())).replace('+', "%20")
}

/// For the inside of a JSON string.
fn for_json(value: &str) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

#[cfg(test)]
mod tests {
    use savepoint_fuzz::fuzz_text;

    use super::*;

    #[test]
    fn a_value_stays_text_wherever_it_stands() {
        let (value, encoded) = ("\"+ ${B}/&\n", "%22%2B%20%24%7BB%7D%2F%26%0A");
        let filled = |content_type: &str| {
            let mut request = Http {
                url: "http://localhost/${A}?b=${B}&${C}".into(),
                headers: [("Content-Type", content_type), ("X", "${A}")]
                    .map(|(name, value)| (name.into(), value.into()))
                    .into(),
                body: Some("\"${A}\"".into()),
                ..Http::default()
            };
            fill_in(&mut request, &[("A", value), ("B", "b")]);
            request
        };
        let json = filled("application/json");
        assert_eq!(json.url, format!("http://localhost/{encoded}?b=b&${{C}}"));
        assert_eq!(json.headers["X"], encoded);
        let body: String = serde_json::from_str(&json.body.unwrap()).unwrap();
        assert_eq!(body, value);
        let form = filled("application/x-www-form-urlencoded");
        assert_eq!(form.body.unwrap(), format!("\"{encoded}\""));
    }

    #[test]
    fn fuzz_a_value_comes_back_out_of_json() {
        fuzz_text(&["say \"${A}\" ${B"], |text| {
            assert_eq!(replace(text, &[], for_json), text);
            let json = replace("\"${A}\"", &[("A", text)], for_json);
            assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
        });
    }
}
