# What the scripts that run a database server share. Source it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

work=$(mktemp -d)
chmod 755 "$work"
trap 'stop || true; rm -rf "$work"' EXIT

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

make_certificate() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1,DNS:localhost \
    -keyout "$work/server.key" -out "$work/server.crt" 2>/dev/null
}

# run_tests runs the command that the script was given, or else the tests that need a server.
run_tests() {
  if [ $# -gt 0 ]; then
    "$@"
    return
  fi
  if [ -x ../shared/acceptance/check-metricflow ]; then
    export CAIRN_TEST_ACCEPTANCE=$PWD/../shared/acceptance
  fi
  go test -count=1 -timeout 60m -p 1 -v ./internal/warehouse/servertest ./internal/metrics
  go test -count=1 -timeout 60m -v ./test/access -run 'WhatARoleSees|MinimumGroupSize|SuppressedAsIfAlone|CoverStaysHidden'
}
