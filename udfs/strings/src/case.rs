//! UCASE, LCASE and INITCAP, by Unicode's rules for no language in particular.

use wasmill_sdk::scalar;

/// The text in upper case. It may grow, as `ß` becomes `SS`. NULL gives NULL.
#[scalar]
pub fn ucase(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_uppercase();
    }
    convert(text, str::make_ascii_uppercase, char::to_uppercase)
}

/// The text in lower case. NULL gives NULL.
#[scalar]
fn lcase(text: &str) -> String {
    // A capital sigma's lower case depends on the letters around it.
    if text.is_ascii() || text.contains('Σ') {
        return text.to_lowercase();
    }
    convert(text, str::make_ascii_lowercase, char::to_lowercase)
}

/// The standard conversions go a character at a time after the first that is not ASCII. This copies
/// each run of ASCII whole, and converts them all at the end.
fn convert<I: Iterator<Item = char>>(
    mut text: &str,
    ascii: fn(&mut str),
    other: impl Fn(char) -> I,
) -> String {
    let mut converted = String::with_capacity(text.len());
    while let Some(at) = text.bytes().position(|byte| !byte.is_ascii()) {
        let mut rest = text[at..].chars();
        converted.push_str(&text[..at]);
        converted.extend(rest.next().into_iter().flat_map(&other));
        text = rest.as_str();
    }
    converted.push_str(text);
    ascii(&mut converted);
    converted
}

/// The text with each word's first character in upper case and the others in lower case. Only
/// ASCII white space separates words, so `o'NEIL-smith` becomes `O'neil-smith`. NULL gives NULL.
#[scalar]
fn initcap(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for word in text.to_lowercase().split_inclusive(|c| matches!(c, ' ' | '\t'..='\r')) {
        let mut rest = word.chars();
        result.extend(rest.next().into_iter().flat_map(char::to_uppercase));
        result.push_str(rest.as_str());
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_follows_unicode() {
        assert_eq!([ucase("Straße"), lcase("ΟΔΟΣ")], ["STRASSE", "οδος"]);
    }

    #[test]
    fn every_character_converts_as_in_the_standard_library() {
        let all: String =
            ('\0'..=char::MAX).filter(|&c| c != 'Σ').flat_map(|c| [c, 'a', 'Z']).collect();
        assert!(ucase(&all) == all.to_uppercase() && lcase(&all) == all.to_lowercase());
    }

    #[test]
    fn only_white_space_starts_a_word() {
        assert_eq!(initcap(" éMILE  o'NEIL-smith\t2ND\nß"), " Émile  O'neil-smith\t2nd\nSS");
    }
}
