//! Chooses a release among all that the hubs offer, and fetches it.

use std::cmp::Reverse;

use semver::{Version, VersionReq};

use crate::repository::Repository;
use crate::{Error, Hubs, PackageName, Release, Request, Result, Trust};

/// A release whose signature holds, and where it was found.
#[derive(Clone, Debug)]
pub struct Offer {
    /// What was signed, and by whom.
    pub release: Release,
    /// The hub that has it.
    pub hub: String,
    /// Whether that key is trusted for the team.
    pub trusted: bool,
    /// Whether that key or a trusted one has yanked it, in any hub.
    pub yanked: bool,
    repository: usize,
}

/// What there is to know of a package before trusting it.
#[derive(Debug)]
pub struct Inspection {
    /// Its releases in the range, newest first.
    pub offers: Vec<Offer>,
    /// The one that would be installed, or else the nearest to that.
    pub shown: Offer,
    /// That one's module, as it was signed.
    pub module: Vec<u8>,
}

/// What has become of a release since it was installed.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// Whether it has been yanked.
    pub is_yanked: bool,
    /// The version that an upgrade would install, if that is a later one.
    pub update: Option<Version>,
}

impl Hubs {
    /// The standing of a release that is upgraded within `range`. No module is downloaded.
    pub fn standing(
        &self,
        release: &Release,
        range: &VersionReq,
        trust: &Trust,
    ) -> Result<Standing> {
        let Survey { offers, .. } = self.survey_of(&release.name, trust, |version| {
            *version == release.version || *version > release.version && range.matches(version)
        })?;
        let is_update =
            |it: &&Offer| it.trusted && !it.yanked && it.release.version > release.version;
        Ok(Standing {
            is_yanked: offers.iter().any(|offer| offer.yanked && offer.release.is_same(release)),
            update: offers.iter().find(is_update).map(|offer| offer.release.version.clone()),
        })
    }

    /// The highest release in range that a trusted key signed and none yanked, with its module.
    ///
    /// What other keys signed is passed over, so a hub can neither replace nor hide a team's
    /// release by offering a higher one. Every hub must answer, since any may hold a yank.
    pub fn install(&self, request: &Request, trust: &Trust) -> Result<(Release, Vec<u8>)> {
        let survey = self.survey(request, trust)?;
        let usable = || survey.offers.iter().filter(|offer| offer.trusted && !offer.yanked);
        let release =
            usable().next().ok_or_else(|| survey.nothing_usable(request))?.release.clone();
        if usable().any(|o| o.release.version == release.version && !o.release.is_same(&release)) {
            return Err(Error::Ambiguous { name: release.name, version: release.version });
        }
        if let Some((version, cause)) = survey.first_refusal(&request.name)
            && *version > release.version
        {
            tracing::warn!("Passed over {} {version}: {cause}", request.name);
        }
        let module = survey.module(&release)?;
        Ok((release, module))
    }

    /// The releases in range and one of their modules, whether or not their keys are trusted.
    pub fn inspect(&self, request: &Request, trust: &Trust) -> Result<Inspection> {
        let survey = self.survey(request, trust)?;
        let shown = survey.offers.iter().min_by_key(|offer| (!offer.trusted, offer.yanked));
        let shown = shown.ok_or_else(|| survey.nothing_usable(request))?.clone();
        Ok(Inspection { module: survey.module(&shown.release)?, shown, offers: survey.offers })
    }

    fn survey(&self, Request { name, range }: &Request, trust: &Trust) -> Result<Survey> {
        self.survey_of(name, trust, |version| range.matches(version))
    }

    fn survey_of(
        &self,
        name: &PackageName,
        trust: &Trust,
        is_wanted: impl Fn(&Version) -> bool,
    ) -> Result<Survey> {
        let repositories = (self.locations.iter())
            .map(|hub| Repository::read(self.open(hub)?, name, &is_wanted))
            .collect::<Result<Vec<_>>>()?;
        let is_trusted = |signed: &Release| trust.accepts(name.team(), signed.key);
        let mut offers = Vec::new();
        for (repository, Repository { store, releases, .. }) in repositories.iter().enumerate() {
            offers.extend(releases.iter().map(|release| Offer {
                release: release.clone(),
                hub: store.to_string(),
                trusted: is_trusted(release),
                yanked: repositories.iter().flat_map(|repository| &repository.yanks).any(|yank| {
                    yank.is_same(release) && (yank.key == release.key || is_trusted(yank))
                }),
                repository,
            }));
        }
        offers.sort_by_cached_key(|offer| Reverse(offer.release.version.clone()));
        Ok(Survey { repositories, offers })
    }
}

/// What all the hubs hold of one package, in a range.
struct Survey {
    repositories: Vec<Repository>,
    /// Newest first, and then in the order of the hubs.
    offers: Vec<Offer>,
}

impl Survey {
    /// The first sound copy of a release's module, or else what is wrong with the first copy.
    fn module(&self, release: &Release) -> Result<Vec<u8>> {
        let holders = self.offers.iter().filter(|offer| offer.release.is_same(release));
        let mut copies = holders.map(|offer| self.repositories[offer.repository].module(release));
        let first = copies.next().expect("the release is one of those on offer");
        let (module, _) = first.or_else(|error| copies.find_map(Result::ok).ok_or(error))?;
        Ok(module)
    }

    /// The highest version that is refused for its signature or its key, and why.
    fn first_refusal(&self, name: &PackageName) -> Option<(&Version, Error)> {
        let flawed = self.repositories.iter().flat_map(|it| {
            it.flawed.iter().map(|(version, flaw)| (version, it.refusal(version, *flaw)))
        });
        let untrusted = self.offers.iter().find(|offer| !offer.trusted && !offer.yanked).map(
            |Offer { release: Release { version, key, .. }, .. }| {
                (version, Error::Untrusted { team: name.team().to_owned(), key: *key })
            },
        );
        flawed.chain(untrusted).max_by_key(|(version, _)| *version)
    }

    fn nothing_usable(&self, request: &Request) -> Error {
        let name = request.name.clone();
        // A yank by the team comes first, lest a stranger's release draw the user to its key.
        let yanked = self.offers.iter().filter(|o| o.yanked).min_by_key(|offer| !offer.trusted);
        match (yanked, self.first_refusal(&name)) {
            (Some(Offer { release, trusted: true, .. }), _)
            | (Some(Offer { release, .. }), None) => {
                Error::Yanked { name, version: release.version.clone() }
            }
            (_, Some((_, refusal))) => refusal,
            (None, None) => Repository::lack(&self.repositories, request),
        }
    }
}
