# What the scripts that run a database server share. Source it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}

work=$(mktemp -d)
chmod 755 "$work"
# stop ends the servers that a script has put in the background. A script may define its own.
stop() { kill $(jobs -p) 2>/dev/null && wait; }
trap 'stop || true; rm -rf "$work"' EXIT

# from_conda_forge FOLDER FILE PACKAGE... installs packages in a folder of the cache, unless it has the file.
from_conda_forge() {
  [ ! -e "$cache/$1/$2" ] || return 0
  command -v micromamba >/dev/null || { echo "install micromamba, which fetches ${*:3} from conda-forge" >&2; exit 1; }
  micromamba create --quiet --yes --prefix "$cache/$1" --channel conda-forge "${@:3}"
}

# isolate runs the script again where there is no network but loopback, so a cloud's driver can reach only
# its stand-in. It also installs the Python that the stand-ins need.
isolate() {
  python=$cache/cairn-sqlglot/bin/python
  export PYTHONDONTWRITEBYTECODE=1 SECRET=$(openssl rand -hex 16)
  if [ -n "${CAIRN_TEST_ISOLATED:-}" ]; then
    ip link set lo up
    return
  fi
  from_conda_forge cairn-sqlglot bin/python python=3.13 sqlglot python-duckdb pyjwt cryptography pytz
  go list -deps -test ./... >/dev/null # which downloads the modules
  CAIRN_TEST_ISOLATED=1 PATH=$PATH:/usr/sbin unshare --net $([ "$(id -u)" = 0 ] || echo --map-root-user) "scripts/$(basename "$0")" "$@"
  exit
}

await_port() {
  for _ in $(seq 600); do
    (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null && return
    [ -n "$(jobs -rp)" ] || break
    sleep 0.2
  done
  echo "nothing listens on the port $1" >&2
  find "$work" -maxdepth 1 -name '*.log' -exec tail -40 {} + >&2
  exit 1
}

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

make_certificate() {
  openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1,DNS:localhost \
    -keyout "$work/server.key" -out "$work/server.crt" 2>/dev/null
}

# make_login_key makes the key pair of a service account.
make_login_key() {
  openssl genpkey -quiet -algorithm RSA -out "$work/login.key"
  openssl pkey -in "$work/login.key" -pubout -out "$work/login.pub"
}

# run_tests runs the command that the script was given, or else the tests that need a server: first with
# queries on the server, if its engine has that mode, and then on a copy.
run_tests() {
  export CAIRN_TEST_CERTIFICATE=$work/server.crt
  if [ $# -gt 0 ]; then
    "$@"
    return
  fi
  if [ -x ../shared/acceptance/check-metricflow ]; then
    export CAIRN_TEST_ACCEPTANCE=$PWD/../shared/acceptance
  fi
  local roles='WhatARoleSees|MinimumGroupSize|SuppressedAsIfAlone|CoverStaysHidden|BlurIsTheSame'
  if [ "$CAIRN_TEST_ENGINE" = postgres ] || [ "$CAIRN_TEST_ENGINE" = trino ]; then
    go test -count=1 -timeout 60m -p 1 -v -skip TestSource ./internal/warehouse/servertest ./internal/metrics
    go test -count=1 -timeout 60m -v ./test/access -run "$roles"
  fi
  export CAIRN_TEST_COPY=1
  go test -count=1 -timeout 60m -v ./internal/warehouse/servertest
  go test -count=1 -timeout 60m -v ./test/access -run "$roles"
}
