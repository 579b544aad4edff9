//! The store through its public API. Tests on object storage are ignored; `.ci/with-s3` runs them.

/// Runs each scenario on local files and on object storage.
macro_rules! on_both_stores {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            #[test]
            fn files() {
                super::$scenario(&crate::place::Place::local());
            }

            #[cfg(feature = "s3")]
            #[test]
            #[ignore = "needs .ci/with-s3"]
            fn s3() {
                super::$scenario(&crate::place::Place::s3());
            }
        }
    )*};
}

macro_rules! assert_fails {
    ($result:expr, $pattern:pat $(if $guard:expr)?) => {
        match $result {
            Err($pattern) $(if $guard)? => {}
            other => panic!("expected {}, got {other:?}", stringify!($pattern)),
        }
    };
}

mod inputs;
mod journal;
mod outputs;
mod place;
#[cfg(feature = "s3")]
mod s3;
