//! The `rheobase` program.

fn main() -> std::process::ExitCode {
    rheobase::cli::main(std::env::args_os().collect()).into()
}
