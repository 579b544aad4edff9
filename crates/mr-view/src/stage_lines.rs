//! A stage as lines of the graph that a terminal shows.

use console::{Style, Term, measure_text_width};

use crate::stage::{STEP_SEPARATOR, StageState, StageView};

/// Lines that go to no terminal are wrapped at this width.
const DEFAULT_WIDTH: usize = 100;
const BAR_WIDTH: usize = 20;
/// A terminal that is narrower than this gets half of a bar's width.
const WIDE: usize = 100;
/// What sets a stage's further lines in from its steps.
const INDENT: &str = "  ";

/// The stream that the lines are for, which decides their width and whether they have colours.
#[derive(Clone, Copy)]
pub(crate) enum StandardStream {
    Stdout,
    Stderr,
}

impl StandardStream {
    fn width(self) -> usize {
        let terminal = match self {
            Self::Stdout => Term::stdout(),
            Self::Stderr => Term::stderr(),
        };
        let size = terminal.size_checked();
        size.map_or(DEFAULT_WIDTH, |(_, columns)| columns.into())
    }

    fn style(self) -> Style {
        match self {
            Self::Stdout => Style::new().for_stdout(),
            Self::Stderr => Style::new().for_stderr(),
        }
    }
}

/// The whole graph.
pub(crate) fn graph(stages: &[StageView], stream: StandardStream) -> String {
    let mut lines = Vec::new();
    for stage in stages {
        let stage = StageLines { stage, stream };
        lines.extend(stage.heading());
        lines.extend(stage.details(None));
        lines.extend(stage.skew());
    }
    lines.join("\n")
}

pub(crate) struct StageLines<'a> {
    pub(crate) stage: &'a StageView,
    pub(crate) stream: StandardStream,
}

impl StageLines<'_> {
    /// Its mark in the graph, and its steps.
    pub(crate) fn heading(&self) -> Vec<String> {
        let (mark, style) = match self.stage.state {
            StageState::Waiting | StageState::NotStarted => ('○', self.stream.style()),
            StageState::Empty => ('○', self.stream.style().dim()),
            _ => ('●', self.stream.style().bold()),
        };
        let steps = self.stage.shown_steps();
        let mut lines = Vec::new();
        for line in wrap(&steps, STEP_SEPARATOR, self.room()) {
            let line = style.apply_to(line).to_string();
            if lines.is_empty() {
                lines.push(self.stage.row.first_line(mark) + &line);
            } else {
                lines.push(self.stage.row.continuation() + &line);
            }
        }
        lines
    }

    /// Its tasks and its figures. `took` is how long it ran, if that is known.
    pub(crate) fn details(&self, took: Option<String>) -> Vec<String> {
        let mut tasks = self.stage.tasks_in_full(took);
        if self.stage.has_percentage() {
            tasks = format!("{} {tasks}", self.bar());
        }
        let mut clauses = vec![tasks];
        clauses.extend(self.stage.figures());
        let lines = wrap(&clauses, "; ", self.room());
        lines.iter().map(|line| self.further_line(line)).collect()
    }

    pub(crate) fn skew(&self) -> Vec<String> {
        let Some(skew) = &self.stage.skew else {
            return Vec::new();
        };
        let sentence = skew.in_words();
        let words: Vec<_> = sentence.split(' ').map(str::to_owned).collect();
        let style = self.stream.style().yellow();
        let lines = wrap(&words, " ", self.room()).into_iter();
        lines
            .map(|line| self.further_line(&style.apply_to(line).to_string()))
            .collect()
    }

    /// One line, with a bar and as many of the notes as fit.
    pub(crate) fn live_line(&self, notes: &[String]) -> String {
        let tasks = self.stage.tasks_in_words();
        self.further_line(&fit(&self.bar(), &tasks, notes, self.room()))
    }

    pub(crate) fn further_line(&self, text: &str) -> String {
        format!("{}{INDENT}{text}", self.stage.row.continuation())
    }

    /// The columns that are left beside the graph.
    fn room(&self) -> usize {
        let taken = measure_text_width(&self.further_line(""));
        self.stream.width().saturating_sub(taken)
    }

    fn bar(&self) -> String {
        let width = if self.stream.width() < WIDE {
            BAR_WIDTH / 2
        } else {
            BAR_WIDTH
        };
        let filled = (self.stage.tasks.progress * width as f64) as usize;
        let done = self.stream.style().cyan().apply_to("━".repeat(filled));
        let left = self
            .stream
            .style()
            .dim()
            .apply_to("─".repeat(width - filled));
        format!("{done}{left}")
    }
}

/// Makes a line of less than `width` columns. What does not fit is left out and never cut, since
/// half of a number would pass for a whole one.
fn fit(bar: &str, tasks: &str, notes: &[String], width: usize) -> String {
    let fits = |line: &str| measure_text_width(line) < width;
    let mut line = format!("{bar} {tasks}");
    if !fits(&line) {
        line = tasks.into();
    }
    if !fits(&line) {
        return bar.into();
    }
    for note in notes {
        let longer = format!("{line}, {note}");
        if fits(&longer) {
            line = longer;
        }
    }
    line
}

/// Joins pieces into lines of at most `width` columns, and breaks no piece.
fn wrap(pieces: &[String], separator: &str, width: usize) -> Vec<String> {
    let line_end = separator.trim_end();
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces {
        let Some(line) = lines.last_mut() else {
            lines.push(piece.clone());
            continue;
        };
        if measure_text_width(&format!("{line}{separator}{piece}{line_end}")) <= width {
            line.extend([separator, piece]);
        } else {
            line.push_str(line_end);
            lines.push(piece.clone());
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_between_pieces() {
        let pieces = ["read", "map(parse)", "filter"].map(String::from);
        assert_eq!(wrap(&pieces, " → ", 19), ["read → map(parse) →", "filter"]);
        assert_eq!(wrap(&pieces, "; ", 0), ["read;", "map(parse);", "filter"]);
    }

    #[test]
    fn a_narrow_live_line_cuts_no_number() {
        let notes = ["about 10 s left", "1 retry"].map(String::from);
        let line = |width| fit("━━──", "50%  500/1,000 tasks", &notes, width);
        assert_eq!(line(40), "━━── 50%  500/1,000 tasks, 1 retry");
        assert_eq!(line(24), "50%  500/1,000 tasks");
        assert_eq!(line(12), "━━──");
    }
}
