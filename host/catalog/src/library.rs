//! Gets modules and resources into the catalog: from uploads, from files and from the packages of hubs.

use std::io::Read;
use std::sync::Arc;

use wasmill_hub::{Hubs, Release, Request, Standing, Trust};
use wasmill_sql::ast::{PackageStatement, Text};
use wasmill_types::function::{Digest, FileKind};

use crate::error::{Error, Fault, parse};
use crate::replica::Replica;
use crate::session::Session;
use crate::state::{Installed, State};

/// Where modules come from, and which are let in.
pub struct Library {
    /// Keeps the modules.
    pub replica: Arc<Replica>,
    /// Where packages are found. With none, `WASMILL_HUB` or the default folder says.
    pub hubs: Vec<String>,
    /// The keys that are trusted without a `TRUST` statement.
    pub trust: Trust,
    /// Whether functions can come only from packages.
    pub signed_only: bool,
    /// Whether its users grant trust by a statement, rather than by `wasmill trust`.
    pub is_server: bool,
}

impl Library {
    /// Checks a file and keeps it, so that a statement can name it by its digest.
    pub fn upload(&self, kind: FileKind, file: &[u8]) -> Result<Digest, Error> {
        self.allow_unsigned(kind)?;
        self.keep(kind, file)
    }

    fn keep(&self, kind: FileKind, file: &[u8]) -> Result<Digest, Error> {
        if kind == FileKind::Module {
            self.replica.sandbox.load(file)?;
        } else if file.len() > kind.max_bytes() {
            return Err(Error::Refused(format!(
                "a {kind} may have {} MiB",
                kind.max_bytes() >> 20
            )));
        }
        self.replica.keep_file(file)
    }

    /// Refuses code that no trusted key has signed, if the server takes no such code.
    pub(crate) fn allow_unsigned(&self, kind: FileKind) -> Result<(), Error> {
        match self.signed_only && kind == FileKind::Module {
            true => Err(Error::Refused(
                "this server runs only signed packages: use INSTALL PACKAGE".into(),
            )),
            false => Ok(()),
        }
    }

    /// Finds or keeps the file that a `FROM` names, and gives its digest.
    pub(crate) fn obtain(
        &self,
        session: &Session,
        kind: FileKind,
        from: &Text,
    ) -> Result<Digest, Fault> {
        let at_from = |error: Error| {
            if error.is_refusal() { Fault::at(from.span, error.to_string()) } else { error.into() }
        };
        self.allow_unsigned(kind).map_err(at_from)?;
        if from.text.starts_with("sha256:") {
            let digest = parse(from)?;
            self.replica.catch_up()?;
            let unknown =
                || Fault::at(from.span, format!("no {kind} with this digest has been uploaded"));
            return Some(digest)
                .filter(|digest| self.replica.files.has(digest))
                .ok_or_else(unknown);
        }
        let path = session
            .file(from, &format!("POST the {kind} to /{kind}s, and write FROM 'sha256:…'"))?;
        let mut bytes = Vec::new();
        let read =
            |file: std::fs::File| file.take(kind.max_bytes() as u64 + 1).read_to_end(&mut bytes);
        let read = std::fs::File::open(&path)
            .and_then(read)
            .map_err(|error| Error::File { path, cause: error.to_string() });
        read.and_then(|_| self.upload(kind, &bytes)).map_err(at_from)
    }

    /// The hubs that are configured.
    pub fn hubs(&self) -> Result<Hubs, Error> {
        Ok(Hubs::configured(&self.hubs)?)
    }

    /// The keys that are trusted, by the configuration or by a statement.
    pub fn trust(&self, state: &State) -> Trust {
        let mut trust = self.trust.clone();
        trust.extend(&state.trust);
        trust
    }

    /// What the hubs now say of an installed package. If they cannot be asked, the log says why.
    pub fn standing(&self, state: &State, installed: &Installed) -> Option<Standing> {
        let Installed { release, request, .. } = installed;
        let standing = self
            .hubs()
            .and_then(|it| Ok(it.standing(release, &request.range, &self.trust(state))?));
        let warn =
            |error: &Error| tracing::warn!("cannot look for updates of {}: {error}", release.name);
        standing.inspect_err(warn).ok()
    }

    /// Finds, checks and keeps the release that a statement asks for, if it asks for one.
    pub(crate) fn obtain_release(
        &self,
        state: &State,
        statement: &PackageStatement,
    ) -> Result<Option<Release>, Fault> {
        let (written, request) = match statement {
            PackageStatement::Install { package, .. } => {
                let request: Request = parse(package)?;
                if state.packages.contains_key(&request.name) {
                    return Ok(None);
                }
                (package, request)
            }
            PackageStatement::Upgrade { package, to: None } => {
                (package, state.package(package)?.request.clone())
            }
            PackageStatement::Upgrade { package, to: Some(to) } => {
                let text = format!("{}@{}", state.package(package)?.release.name, to.text);
                (to, parse(&Text { text, span: to.span })?)
            }
            _ => return Ok(None),
        };
        let refusal = |error: &dyn std::fmt::Display| {
            wasmill_sql::Error::new(written.span, error.to_string())
        };
        let (release, module) =
            self.hubs()?.install(&request, &self.trust(state)).map_err(|error| match &error {
                wasmill_hub::Error::Untrusted { team, key } => {
                    let grant = match self.is_server {
                        true => format!("TRUST TEAM '{team}' KEY '{key}';"),
                        false => format!("wasmill trust {team} {key}"),
                    };
                    refusal(&format!("{error}. If that is the team's key, run: {grant}"))
                }
                _ => refusal(&error),
            })?;
        self.keep(FileKind::Module, &module)?;
        Ok(Some(release))
    }
}
