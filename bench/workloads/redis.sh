#!/bin/sh
# Usage: redis.sh client|server FOLDER
# The client is started by --prepare, so it is outside the measured tree. It waits for the server, and stops it.
set -eu
folder=$2
socket=$folder/socket

load() {
    until redis-cli -s "$socket" ping >/dev/null 2>&1; do sleep 0.02; done
    redis-benchmark -s "$socket" -c 2 -P 500 -n 150000 -r 1000000 -d 400 -t set,get -q && touch "$folder/loaded"
    redis-cli -s "$socket" shutdown nosave
}

case $1 in
client)
    rm -f "$folder/loaded"
    load >"$folder/client.log" 2>&1 &
    ;;
server)
    redis-server --port 0 --unixsocket "$socket" --dir "$folder" --save '' >&2
    [ -e "$folder/loaded" ] || { cat "$folder/client.log" >&2 && exit 1; }
    ;;
esac
