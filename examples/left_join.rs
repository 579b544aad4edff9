//! Each visit, `address, page, cents`, with the name of its user if there is one, `address, name`:
//! `left_join run left-join visits.tsv users.tsv -o out`

fn left_join(flow: mr::Flow<'_>) -> mr::Ending<'_> {
    let visits = flow.input("visits").table::<(&str, (&str, i64))>();
    let users = flow.input("users").table::<(&str, &str)>();
    visits
        .left_join(users)
        .map(|(address, ((page, cents), name))| (address, name, page, cents))
        .write_lines()
}

fn main() -> std::process::ExitCode {
    mr::App::new().flow("left-join", left_join).run()
}
