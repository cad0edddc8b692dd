fn main() -> std::process::ExitCode {
    supervise::main()
}
