//! Names types in messages.

/// The name of a type without its modules.
pub(crate) fn short_name<T: ?Sized>() -> String {
    let mut name = String::new();
    for part in std::any::type_name::<T>().split("::") {
        // What stood before this `::` was a module.
        name.truncate(
            name.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
                .len(),
        );
        name.push_str(part);
    }
    name
}
