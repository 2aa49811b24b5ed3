//! Packages, the keys that sign them, and the hubs that hold them.
//!
//! A hub is only storage. What it returns is believed as far as a signature covers it, and a
//! signature counts as far as its key is trusted for the team. Every call blocks.

mod about;
mod compatibility;
mod error;
mod file;
mod home;
mod index;
mod install;
mod key;
mod name;
mod note;
mod parse;
mod publish;
mod repository;
mod store;
mod trust;

use std::path::PathBuf;

pub use semver::{Version, VersionReq};

pub use crate::about::About;
pub use crate::error::{Error, Flaw, Result};
pub use crate::home::Home;
pub use crate::index::Listing;
pub use crate::install::{Inspection, Offer, Standing};
pub use crate::key::{PublicKey, SecretKey};
pub use crate::name::{PackageName, Request};
pub use crate::note::Release;
pub use crate::parse::check_team;
pub use crate::publish::{Draft, Published};
use crate::store::{Location, Store};
pub use crate::trust::Trust;

/// The hubs in use. All are read, and the first is the one written to.
#[derive(Clone, Debug)]
pub struct Hubs {
    /// Never empty.
    locations: Vec<Location>,
    cache: Option<PathBuf>,
}

impl Hubs {
    /// The hubs at the `explicit` locations, or else at those in `WASMILL_HUB`, or else the default
    /// folder. Commas separate locations. It makes no connection.
    pub fn configured(explicit: &[String]) -> Result<Self> {
        let listed = match explicit {
            [] => variable("WASMILL_HUB").unwrap_or_default(),
            explicit => explicit.join(","),
        };
        let named = listed.split(',').map(str::trim).filter(|location| !location.is_empty());
        let mut locations = named.map(str::parse).collect::<Result<Vec<Location>>>()?;
        if locations.is_empty() {
            let data = dirs::data_dir().ok_or(Error::NoFolder("WASMILL_HUB"))?;
            locations.push(Location::Default(data.join("wasmill/hub")));
        }
        Ok(Self { locations, cache: dirs::cache_dir().map(|cache| cache.join("wasmill/hubs")) })
    }

    /// Keeps the copies of the hubs' indexes in `folder`, instead of the platform's cache folder.
    pub fn cached_in(self, folder: PathBuf) -> Self {
        Self { cache: Some(folder), ..self }
    }

    /// Where releases and yanks go.
    pub fn first(&self) -> String {
        self.locations[0].to_string()
    }

    fn open(&self, location: &Location) -> Result<Box<dyn Store>> {
        // One registry's password must not be shown to another.
        let first_host = self.locations.iter().find_map(Location::host);
        let shared = || variable("WASMILL_TOKEN").filter(|token| !is_server_token(token));
        let login = variable("WASMILL_HUB_TOKEN").or_else(shared);
        location.open(login.filter(|_| location.host() == first_host))
    }
}

/// What the tokens of a wasmill server start with.
pub const SERVER_TOKEN_PREFIX: &str = "wasmill_";

/// Whether a login is for a wasmill server rather than a registry. `WASMILL_TOKEN` can hold either,
/// and neither may be shown to the other.
pub fn is_server_token(token: &str) -> bool {
    token.trim().starts_with(SERVER_TOKEN_PREFIX) && !token.contains(':')
}

/// An environment variable. CI leaves a secret that it withholds empty, which counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
