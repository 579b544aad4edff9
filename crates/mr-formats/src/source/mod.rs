//! From a stored file to the bytes that a format reads: decompression and archives.

mod archive;
mod codec;
mod foreign;
mod members;
mod opened;
mod pipe;
mod prefetch;
mod stored;

pub(crate) use archive::{Archive, is_archive};
pub use codec::likely_text_len;
pub(crate) use codec::{Codec, plain_name};
pub(crate) use foreign::foreign_format;
pub use foreign::is_parquet;
pub(crate) use members::MemberFile;
pub use opened::decompress;
pub(crate) use opened::{Access, OpenedFile};
pub use pipe::pipe;
pub(crate) use pipe::{PIPE_BYTES, read_ahead};
pub(crate) use prefetch::{Prefetch, WantedRange};
pub use stored::{InMemory, Open, Stream};
pub(crate) use stored::{Meter, StoredFile, lazily};
