//! How much of a database's certificate is checked, as the `sslmode` of its URL says.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Trouble;
use crate::endpoint::{check_certificate_file, crypto_provider};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Check {
    #[default]
    Nothing,
    Issuer,
    IssuerAndHost,
}

#[derive(Default)]
pub(super) struct Tls {
    pub(super) check: Check,
    /// A PEM file of the certificates to trust, in place of the system's.
    pub(super) authorities: Option<PathBuf>,
}

impl Tls {
    /// Reads the file each time, and so finds a certificate that has been renewed.
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, Trouble> {
        let provider = crypto_provider();
        let strict: Option<Arc<dyn ServerCertVerifier>> = match (self.check, &self.authorities) {
            (Check::Nothing, _) => None,
            (_, Some(file)) => {
                let verifier =
                    WebPkiServerVerifier::builder_with_provider(roots(file)?, provider.clone());
                Some(verifier.build().map_err(Trouble::tls)?)
            }
            // Anyone can get a certificate for some host from one of the system's authorities.
            (Check::Issuer, None) => {
                return Err(Trouble::tls("sslmode=verify-ca needs an sslrootcert"));
            }
            (Check::IssuerAndHost, None) => {
                let verifier = rustls_platform_verifier::Verifier::new(provider.clone());
                Some(Arc::new(verifier.map_err(Trouble::tls)?))
            }
        };
        let verifier = Verifier { strict, check: self.check, provider: provider.clone() };
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(Trouble::tls)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_no_client_auth();
        Ok(MakeRustlsConnect::new(config))
    }
}

fn roots(file: &Path) -> Result<Arc<RootCertStore>, Trouble> {
    check_certificate_file(file)?;
    let mut roots = RootCertStore::empty();
    let found = CertificateDer::pem_file_iter(file).into_iter().flatten();
    match roots.add_parsable_certificates(found.map_while(Result::ok)) {
        (0, _) => Err(Trouble(format!("cannot read a certificate from {}", file.display()))),
        _ => Ok(roots.into()),
    }
}

/// Forgives what `check` does not ask for.
#[derive(Debug)]
struct Verifier {
    strict: Option<Arc<dyn ServerCertVerifier>>,
    check: Check,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        host: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.strict.as_ref().map(|it| it.verify_server_cert(own, chain, host, ocsp, now)) {
            // The host's name is checked last.
            Some(Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            ))) if self.check == Check::Issuer => Ok(ServerCertVerified::assertion()),
            Some(verdict) => verdict,
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        self.forgive(crypto::verify_tls12_signature(message, own, signed, algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        self.forgive(crypto::verify_tls13_signature(message, own, signed, algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

impl Verifier {
    /// Where any certificate will do, so does one of X.509's first version, which rustls can't parse.
    fn forgive(
        &self,
        verdict: Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.check {
            Check::Nothing => Ok(HandshakeSignatureValid::assertion()),
            Check::Issuer | Check::IssuerAndHost => verdict,
        }
    }
}
