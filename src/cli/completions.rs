//! `rheobase completions`.

use clap::CommandFactory;
use clap_complete::Shell;
use rheobase::Result;

use super::Command;
use super::print::BufferedStdout;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

pub fn main(arguments: Arguments) -> Result<()> {
    // Buffers the script, because the generator panics on a write error such as a closed pipe.
    let (mut script, mut out) = (Vec::new(), BufferedStdout::new());
    clap_complete::generate(arguments.shell, &mut Command::command(), "rheobase", &mut script);
    out.write(String::from_utf8_lossy(&script))?;
    out.finish()
}
