//! Which lines of a script ran.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Each line that holds code, by its number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lines(pub BTreeMap<usize, Line>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Line {
    /// How many processes reached it.
    pub hits: usize,
    /// Where its parts start that none of those ran, as the `exit` in `test -e a || exit`.
    pub skipped: BTreeSet<usize>,
}

impl Lines {
    pub fn add(&mut self, number: usize, other: Line) {
        let line = self.0.entry(number).or_default();
        if line.hits == 0 {
            *line = other;
        } else if other.hits > 0 {
            line.hits += other.hits;
            line.skipped.retain(|column| other.skipped.contains(column));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(number, line)| self.add(*number, line.clone()));
    }

    pub fn reached(&self) -> usize {
        self.0.values().filter(|line| line.hits > 0).count()
    }

    /// The first and the last line of each stretch of code that was never reached.
    pub fn unreached(&self) -> Vec<(usize, usize)> {
        let lines: Vec<_> = self.0.iter().map(|(number, line)| (*number, line.hits == 0)).collect();
        let stretches = lines.chunk_by(|a, b| a.1 == b.1).filter(|stretch| stretch[0].1);
        stretches.map(|stretch| (stretch[0].0, stretch[stretch.len() - 1].0)).collect()
    }

    pub fn reached_in_part(&self) -> Vec<usize> {
        self.0.iter().filter(|(_, line)| line.hits > 0 && !line.skipped.is_empty()).map(|(number, _)| *number).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_is_skipped_only_if_every_run_of_its_line_skipped_it() {
        let ran = |skipped: &[usize]| Line { hits: 1, skipped: skipped.iter().copied().collect() };
        let mut lines = Lines([(1, ran(&[4])), (2, ran(&[4, 9])), (3, Line::default()), (5, Line::default())].into());
        assert_eq!((lines.unreached(), lines.reached_in_part()), (vec![(3, 5)], vec![1, 2]));
        lines.merge(&Lines([(1, ran(&[9])), (2, Line::default()), (3, ran(&[])), (5, Line::default())].into()));
        assert_eq!((lines.reached(), lines.unreached(), lines.reached_in_part()), (3, vec![(5, 5)], vec![2]));
    }
}
