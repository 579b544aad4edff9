//! Joins two tables on their first column: `address, name` and `address, page, cents`. Each visit
//! is written once for each name that its address has.
//!
//! `join run join --input users=users.tsv --input visits=visits.tsv -o out`

use mr::{Emit, Feed, Input, Job, Output, Result, Values, ensure};

struct Join;

impl Job for Join {
    type Key = str;
    /// Whether the row is a user's, and its other columns.
    type Value = (bool, String);

    fn feed(&self) -> Feed {
        Feed::Blocks
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let is_user = input.file().tag == "users";
        for line in input.text()?.lines() {
            let (address, rest) = line.split_once('\t').unwrap_or((line, ""));
            out.emit_ref(address, &(is_user, rest));
        }
        Ok(())
    }

    /// Values come in the order of the inputs, so the users are known before their visits stream by.
    fn reduce(&self, address: &str, mut rows: Values<'_, Self>, out: &mut Output) -> Result<()> {
        let (mut names, mut has_visits) = (Vec::new(), false);
        while let Some((is_user, rest)) = rows.next_ref::<(bool, &str)>() {
            if is_user {
                ensure!(!has_visits, mr::Fatal("name the users before the visits".into()));
                names.push(rest.to_owned());
            } else {
                has_visits = true;
                names.iter().try_for_each(|name| out.row((address, name, rest)))?;
            }
        }
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    mr::App::new().job("join", Join).run()
}
