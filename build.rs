//! Rebuilds the library when a file that it embeds is added or changed.

fn main() {
    for folder in ["jobs", "lua", "prompts", "skills"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
