//! Lays a job's stages out as a graph, with one row for each stage.
//!
//! A stage's output runs down its *lane* as far as its last reader. The terminal draws that with
//! characters, and the page with curves.

use mr_core::StageStatus;

/// Where one stage is in the graph.
#[derive(Clone, Debug, Default)]
pub(crate) struct GraphRow {
    pub(crate) lane: usize,
    /// The lanes of the stages that it reads.
    input_lanes: Vec<usize>,
    /// For each lane, whether a line comes from above.
    above: Vec<bool>,
    /// For each lane, whether a line goes on below.
    below: Vec<bool>,
}

/// All rows have the same number of lanes.
pub(crate) fn lay_out(stages: &[StageStatus]) -> Vec<GraphRow> {
    let mut last_readers = vec![None; stages.len()];
    for (position, stage) in stages.iter().enumerate() {
        for edge in &stage.inputs {
            last_readers[edge.stage as usize] = Some(position);
        }
    }

    // For each lane that is taken, the position of the stage at which it ends.
    let mut ends: Vec<Option<usize>> = Vec::new();
    let mut rows: Vec<GraphRow> = Vec::new();
    for (position, stage) in stages.iter().enumerate() {
        let above = ends.iter().map(Option::is_some).collect();
        let ending_here = ends.iter().position(|&end| end == Some(position));
        let free = ends.iter().position(Option::is_none);
        let lane = ending_here.or(free).unwrap_or(ends.len());
        ends.resize(ends.len().max(lane + 1), None);
        for end in &mut ends {
            end.take_if(|end| *end == position);
        }
        ends[lane] = last_readers[position];
        let inputs = stage.inputs.iter();
        rows.push(GraphRow {
            lane,
            input_lanes: inputs.map(|edge| rows[edge.stage as usize].lane).collect(),
            above,
            below: ends.iter().map(Option::is_some).collect(),
        });
    }
    for row in &mut rows {
        row.above.resize(ends.len(), false);
        row.below.resize(ends.len(), false);
    }
    rows
}

impl GraphRow {
    /// The characters that start the stage's first line, with `mark` in its own lane.
    pub(crate) fn first_line(&self, mark: char) -> String {
        let mut leftmost = self.lane;
        let mut rightmost = self.lane;
        for &lane in &self.input_lanes {
            leftmost = leftmost.min(lane);
            rightmost = rightmost.max(lane);
        }
        let mut line = String::new();
        for lane in 0..self.above.len() {
            let is_crossed = (leftmost..rightmost).contains(&lane);
            let gap = if is_crossed { '─' } else { ' ' };
            let character = if lane == self.lane {
                mark
            } else if self.input_lanes.contains(&lane) {
                match self.below[lane] {
                    true if lane == leftmost => '├',
                    true if lane == rightmost => '┤',
                    true => '┼',
                    false if lane == leftmost => '╰',
                    false if lane == rightmost => '╯',
                    false => '┴',
                }
            } else if self.above[lane] {
                '│'
            } else {
                gap
            };
            line.push(character);
            line.push(gap);
        }
        line
    }

    /// The characters that start each of the stage's further lines.
    pub(crate) fn continuation(&self) -> String {
        let lanes = self.below.iter();
        lanes
            .map(|&is_taken| if is_taken { "│ " } else { "  " })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use mr_core::Edge;

    use super::*;

    #[test]
    fn an_output_keeps_its_lane_until_its_last_reader() {
        let inputs: [&[u32]; 6] = [&[], &[0], &[0], &[], &[0, 2], &[1, 3, 4]];
        let stages = inputs.map(|inputs| StageStatus {
            inputs: inputs.iter().copied().map(Edge::shuffle).collect(),
            ..StageStatus::default()
        });
        let drawn = lay_out(&stages)
            .into_iter()
            .map(|row| row.first_line('o').trim_end().to_owned());
        let expected = ["o", "├─o", "├─│─o", "│ │ │ o", "o─│─╯ │", "o─┴───╯"];
        assert_eq!(drawn.collect::<Vec<_>>(), expected);
    }
}
