//! Finds the login to send. No option takes a secret, as other users can list a process's options.

use std::io::{IsTerminal, stdin};
use std::net::IpAddr;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use ureq::http::Uri;

/// The value of the `Authorization` header, if there is a login.
pub(super) fn authorization(user: Option<&str>, server: &Uri) -> Result<Option<String>> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let token = variable("WASMILL_TOKEN").filter(|token| wasmill_hub::is_server_token(token));
    let login = match (user, token) {
        (Some(user), _) => {
            let password = variable("WASMILL_PASSWORD").map_or_else(|| ask_password(user), Ok)?;
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
        }
        (None, Some(token)) => format!("Bearer {}", token.trim()),
        (None, None) => return Ok(None),
    };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if server.scheme_str() == Some("http") && !is_local {
        eprintln!("warning: the login goes to {host} unencrypted; use https://");
    }
    Ok(Some(login))
}

fn ask_password(user: &str) -> Result<String> {
    ensure!(stdin().is_terminal(), "set WASMILL_PASSWORD to the password of {user}");
    crate::login::ask(&format!("Password for {user}: "))
}
