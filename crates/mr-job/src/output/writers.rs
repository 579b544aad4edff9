//! The one writer behind a task's output and those of its folders.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mr_formats::{PlainWriter, TableWriter};

pub(super) enum Writer {
    Plain(PlainWriter),
    Table(Box<TableWriter>),
}

/// An output owns its writer until it makes a folder, so that most rows take no lock.
pub(super) enum TaskWriter {
    /// It is `None` only while the writer moves to `Shared`.
    Own(Option<Writer>),
    Shared(Arc<Mutex<SharedWriter>>),
}

pub(super) struct SharedWriter {
    writer: Writer,
    folder_count: usize,
}

impl TaskWriter {
    #[inline(always)]
    pub(super) fn with<T>(&mut self, work: impl FnOnce(&mut Writer) -> T) -> T {
        let mut locked;
        // There is one call of `work`, so that it is inlined only once.
        work(match self {
            Self::Own(writer) => writer.as_mut().expect("it is not moving"),
            Self::Shared(shared) => {
                locked = lock(shared);
                &mut locked.writer
            }
        })
    }

    /// The writer for one more folder, and how many folders the task then has.
    pub(super) fn share(&mut self) -> (Self, usize) {
        let shared = match self {
            Self::Own(writer) => Arc::new(Mutex::new(SharedWriter {
                writer: writer.take().expect("it is not moving"),
                folder_count: 0,
            })),
            Self::Shared(shared) => shared.clone(),
        };
        *self = Self::Shared(shared.clone());
        let mut locked = lock(&shared);
        locked.folder_count += 1;
        (Self::Shared(shared.clone()), locked.folder_count)
    }
}

fn lock(shared: &Mutex<SharedWriter>) -> MutexGuard<'_, SharedWriter> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
