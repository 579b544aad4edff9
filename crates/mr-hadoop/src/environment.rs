//! The variables that `mapreduce.map.env` and `mapreduce.reduce.env` give to tasks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::properties::Properties;

/// Names and values, in which `$NAME` is still to be expanded on the worker.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TaskEnvironment(Vec<(String, String)>);

impl TaskEnvironment {
    /// Reads `PROPERTY=A=1,B=2`, or else `mapred.child.env`, and then each `PROPERTY.NAME=VALUE`.
    pub(crate) fn new(properties: &Properties, property: &str) -> Self {
        let list = properties
            .text(property)
            .or(properties.text("mapred.child.env"))
            .unwrap_or_default();
        let prefix = format!("{property}.");
        let listed = list.split(',').filter_map(|item| item.split_once('='));
        let single = properties
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?, value)));
        let variables = listed
            .chain(single)
            .filter(|(name, _)| !name.is_empty() && leading_name(name) == *name)
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        Self(variables.collect())
    }

    /// The variables of a task that works in `folder`.
    pub(crate) fn expand(&self, folder: &Path) -> BTreeMap<String, OsString> {
        let mut variables = BTreeMap::from([("PWD".to_owned(), folder.as_os_str().to_owned())]);
        for (name, value) in &self.0 {
            let mut parts = value.split('$');
            let mut expanded = OsString::from(parts.next().unwrap_or_default());
            for part in parts {
                let used = leading_name(part);
                if used.is_empty() {
                    expanded.push("$");
                } else if let Some(known) = variables.get(used) {
                    expanded.push(known);
                } else {
                    expanded.push(std::env::var_os(used).unwrap_or_default());
                }
                expanded.push(&part[used.len()..]);
            }
            variables.insert(name.clone(), expanded);
        }
        variables
    }
}

/// The name of a variable that `text` starts with, which may be empty.
fn leading_name(text: &str) -> &str {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return "";
    }
    let end = text.find(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    &text[..end.unwrap_or(text.len())]
}
