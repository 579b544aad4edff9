//! How this process reaches object storage, from its variables and then from its profile.

use std::sync::Arc;
use std::time::Duration;

use object_store::RetryConfig;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting};

use super::profile::{self, ProfileCredentials};

/// A request is tried again this often, with pauses that grow from a tenth of a second.
const RETRIES: usize = 10;

pub(super) struct Settings {
    /// It lacks only the bucket.
    pub builder: AmazonS3Builder,
    pub has_credentials: bool,
    /// Whether the user has said anything about who or where to ask.
    pub is_configured: bool,
}

impl Settings {
    /// Reads the settings, or says what is wrong with them. It sends no request.
    pub(super) fn load() -> Result<Self, String> {
        let mut builder = AmazonS3Builder::from_env();
        let profile = profile::load()?;

        if let Some(region) = profile.region() {
            builder = builder.with_region(region);
        }
        let endpoint = builder
            .get_config_value(&Setting::S3Endpoint)
            .or(builder.get_config_value(&Setting::Endpoint))
            .or(profile.endpoint_url().map(String::from));
        if let Some(endpoint) = &endpoint {
            builder = builder.with_endpoint(endpoint);
            // As with other S3 tools, writing `http://` is consent enough.
            if endpoint.starts_with("http://") {
                builder = builder.with_allow_http(true);
            }
        } else if profile.get("services").is_some() {
            return Err(format!(
                "the AWS profile {} names its endpoints in a `services` section, which mr does not \
                 read; set AWS_ENDPOINT_URL",
                profile.name()
            ));
        }

        let is_told_not_to_sign =
            builder.get_config_value(&Setting::SkipSignature).as_deref() == Some("true");
        let mut has_credentials = names_credentials(&builder);
        if !has_credentials && profile::names_credentials(&profile) {
            builder = builder.with_credentials(Arc::new(ProfileCredentials::new(&profile)));
            has_credentials = true;
        }
        if !has_credentials {
            if std::env::var_os("AWS_PROFILE").is_some() && !is_told_not_to_sign {
                return Err(format!(
                    "AWS_PROFILE names the profile {}, which does not exist or has no credentials",
                    profile.name()
                ));
            }
            // Blank keys keep object_store from even setting up its client of the metadata service.
            builder = builder
                .with_skip_signature(true)
                .with_access_key_id("")
                .with_secret_access_key("");
        }

        let retry = RetryConfig {
            max_retries: RETRIES,
            // This counts from a request's start, so any limit would deny a slow one its retries.
            retry_timeout: Duration::MAX,
            ..RetryConfig::default()
        };
        Ok(Self {
            builder: builder.with_retry(retry),
            has_credentials,
            is_configured: has_credentials || endpoint.is_some() || is_told_not_to_sign,
        })
    }
}

/// Whether the variables name a whole source of credentials that object_store knows.
fn names_credentials(builder: &AmazonS3Builder) -> bool {
    const SOURCES: [&[Setting]; 5] = [
        &[Setting::AccessKeyId],
        &[Setting::WebIdentityTokenFile, Setting::RoleArn],
        &[Setting::ContainerCredentialsRelativeUri],
        &[
            Setting::ContainerCredentialsFullUri,
            Setting::ContainerAuthorizationTokenFile,
        ],
        &[Setting::MetadataEndpoint],
    ];
    let is_set = |setting| builder.get_config_value(setting).is_some();
    SOURCES.iter().any(|source| source.iter().all(is_set))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_complete_source_counts_as_credentials() {
        let builder = AmazonS3Builder::new;
        assert!(!names_credentials(&builder()));
        assert!(!names_credentials(
            &builder().with_config(Setting::RoleArn, "role")
        ));
        assert!(names_credentials(&builder().with_access_key_id("key")));
    }
}
