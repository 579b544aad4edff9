//! Sizes as users write them.

/// Anything larger is a slip of the pen.
const LARGEST: u64 = 1 << 46;

/// A number of bytes, where K, M and G are powers of 1024 however they are spelled.
pub(crate) fn parse_size(text: &str) -> Result<usize, &'static str> {
    match parse_size::Config::new().with_binary().parse_size(text) {
        Ok(size) if size < LARGEST => usize::try_from(size).or(Err("that size is too large")),
        _ => Err("write a size such as 512K, 256M or 1.5G"),
    }
}
