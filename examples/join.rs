//! Joins two tables on their first column: `address, name` and `address, page, cents`. Each visit
//! is written once for each name that its address has.
//!
//! `join run join --input users=users.tsv --input visits=visits.tsv -o out`

use mr::{Emit, Feed, Input, Job, Output, Result, Values, ensure};

struct Join;

impl Job for Join {
    type Key = [u8];
    /// A user's name, or a visit's page and cents.
    type Value = (String, Option<String>);

    fn feed(&self) -> Feed {
        Feed::Table { header: false }
    }

    fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let is_visit = input.file().tag == "visits";
        input.rows(|row| {
            let cents = if is_visit {
                Some(row.text(2)?.get())
            } else {
                None
            };
            out.emit_ref(row.text(0)?, &(row.text(1)?.get(), cents));
            Ok(())
        })
    }

    /// Values come in the order of the inputs, so the users are known before their visits stream by.
    fn reduce(&self, address: &[u8], mut rows: Values<'_, Self>, out: &mut Output) -> Result<()> {
        let mut names = Vec::new();
        let mut has_visits = false;
        while let Some((text, cents)) = rows.next_ref::<(&[u8], Option<&[u8]>)>() {
            if let Some(cents) = cents {
                has_visits = true;
                names
                    .iter()
                    .try_for_each(|name| out.row((address, name, text, cents)))?;
            } else {
                ensure!(
                    !has_visits,
                    mr::Fatal("name the users before the visits".into())
                );
                names.push(text.to_vec());
            }
        }
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    mr::App::new().job("join", Join).run()
}
