# shellcheck shell=bash

create() {
  uv init --quiet --bare --name sample
  printf '%s\n' .venv __pycache__ >.gitignore
  uv sync --quiet
}

add() {
  uv add --quiet six==1.16.0
  cat >test_sample.py <<'END'
import six, unittest
class Sample(unittest.TestCase):
    def test_text(self): self.assertEqual(six.ensure_str(b"42"), "42")
END
}

check() { uv run --locked python -m unittest test_sample; }
landed() { committed six uv.lock && .venv/bin/python -B -c 'import six'; }
offline() { UV_OFFLINE=1 check; }
