//! Mutual TLS from a shared secret.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::crypto::ring::{cipher_suite, kx_group};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::version::TLS13;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::Secret;

/// What precedes the 32-byte seed in an Ed25519 key in PKCS #8 form (RFC 8410).
const ED25519_PKCS8_PREFIX: &[u8] =
    b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// Names the framing, so that a peer with another one fails its handshake.
const PROTOCOL: &[u8] = b"mr/1";

/// The TLS 1.3 settings of both sides. Each holder of a secret derives the same key and self-signed
/// certificate, presents that, and trusts nothing else. Host names and clocks play no part.
#[derive(Clone)]
pub struct Identity {
    /// For connecting, to the name [`SERVER_NAME`](Self::SERVER_NAME).
    pub client: Arc<ClientConfig>,
    /// For accepting. It demands the client's certificate.
    pub server: Arc<ServerConfig>,
}

impl Identity {
    /// The name in the certificate, whatever the host is called.
    pub const SERVER_NAME: &str = "mr";

    /// Derives the identity of those who hold `secret`.
    pub fn new(secret: &Secret) -> Self {
        Self::from_seed(&secret.derive_key("tls key")).expect("any 32 bytes are an Ed25519 key")
    }

    fn from_seed(seed: &[u8; 32]) -> Result<Self, Box<dyn Error>> {
        let key = PrivatePkcs8KeyDer::from([ED25519_PKCS8_PREFIX, seed].concat());
        let mut params = rcgen::CertificateParams::new([Self::SERVER_NAME.to_owned()])?;
        // From the earliest time that a clock can show, to rcgen's default in the year 4096.
        params.not_before = rcgen::date_time_ymd(1970, 1, 1);
        let signer = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&key, &rcgen::PKCS_ED25519)?;
        let certificate = params.self_signed(&signer)?.der().clone();

        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone())?;
        let roots = Arc::new(roots);
        // AES-128 is the fastest of the suites, and QUIC needs it for its first packets anyway.
        let cipher_suites = vec![cipher_suite::TLS13_AES_128_GCM_SHA256];
        // The default is P-384, which would take most of the time of a handshake.
        let kx_groups = vec![kx_group::X25519];
        #[allow(
            deprecated,
            reason = "only because ring has no post-quantum key exchange"
        )]
        let ring = rustls::crypto::ring::default_provider();
        let provider = Arc::new(CryptoProvider {
            cipher_suites,
            kx_groups,
            ..ring
        });

        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .with_root_certificates(roots.clone())
            .with_client_auth_cert(vec![certificate.clone()], key.clone_key().into())?;
        client.alpn_protocols = vec![PROTOCOL.to_vec()];
        // All peers have one name, so a ticket would mostly be offered to the wrong one.
        client.resumption = Resumption::disabled();

        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots, provider.clone()).build()?;
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![certificate], key.into())?;
        server.alpn_protocols = vec![PROTOCOL.to_vec()];
        server.send_tls13_tickets = 0;

        Ok(Self {
            client: Arc::new(client),
            server: Arc::new(server),
        })
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Identity(..)")
    }
}
