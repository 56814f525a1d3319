# shellcheck shell=bash

# The page is a file, and no name resolves, so Chromium calls nobody. Its own sandbox cannot start inside nac's.
browse() {
  chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --host-resolver-rules='MAP * ~NOTFOUND' "$@" "file://$PWD/index.html"
}

create() { echo '<body><script>document.body.append("answer " + 6 * 7)</script>' >index.html; }
add() { browse --screenshot=page.png; }
check() { browse --dump-dom | grep 'answer 42'; }
landed() { committed IHDR page.png; }
