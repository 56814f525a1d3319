# shellcheck shell=bash

create() {
  printf '%s\n' .venv __pycache__ >.gitignore
  python3 -m venv .venv
}

add() {
  .venv/bin/pip install --quiet six==1.16.0
  .venv/bin/pip freeze >requirements.txt
  cat >test_sample.py <<'END'
import six, unittest
class Sample(unittest.TestCase):
    def test_text(self): self.assertEqual(six.ensure_str(b"42"), "42")
END
}

check() {
  .venv/bin/pip install --quiet --requirement requirements.txt
  .venv/bin/python -m unittest test_sample
}

landed() { committed six requirements.txt && .venv/bin/python -B -c 'import six'; }
