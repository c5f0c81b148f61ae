//! The `hooktrace` command.

fn main() -> std::process::ExitCode {
    hooktrace::internal::main()
}
