//! The `mr` command.

fn main() -> std::process::ExitCode {
    mr::App::with_builtin_jobs().run()
}
