//! Settings and credentials from the profile in `~/.aws`, which reqsign reads.

use std::error::Error;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use reqsign_aws_core::{Credential, DefaultCredentialProvider, Profile, SharedConfig};
use reqsign_command_execute_tokio::TokioCommandExecute;
use reqsign_core::{Context, OsEnv, ProvideCredential, SigningCredential};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use reqsign_file_read_tokio::TokioFileRead;
use reqsign_http_send_reqwest::ReqwestHttpSend;
use tokio::sync::Mutex;

use super::http::SILENCE_LIMIT;
use super::runtime::block_on;

/// A profile with one of these properties says where its credentials come from.
const CREDENTIAL_SOURCES: [&str; 5] = [
    "aws_access_key_id",
    "credential_process",
    "role_arn",
    "sso_session",
    "sso_start_url",
];

fn context() -> Context {
    Context::new().with_env(OsEnv).with_file_read(TokioFileRead)
}

/// The profile that `AWS_PROFILE` names, or the default one. It is empty if there is none.
pub(super) fn load() -> Result<Profile, String> {
    block_on(SharedConfig::new().load(&context()))
        .map_err(|error| format!("cannot read the AWS profile: {error}"))
}

pub(super) fn names_credentials(profile: &Profile) -> bool {
    CREDENTIAL_SOURCES
        .iter()
        .any(|source| profile.get(source).is_some())
}

/// Gets the profile's credentials when they are first needed, and again before they expire.
#[derive(Debug)]
pub(super) struct ProfileCredentials {
    profile_name: String,
    current: Mutex<Option<Credential>>,
}

impl ProfileCredentials {
    pub(super) fn new(profile: &Profile) -> Self {
        Self {
            profile_name: profile.name().into(),
            current: Mutex::new(None),
        }
    }

    async fn fetch(&self) -> Result<Credential, Box<dyn Error + Send + Sync>> {
        let http = reqwest::Client::builder().timeout(SILENCE_LIMIT).build()?;
        let context = context()
            .with_http_send(ReqwestHttpSend::new(http))
            .with_command_execute(TokioCommandExecute)
            .with_crypto(RustCryptoProvider::new());
        let provider = DefaultCredentialProvider::builder().no_imds().build();
        let credential = provider.provide_credential(&context).await?;
        Ok(credential.ok_or("it gave no credentials")?)
    }
}

#[async_trait]
impl CredentialProvider for ProfileCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        let credential = match current.take().filter(Credential::is_valid) {
            Some(credential) => credential,
            None => self
                .fetch()
                .await
                .map_err(|source| object_store::Error::Unauthenticated {
                    path: format!("the AWS profile {}", self.profile_name),
                    source,
                })?,
        };
        *current = Some(credential.clone());
        Ok(Arc::new(AwsCredential {
            key_id: credential.access_key_id,
            secret_key: credential.secret_access_key,
            token: credential.session_token,
        }))
    }
}
