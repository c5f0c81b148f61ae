//! The `hooktrace` command.

fn main() -> std::process::ExitCode {
    hooktrace::internal::serve_if_asked();
    hooktrace::internal::main()
}
