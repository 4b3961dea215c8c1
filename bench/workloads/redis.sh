#!/bin/sh
# Usage: redis.sh server FOLDER | client FOLDER | timed-client FOLDER PROGRAM LOG
# A client is started by --prepare, so it is outside the measured tree. It waits for the server, and stops it.
set -eu
role=$1 folder=$2
socket=$folder/socket

load() {
    if [ "$role" = client ]; then
        redis-benchmark -s "$socket" -c 2 -P 500 -n 900000 -r 2000000 -d 400 -t set,get -q
    else
        "$3" "$socket" >>"$4"
    fi
}

drive() {
    read -r _ <"$folder/start"
    until redis-cli -s "$socket" ping >/dev/null 2>&1; do sleep 0.02; done
    load "$@" && touch "$folder/loaded"
    redis-cli -s "$socket" shutdown nosave
}

case $role in
client | timed-client)
    rm -f "$folder/loaded"
    # Polling for the server would keep the machine from being idle before the run.
    [ -p "$folder/start" ] || mkfifo "$folder/start"
    drive "$@" >"$folder/client.log" 2>&1 &
    ;;
server)
    echo >"$folder/start"
    redis-server --port 0 --unixsocket "$socket" --dir "$folder" --save '' >&2
    [ -e "$folder/loaded" ] || { cat "$folder/client.log" >&2 && exit 1; }
    ;;
esac
