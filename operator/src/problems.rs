//! Fits problems into a condition, which has one reason and one message.

use savepoint_manifest::Problem;

/// A reason is in CamelCase. The problems of a target file have codes in lower case, and share one.
pub fn reason(problem: &Problem) -> &'static str {
    if problem.code.starts_with(char::is_uppercase) {
        problem.code
    } else {
        "BadTarget"
    }
}

/// All of their words, under the first one's reason.
pub fn as_one(problems: Vec<Problem>) -> Problem {
    let text: Vec<String> = problems.iter().map(Problem::to_string).collect();
    Problem::error(
        problems.first().map_or("BadTarget", reason),
        text.join(". "),
        "",
    )
}
