//! Keeps embedded files current, and links the C++ library into the binary where that is possible.

use std::path::{Path, PathBuf};
use std::process::Command;

fn main() -> std::io::Result<()> {
    for folder in ["jobs", "lua", "prompts", "skills"] {
        println!("cargo::rerun-if-changed={folder}");
    }
    // Only Luau needs it, yet every executor would load it, here and on any machine that nac copies itself to.
    if let (Some(archive), Some(out)) = (static_cxx_library(), std::env::var_os("OUT_DIR")) {
        std::fs::copy(archive, Path::new(&out).join("libstdc++.a"))?;
        // The linker takes the first that it finds, and this folder has no shared one.
        println!("cargo::rustc-link-arg-bins=-L{}", out.display());
    }
    Ok(())
}

/// The compiler's static C++ library, if it has one and builds for this machine.
fn static_cxx_library() -> Option<PathBuf> {
    let answer = Command::new("cc").arg("-print-file-name=libstdc++.a").output().ok()?;
    let archive = PathBuf::from(String::from_utf8(answer.stdout).ok()?.trim());
    (archive.is_file() && std::env::var_os("HOST") == std::env::var_os("TARGET")).then_some(archive)
}
