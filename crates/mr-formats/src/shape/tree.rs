//! A shape, as it is learned and stored. Its postcard encoding is part of the typed records' format.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::walk::{Conflict, Leaf, Step, Tracer, walk};

/// How many nodes a description shows.
const MAX_DESCRIBED: usize = 200;

/// A tree whose root is its first node. A node names its children by their index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TypeShape(pub(super) Vec<Node>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Node {
    /// No value has shown what is here.
    Hole,
    Leaf(Leaf),
    Option(usize),
    List {
        element: usize,
        is_text: bool,
    },
    Tuple(Vec<Part>),
    /// The variants that were seen, by their index.
    Enum(Vec<(u32, Part)>),
}

/// A field or a variant. The fields of a tuple have empty names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) name: String,
    pub(super) node: usize,
}

impl Default for TypeShape {
    fn default() -> Self {
        Self(vec![Node::Hole])
    }
}

impl TypeShape {
    /// Adds what this value shows of its type.
    pub(crate) fn learn<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), Conflict> {
        walk(self, 0, value)
    }

    /// Whether no value of the type can show anything new.
    pub(super) fn is_complete(&self) -> bool {
        !self
            .0
            .iter()
            .any(|node| matches!(node, Node::Hole | Node::Enum(_)))
    }

    fn add_hole(&mut self) -> usize {
        self.0.push(Node::Hole);
        self.0.len() - 1
    }

    fn fill_hole(&mut self, at: usize, step: Step) {
        self.0[at] = match step {
            Step::Leaf(leaf) => Node::Leaf(leaf),
            Step::Option => Node::Option(self.add_hole()),
            Step::List { is_text } => Node::List {
                element: self.add_hole(),
                is_text,
            },
            Step::Tuple { len } => Node::Tuple((0..len).map(|_| self.add_part("")).collect()),
            Step::Field { .. } => Node::Hole,
            Step::Variant { .. } => Node::Enum(Vec::new()),
        };
    }

    fn add_part(&mut self, name: &str) -> Part {
        Part {
            name: name.into(),
            node: self.add_hole(),
        }
    }

    fn describe(&self, at: usize, budget: &mut usize) -> String {
        if *budget == 0 {
            return "…".into();
        }
        *budget -= 1;
        match self.0.get(at).unwrap_or(&Node::Hole) {
            Node::Hole => "_".into(),
            Node::Leaf(leaf) => format!("{leaf:?}").to_lowercase(),
            Node::Option(inner) => format!("Option<{}>", self.describe(*inner, budget)),
            Node::List { is_text: true, .. } => "String".into(),
            Node::List { element, .. } => format!("Vec<{}>", self.describe(*element, budget)),
            Node::Tuple(fields) if fields.iter().all(|field| field.name.is_empty()) => {
                format!("({})", self.describe_parts(fields.iter(), budget))
            }
            Node::Tuple(fields) => format!("{{ {} }}", self.describe_parts(fields.iter(), budget)),
            Node::Enum(variants) => {
                let variants = variants.iter().map(|(_, variant)| variant);
                format!("enum {{ {} }}", self.describe_parts(variants, budget))
            }
        }
    }

    fn describe_parts<'a>(
        &self,
        parts: impl Iterator<Item = &'a Part>,
        budget: &mut usize,
    ) -> String {
        let described = parts.take(MAX_DESCRIBED).map(|Part { name, node }| {
            let colon = if name.is_empty() { "" } else { ": " };
            format!("{name}{colon}{}", self.describe(*node, budget))
        });
        described.collect::<Vec<_>>().join(", ")
    }
}

impl Tracer for TypeShape {
    type Place = usize;

    fn step(&mut self, at: usize, step: Step) -> Result<usize, Conflict> {
        if self.0[at] == Node::Hole {
            self.fill_hole(at, step);
        }
        let next_node = self.0.len();
        match (&mut self.0[at], step) {
            (Node::Leaf(known), Step::Leaf(leaf)) if *known == leaf => Ok(at),
            (Node::Option(inner), Step::Option) => Ok(*inner),
            (Node::List { element, .. }, Step::List { .. }) => Ok(*element),
            (Node::Tuple(fields), Step::Tuple { len }) if fields.len() == len => Ok(at),
            (Node::Tuple(fields), Step::Field { index, name }) => {
                let field = fields.get_mut(index).ok_or(Conflict)?;
                if field.name.is_empty() {
                    field.name = name.into();
                }
                Ok(field.node)
            }
            (Node::Enum(variants), Step::Variant { index, name }) => {
                if let Some((_, variant)) = variants.iter().find(|(known, _)| *known == index) {
                    return Ok(variant.node);
                }
                variants.push((
                    index,
                    Part {
                        name: name.into(),
                        node: next_node,
                    },
                ));
                Ok(self.add_hole())
            }
            _ => Err(Conflict),
        }
    }
}

impl fmt::Display for TypeShape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut budget = MAX_DESCRIBED;
        formatter.write_str(&self.describe(0, &mut budget))
    }
}
