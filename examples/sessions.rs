//! Sessions of clicks, `user, seconds`, in a folder for each day: `sessions run sessions clicks -o out`

fn sessions(flow: mr::Flow<'_>) -> mr::Ending<'_> {
    let clicks = flow.table::<(&str, u64)>();
    let by_user = clicks.group_by_key_ordered(|time| *time);
    let sessions = by_user.process(|(user, times), next| {
        let times: Vec<u64> = times.collect();
        for session in times.chunk_by(|earlier, later| later - earlier <= 30 * 60) {
            next.emit((session[0] / 86_400, user, session[0], session.len()))?;
        }
        Ok(())
    });
    let table = sessions.write_csv().columns("day,user,start,clicks");
    table.partition_by("day")
}

fn main() -> std::process::ExitCode {
    mr::App::new().flow("sessions", sessions).run()
}
