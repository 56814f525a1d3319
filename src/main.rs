//! The `nac` binary.

fn main() {
    nac::executor::enter();
}
