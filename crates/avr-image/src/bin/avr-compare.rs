//! Compares what two builds of one firmware do to the device.

fn main() -> std::process::ExitCode {
    avr_image::compare::main(std::env::args_os().collect())
}
