//! Decides whether a person should look at an order before it is shipped.

use wasmill_sdk::scalar;

/// Says why an order of this many euros looks risky, or NULL if it doesn't.
#[scalar]
fn risk(total: f64, billed_to: &str, shipped_to: &str) -> Option<String> {
    let crosses_border = !billed_to.eq_ignore_ascii_case(shipped_to);
    let reason = match total {
        5000.0.. => "very large",
        500.0.. if crosses_border => "large, and shipped abroad",
        _ => return None,
    };
    Some(reason.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_lower_across_a_border() {
        assert_eq!(risk(4999.0, "DE", "de"), None);
        assert_eq!(risk(5000.0, "DE", "DE").as_deref(), Some("very large"));
        assert_eq!(risk(499.0, "DE", "FR"), None);
        assert_eq!(risk(500.0, "DE", "FR").as_deref(), Some("large, and shipped abroad"));
    }
}
