local cargo = require("cargo")

local function crate(source)
  nac.fs.write("Cargo.toml", '[package]\nname = "sample"\nversion = "0.1.0"\nedition = "2021"\n[workspace]\n')
  nac.fs.write("src/lib.rs", source)
end

nac.test("a compiler error is shown once, with its place", function(t)
  cargo.setup()
  crate('pub fn one() -> u8 { "one" }\n')
  local text = t.tool("cargo", { command = "check", args = { "--all-targets" } })
  t.contains(text, "cargo check: failed (exit 101); 1 error(s)")
  t.contains(text, "--> src/lib.rs:1:22")
  t.equal(select(2, text:gsub("mismatched types", "")), 1)
end)

nac.test("only the failed test is shown", function(t)
  cargo.setup()
  crate("#[test] fn fine() {}\n#[test] fn broken() { assert_eq!(1 + 1, 3); }\n")
  local text = t.tool("cargo", { command = "test", args = { "--lib", "-q" } })
  t.contains(text, "1 passed, 1 failed, 0 ignored")
  t.contains(text, "FAILED broken")
  t.contains(text, "left: 2")
  t.equal(text:find("fine"), nil)
  text = t.tool("cargo", { command = "test", args = { "--lib", "fine" } })
  t.equal(text, "cargo test: ok; 1 passed, 0 failed, 0 ignored")
end)

nac.test("errors past the limit get a line each", function(t)
  cargo.setup { detail = 1 }
  crate("pub fn a() { x }\npub fn b() { y }\n")
  t.contains(t.tool("cargo", { command = "check" }), "\n\nsrc/lib.rs:2:14: error[E0425]: cannot find value `y`")
end)

nac.test("a failure without diagnostics is shown as it came", function(t)
  cargo.setup()
  nac.fs.write("Cargo.toml", "[package")
  t.contains(t.tool("cargo", { command = "build" }), "Cargo.toml:1")
  t.fails(function() t.tool("cargo", { command = "test --lib" }) end, "put the rest in `args`")
end)

nac.test("no_unwrap passes over tests, comments and strings", function(t)
  cargo.setup { dir = "port" }
  t.equal({ t.check("no_unwrap") }, { false, "there is no Rust source in a src folder under port" })
  local clean = table.concat({
    "// x.unwrap()",
    'const HELP: &str = "call .unwrap()";',
    "#[cfg(test)]",
    "mod tests {",
    "    fn helper() { x.unwrap(); }",
    "}",
    "fn fine() { x.unwrap_or(1); }",
  }, "\r\n")
  nac.fs.write("port/src/main.rs", clean)
  nac.fs.write("port/tests/cli.rs", "x.unwrap();")
  nac.fs.write("src/other.rs", "x.unwrap();")
  t.equal(t.check("no_unwrap"), true)
  nac.fs.write("port/src/main.rs", clean .. '\r\nfn late() { get("http://a").unwrap(); }')
  t.equal({ t.check("no_unwrap") }, { false, "handle the error in place of calling unwrap() at\nport/src/main.rs:8" })
end)

nac.test("a mistyped option is refused", function(t)
  local options = { timeuot = 5 }
  t.fails(function() cargo.setup(options) end, "unknown option `timeuot`; choose from detail, dir, no_unwrap, timeout")
end)
