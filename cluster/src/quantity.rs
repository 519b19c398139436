//! Kubernetes quantities as numbers.

/// The value of a quantity such as `500m` or `4Gi`, closely enough to compare two. One that cannot
/// be read is zero.
pub fn amount(quantity: &str) -> f64 {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let unit = &quantity[number.len()..];
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    let power = match unit.chars().next() {
        Some('m') => -1,
        first => first
            .and_then(|letter| "KMGTPE".find(letter.to_ascii_uppercase()))
            .map_or(0, |index| index as i32 + 1),
    };
    number.parse().unwrap_or(0.0) * base.powi(power)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_compare_across_their_units() {
        let rising = [
            "", "900m", "1", "1k", "1Ki", "2G", "2047Mi", "2Gi", "9Ti", "1P",
        ];
        assert!(rising.map(amount).is_sorted_by(|a, b| a < b));
    }
}
