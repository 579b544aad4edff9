//! Kills a worker once in each stage of a job.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_data::{Error, PlannedStage, Runner, Shape, Splits, Task, TaskOutput};
use rustix::process::{Signal, getpid, kill_process};

/// A job whose process dies when a stage's first task is all but done. `graves` gets a file for each
/// stage that has killed.
pub struct Mortal<R> {
    pub job: R,
    pub graves: PathBuf,
}

impl<R: Runner + 'static> Runner for Mortal<R> {
    fn shape(&self) -> Shape {
        self.job.shape()
    }

    fn stages(&self, splits: &Splits, partitions: u32) -> Vec<PlannedStage> {
        self.job.stages(splits, partitions)
    }

    fn fingerprints(&self) -> Vec<(String, Vec<u8>)> {
        self.job.fingerprints()
    }

    fn prepare(self: Arc<Self>, _: &Path) -> Result<Arc<dyn Runner>, Error> {
        Ok(self)
    }

    fn run(&self, task: &Task) -> Result<TaskOutput, Error> {
        let output = self.job.run(task)?;
        let stage = task.assignment.task.stage;
        if File::create_new(self.graves.join(stage.to_string())).is_ok() {
            kill_process(getpid(), Signal::KILL).expect("a process may kill itself");
        }
        Ok(output)
    }
}
