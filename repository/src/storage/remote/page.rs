//! Whether one page of a bucket's listing can be believed.
//!
//! `object_store` reads any XML as a listing, and takes one that names no next page for the last.

use std::io::ErrorKind;

use http::Uri;

use super::failure::{Failure, element};
use super::protocol::Attempt;

/// A page holds at most 5,000 names.
pub const MAX_LEN: u64 = 64 << 20;

/// A request for a page, with the token that it was asked for by.
pub enum Page {
    /// Also Google's.
    S3(Option<String>),
    Azure(Option<String>),
}

impl Page {
    pub fn asked_for(uri: &Uri) -> Option<Self> {
        let value = |name: &str| {
            let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
            Some(pairs.find(|(key, _)| key == name)?.1.into_owned())
        };
        match (value("list-type"), value("comp").as_deref()) {
            (Some(_), _) => Some(Self::S3(value("continuation-token"))),
            (_, Some("list")) => Some(Self::Azure(value("marker"))),
            _ => None,
        }
    }

    pub fn check(&self, xml: &str) -> Attempt<()> {
        let text = |name| {
            element(xml, name)
                .map(str::trim)
                .filter(|text| !text.is_empty())
        };
        let (is_listing, asked, next) = match self {
            Self::S3(asked) => (
                xml.contains("</ListBucketResult>") || text("IsTruncated").is_some(),
                asked,
                text("NextContinuationToken"),
            ),
            Self::Azure(asked) => (
                xml.contains("</EnumerationResults>"),
                asked,
                text("NextMarker"),
            ),
        };
        let has_more = text("IsTruncated")
            .is_some_and(|said| said == "1" || said.eq_ignore_ascii_case("true"));
        let problem = if !is_listing {
            "the answer is no listing; check the location, and any proxy in front of the storage"
        } else if has_more && next.is_none() {
            "the listing is truncated, and does not say where it goes on; the storage must support S3's ListObjectsV2, or be reached through `rclone:`"
        } else if next.is_some() && next == asked.as_deref() {
            "the listing gives the same page again and again; check any proxy in front of the storage"
        } else {
            return Ok(());
        };
        Err(Failure::lasting(ErrorKind::InvalidData, problem))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_believed(query: &str, xml: &str) -> bool {
        let page = Page::asked_for(&format!("/bucket?{query}").parse().unwrap());
        page.unwrap().check(xml).is_ok()
    }

    #[test]
    fn a_page_of_s3_must_be_the_last_or_name_another() {
        let query = "continuation-token=a%3D&list-type=2";
        let page = |truncated: &str, token: &str| {
            let xml = format!(
                "<ListBucketResult><IsTruncated>{truncated}</IsTruncated><NextContinuationToken>{token}</NextContinuationToken></ListBucketResult>"
            );
            is_believed(query, &xml)
        };
        assert!(page("false", "") && page("true", "b"));
        assert!(!page("true", "") && !page(" True ", " ") && !page("true", "a="));
        for xml in [
            "",
            "<html>Sign in</html>",
            "<Error><Code>InternalError</Code></Error>",
        ] {
            assert!(!is_believed(query, xml), "{xml}");
        }
    }

    #[test]
    fn a_page_of_azure_must_be_whole_and_new() {
        let query = "restype=container&comp=list&marker=a";
        let page =
            |marker: &str| format!("<EnumerationResults><Blobs/>{marker}</EnumerationResults>");
        assert!(is_believed(query, &page("<NextMarker />")));
        assert!(!is_believed(query, &page("<NextMarker>a</NextMarker>")));
        assert!(!is_believed(query, "<EnumerationResults><Blobs/>"));
    }
}
