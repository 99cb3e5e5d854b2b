#!/bin/bash
# Comes before the commands of a page, and provides all that they take for granted. It runs in a
# directory of its own, with the programs on PATH and the files that the commands name in $FILES.
set -eu -o pipefail
exec < /dev/null
export PROFD_SOCKET=$PWD/profd.sock HOME=$PWD NO_PROXY='*'
cp -R "$FILES"/. .

# The test runs as root already.
sudo() { if ((BASHPID == $$)); then "$@"; else exec "$@"; fi; }

./server 100000 &
server=$!
started=()

stop_started() {
  local pid
  for pid in "${started[@]}"; do
    kill -KILL "$pid" 2> /dev/null || true
    wait "$pid" 2> /dev/null || true
    rm -f "/tmp/perf-$pid.map"
  done
  started=()
}
trap 'stop_started; kill "$server"' EXIT

# Follows each command that ends in "&".
note_started() { started+=("$!"); }

# A reader takes a moment between two commands, and a busy host may need many.
await_samples() {
  until profctl fetch --format=folded 2> /dev/null | awk '{ n += $NF } END { exit n < 150 }'; do
    kill -0 "$!"
    sleep 0.5
  done
}

# For commands that do not start a daemon of their own.
need_daemon() {
  ((${#started[@]} == 0)) || return 0
  profd --pid "$server" --http 127.0.0.1:0 2> daemon.log &
  note_started
  await_samples
  http=$(grep -o 'http://[0-9.:]*' daemon.log)
  export http
}

need_saved_profiles() {
  local name
  for name in old new baseline; do
    # The baseline does the most work, so nothing counts as having grown.
    [[ -e $name.profd ]] || profd -o "$name.profd" -- ./server $((${#name} * 10))
  done
}
