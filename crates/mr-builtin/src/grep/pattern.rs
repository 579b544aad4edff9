//! Turns a pattern for one line into one that is safe to run over many.

use regex_syntax::hir::{
    Capture, Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind,
    Look, Repetition,
};

use super::GrepOptions;
use mr_job::{Result, ensure};

pub(super) fn parse(options: &GrepOptions) -> Result<Hir> {
    let pattern = if options.fixed_strings {
        &regex_syntax::escape(&options.pattern)
    } else {
        &options.pattern
    };
    let mut parser = regex_syntax::ParserBuilder::new()
        .utf8(false)
        .case_insensitive(options.ignore_case)
        .build();
    within_a_line(parser.parse(pattern)?)
}

/// Nothing in the result matches a line end, and the text's ends become a line's.
fn within_a_line(pattern: Hir) -> Result<Hir> {
    let each = |parts: Vec<Hir>| {
        parts
            .into_iter()
            .map(within_a_line)
            .collect::<Result<Vec<_>>>()
    };
    Ok(match pattern.into_kind() {
        HirKind::Empty => Hir::empty(),
        HirKind::Literal(text) => {
            ensure!(
                !text.0.contains(&b'\n'),
                "the pattern holds a line end, which no line does"
            );
            Hir::literal(text.0)
        }
        HirKind::Class(Class::Unicode(mut class)) => {
            class.difference(&ClassUnicode::new([ClassUnicodeRange::new('\n', '\n')]));
            Hir::class(Class::Unicode(class))
        }
        HirKind::Class(Class::Bytes(mut class)) => {
            class.difference(&ClassBytes::new([ClassBytesRange::new(b'\n', b'\n')]));
            Hir::class(Class::Bytes(class))
        }
        HirKind::Look(Look::Start) => Hir::look(Look::StartLF),
        HirKind::Look(Look::End) => Hir::look(Look::EndLF),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Repetition(repeated) => Hir::repetition(Repetition {
            sub: within_a_line(*repeated.sub)?.into(),
            ..repeated
        }),
        HirKind::Capture(Capture { sub, .. }) => within_a_line(*sub)?,
        HirKind::Concat(parts) => Hir::concat(each(parts)?),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)?),
    })
}
