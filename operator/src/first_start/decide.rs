//! Whether a server may start on the claims that it has now. Pure.

/// The label's value if it names no claims: the target has no `restoreIfEmpty`, or its server was
/// there before its claims were known.
pub const FREE: &str = "free";

/// The claims that a backup would capture.
#[derive(Debug, PartialEq)]
pub enum Claims {
    /// Discovery has never succeeded.
    Unknown,
    /// One is missing or being deleted, so the next to have its name will be new.
    Going(String),
    /// A digest of their UIDs.
    Are(String),
}

#[derive(Debug, PartialEq)]
pub enum Next<'a> {
    /// The label is right.
    Open,
    /// Give the label this value.
    Release(&'a str),
    /// Take the label off.
    Hold,
    /// Wait for the claims.
    Wait,
    /// Have the claims of this digest filled.
    Fill(&'a str),
}

/// `label` names the claims on which the server was last allowed to start. Only if that does not
/// settle it is `runs` needed: whether the server has a pod that is not ending.
pub fn next<'a>(label: Option<&str>, claims: &'a Claims, runs: Option<bool>) -> Option<Next<'a>> {
    Some(match (label, claims) {
        (Some(label), Claims::Are(digest)) if label == digest => Next::Open,
        (Some(_), Claims::Unknown) => Next::Open,
        (Some(_), Claims::Going(_)) => Next::Hold,
        (None, Claims::Going(_)) => Next::Wait,
        (_, Claims::Are(digest)) if runs? => Next::Release(digest),
        (_, Claims::Unknown) if runs? => Next::Release(FREE),
        (Some(_), _) => Next::Hold,
        (None, Claims::Unknown) => Next::Wait,
        (None, Claims::Are(digest)) => Next::Fill(digest),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_claims_are_filled_and_never_under_a_running_server() {
        let (new, going) = (Claims::Are("new".into()), Claims::Going("world".into()));
        for (label, claims, runs, expected) in [
            (Some("new"), &new, None, Some(Next::Open)),
            (None, &new, None, None),
            (None, &new, Some(false), Some(Next::Fill("new"))),
            (None, &new, Some(true), Some(Next::Release("new"))),
            (Some("old"), &new, Some(false), Some(Next::Hold)),
            (Some(FREE), &new, Some(false), Some(Next::Hold)),
            (Some("old"), &going, Some(true), Some(Next::Hold)),
            (None, &going, Some(true), Some(Next::Wait)),
            (Some(FREE), &Claims::Unknown, None, Some(Next::Open)),
            (None, &Claims::Unknown, Some(false), Some(Next::Wait)),
            (
                None,
                &Claims::Unknown,
                Some(true),
                Some(Next::Release(FREE)),
            ),
        ] {
            assert_eq!(next(label, claims, runs), expected, "{label:?} {claims:?}");
        }
    }
}
