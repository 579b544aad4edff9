//! Finds objects, and shows their keys as folders and files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use object_store::{ObjectMeta, ObjectStore};

use super::S3;
use super::object::{Object, wait};
use super::reader::{self, ObjectReader, version};
use crate::error::Context;
use crate::store::{Child, Children, Found, InputSource, InputStore, Known, Node, Wanted, sorted};
use crate::{InputFile, Result};

impl InputStore for S3 {
    fn resolve(&self, path: &Path) -> Result<Option<PathBuf>> {
        Ok(Some(path.into()))
    }

    fn inspect(&self, path: PathBuf, known: Known) -> Result<Option<Found>> {
        if let Known::Everything(node) = known {
            return Ok(Some(Found {
                location: path,
                node,
            }));
        }
        let object = Object::at(&path)?;
        let mut file = None;
        if !object.is_bucket() && !path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            file = object.head()?.map(|found| found.meta);
        }
        // Some servers and tools show a folder as an empty object of its name.
        let may_be_folder = file.as_ref().is_none_or(|file| file.size == 0);
        let node = if object.is_bucket() || may_be_folder && object.has_descendants()? {
            Some(Node::Folder(None))
        } else {
            file.as_ref().map(file_node)
        };
        Ok(node.map(|node| Found {
            location: object.url(),
            node,
        }))
    }

    fn children(&self, folder: &Path, wanted: Wanted) -> Result<Children> {
        let parent = Object::at(folder)?;
        match wanted {
            Wanted::Entries => list_one_level(&parent),
            Wanted::Trees { name_prefix } => list_trees(&parent, name_prefix),
        }
    }

    fn check_unchanged(&self, file: &InputFile) -> Result<()> {
        reader::check_unchanged(&Object::at(&file.location)?, file)
    }

    fn open(
        &self,
        file: &InputFile,
        offset: u64,
        expected_end: u64,
    ) -> Result<Box<dyn InputSource>> {
        Ok(Box::new(ObjectReader::open(file, offset, expected_end)?))
    }
}

fn file_node(object: &ObjectMeta) -> Node {
    Node::File {
        len: object.size,
        version: version(object),
    }
}

fn list_one_level(parent: &Object) -> Result<Children> {
    parent.check_keys_are_readable()?;
    let request = parent.client.list_with_delimiter(Some(&parent.key));
    let listing = wait(request).context("list", &parent.url())?;
    let mut children = Vec::new();
    let mut add = |key, node| {
        if let Some(name) = parent.relative(key) {
            children.push(Child {
                name: name.into(),
                known: Known::Everything(node),
            });
        }
    };
    for key in &listing.common_prefixes {
        add(key, Node::Folder(None));
    }
    for object in &listing.objects {
        add(&object.location, file_node(object));
    }
    Ok(sorted(children))
}

/// Lists everything at once, however many folders the keys spell.
fn list_trees(parent: &Object, name_prefix: &str) -> Result<Children> {
    if name_prefix.is_empty() {
        parent.check_keys_are_readable()?;
    }
    let mut tree = Tree::default();
    parent.for_each_descendant(name_prefix, |name, object| tree.insert(name, object))?;
    Ok(tree.into_children())
}

/// The folders and files that some keys spell.
#[derive(Default)]
struct Tree {
    files: Vec<Child>,
    folders: BTreeMap<String, Tree>,
}

impl Tree {
    fn insert(&mut self, name: &str, object: &ObjectMeta) {
        if let Some((folder, rest)) = name.split_once('/') {
            let folder = self.folders.entry(folder.into()).or_default();
            return folder.insert(rest, object);
        }
        // object_store drops the final slash of a folder's marker, which then looks like an empty
        // file. So an empty one has to be inspected.
        let known = match object.size {
            0 => Known::Nothing,
            _ => Known::Everything(file_node(object)),
        };
        self.files.push(Child {
            name: name.into(),
            known,
        });
    }

    fn into_children(self) -> Children {
        let mut children = self.files;
        let marks_a_folder = |child: &Child| {
            matches!(child.known, Known::Nothing)
                && self.folders.contains_key(&*child.name.to_string_lossy())
        };
        children.retain(|child| !marks_a_folder(child));
        for (name, tree) in self.folders {
            children.push(Child {
                name: name.into(),
                known: Known::Everything(Node::Folder(Some(tree.into_children()))),
            });
        }
        children.shrink_to_fit();
        sorted(children)
    }
}
