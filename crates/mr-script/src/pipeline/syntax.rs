//! Finds the stages of a command's pipelines, by as much of the POSIX shell's grammar as that takes.

use std::ops::Range;

/// Words that end a compound command.
const CLOSERS: &[&str] = &["}", "done", "esac", "fi"];
/// Words that only stand between or before commands.
const CONNECTORS: &[&str] = &["!", "do", "elif", "else", "then"];
/// Words that start a construct of bash or ksh, in which `|` may mean something else.
const FOREIGN: &[&str] = &["[[", "coproc", "function", "select"];
/// The characters that end a word.
const DELIMITERS: &[u8] = b" \t\n;&|()<>";
/// Longer operators come before those that they start with.
const REDIRECTIONS: &[&str] = &["<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">"];
/// This keeps the recursion within the stack.
const MAX_DEPTH: usize = 100;

/// One command of a pipeline that has several.
pub(super) struct PipelineStage {
    pub(super) range: Range<usize>,
    pub(super) is_last: bool,
}

/// The stages of each pipeline in turn, or nothing if the command is not understood.
pub(super) fn stages(command: &str) -> Option<Vec<PipelineStage>> {
    let mut parser = ShellParser {
        text: command,
        ..ShellParser::default()
    };
    parser.list()?;
    parser.peek().is_none().then_some(parser.stages)
}

/// Each method passes over one construct, and gives `None` if the text is not such a construct.
#[derive(Default)]
struct ShellParser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    /// The words that end the here-documents which start on the next line.
    document_ends: Vec<String>,
    stages: Vec<PipelineStage>,
}

impl<'a> ShellParser<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at.min(self.text.len())..]
    }

    fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    fn is_at(&self, text: &str) -> bool {
        self.rest().starts_with(text.as_bytes())
    }

    /// Passes over `text` if it comes next.
    fn take(&mut self, text: &str) -> bool {
        let found = self.is_at(text);
        if found {
            self.at += text.len();
        }
        found
    }

    fn expect(&mut self, text: &str) -> Option<()> {
        self.take(text).then_some(())
    }

    /// The text up to the next delimiter, which may be a reserved word.
    fn keyword(&self) -> &'a str {
        let len = self
            .rest()
            .iter()
            .take_while(|byte| !DELIMITERS.contains(byte))
            .count();
        self.text.get(self.at..self.at + len).unwrap_or_default()
    }

    /// Passes over the rest of the line, without its end.
    fn rest_of_line(&mut self) -> &'a [u8] {
        let line = self
            .rest()
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default();
        self.at += line.len();
        line
    }

    /// Passes over blanks and a comment.
    fn blanks(&mut self) {
        while self.take(" ") || self.take("\t") || self.take("\\\n") {}
        if self.is_at("#") {
            self.rest_of_line();
        }
    }

    /// Passes over blanks, line ends and the here-documents that follow those.
    fn blank_lines(&mut self) {
        self.blanks();
        while self.take("\n") {
            for end in std::mem::take(&mut self.document_ends) {
                while self.peek().is_some() {
                    let line = self.rest_of_line();
                    self.take("\n");
                    let tabs = line.iter().take_while(|&&byte| byte == b'\t').count();
                    if &line[tabs..] == end.as_bytes() {
                        break;
                    }
                }
            }
            self.blanks();
        }
    }

    /// Commands, up to whatever closes the construct that holds them.
    fn list(&mut self) -> Option<()> {
        loop {
            self.blank_lines();
            let keyword = self.keyword();
            if self.peek().is_none()
                || self.is_at(")")
                || self.is_at(";;")
                || CLOSERS.contains(&keyword)
            {
                return Some(());
            } else if self.is_at("&>") {
                return None;
            } else if CONNECTORS.contains(&keyword) {
                self.take(keyword);
            } else if !(self.take("||") || self.take("&") || self.take(";")) {
                self.pipeline()?;
            }
        }
    }

    fn enclosed_list(&mut self, closer: &str) -> Option<()> {
        self.nested(Self::list)?;
        self.expect(closer)
    }

    fn nested(&mut self, construct: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return None;
        }
        construct(self)?;
        self.depth -= 1;
        Some(())
    }

    fn pipeline(&mut self) -> Option<()> {
        let mut stages = Vec::new();
        loop {
            let start = self.at;
            self.command()?;
            let range = start..self.at;
            if range.is_empty() {
                return None;
            }
            self.blanks();
            let is_last = self.is_at("||") || !self.take("|");
            stages.push(PipelineStage { range, is_last });
            if is_last {
                break;
            }
            self.blank_lines();
        }
        if stages.len() > 1 {
            self.stages.extend(stages);
        }
        Some(())
    }

    /// One command, simple or compound. It stops right after the command's last word.
    fn command(&mut self) -> Option<()> {
        let keyword = self.keyword();
        if FOREIGN.contains(&keyword) || self.is_at("((") {
            return None;
        } else if self.take("(") {
            self.enclosed_list(")")?;
        }
        match keyword {
            "{" | "if" | "while" | "until" | "for" => {
                self.take(keyword);
                if keyword == "for" {
                    self.words()?;
                }
                self.enclosed_list(match keyword {
                    "{" => "}",
                    "if" => "fi",
                    _ => "done",
                })?;
            }
            "case" => self.case()?,
            _ => {}
        }
        self.words()?;
        let end = self.at;
        self.blanks();
        if !self.take("(") {
            self.at = end;
            return Some(());
        }
        // The command defines a function.
        self.blanks();
        self.expect(")")?;
        self.blank_lines();
        self.nested(Self::command)
    }

    fn case(&mut self) -> Option<()> {
        self.expect("case")?;
        self.blanks();
        self.word()?;
        self.blank_lines();
        self.expect("in")?;
        loop {
            self.blank_lines();
            if self.keyword() == "esac" {
                return self.expect("esac");
            }
            self.take("(");
            loop {
                self.words()?;
                self.blanks();
                if !self.take("|") {
                    break;
                }
            }
            self.expect(")")?;
            self.nested(Self::list)?;
            self.take(";;");
        }
    }

    /// Words and redirections. It stops right after the last of them.
    fn words(&mut self) -> Option<()> {
        loop {
            let end = self.at;
            self.blanks();
            if let Some(&operator) = REDIRECTIONS.iter().find(|operator| self.is_at(operator)) {
                self.take(operator);
                self.blanks();
                let target = self.word()?;
                if matches!(operator, "<<" | "<<-") {
                    self.document_ends.push(shlex::split(target)?.pop()?);
                }
            } else if self.peek().is_some_and(|byte| !DELIMITERS.contains(&byte)) {
                self.word()?;
            } else {
                self.at = end;
                return Some(());
            }
        }
    }

    fn word(&mut self) -> Option<&'a str> {
        let start = self.at;
        while self.peek().is_some_and(|byte| !DELIMITERS.contains(&byte)) {
            self.word_part(false)?;
        }
        self.text
            .get(start..self.at)
            .filter(|word| !word.is_empty())
    }

    /// One byte, or one quotation or expansion.
    fn word_part(&mut self, is_quoted: bool) -> Option<()> {
        if self.take("\\") {
            self.at += 1;
        } else if self.is_at("$'") && !is_quoted {
            return None;
        } else if !is_quoted && self.take("'") {
            self.at += self.rest().iter().position(|&byte| byte == b'\'')? + 1;
        } else if self.take("\"") {
            self.parts_until("\"", true)?;
        } else if self.take("`") {
            while !self.take("`") {
                self.at += if self.peek()? == b'\\' { 2 } else { 1 };
            }
        } else if self.take("$((") {
            let mut open = 2;
            while open > 0 {
                match self.peek()? {
                    b'(' => open += 1,
                    b')' => open -= 1,
                    _ => {}
                }
                self.at += 1;
            }
        } else if self.take("$(") {
            self.enclosed_list(")")?;
        } else if self.take("${") {
            self.parts_until("}", is_quoted)?;
        } else {
            self.at += 1;
        }
        Some(())
    }

    fn parts_until(&mut self, closer: &str, is_quoted: bool) -> Option<()> {
        self.nested(|parser| {
            while !parser.take(closer) {
                parser.peek()?;
                parser.word_part(is_quoted)?;
            }
            Some(())
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn any_text_gives_stages_within_it(
            command in r#"([ aé\n|&;(){}<>'"`$#\\]|case |in |esac|if |fi|for |do |done| \| a){0,20}"#,
        ) {
            for stage in super::stages(&command).unwrap_or_default() {
                prop_assert!(command.get(stage.range).is_some_and(|text| !text.is_empty()));
            }
        }
    }
}
