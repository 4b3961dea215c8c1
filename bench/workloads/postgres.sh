#!/bin/sh
# Usage: postgres.sh create TEMPLATE | client FOLDER TEMPLATE | server FOLDER
# The client is started by --prepare, so it is outside the measured tree. It waits for the server, and stops it.
set -eu
for programs in /usr/lib/postgresql/*/bin; do PATH=$programs:$PATH; done
folder=$2
cd /

# PostgreSQL refuses to run as root.
if [ "$(id -u)" = 0 ]; then
    owner=nobody
    unprivileged() { setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"; }
else
    owner=$(id -u)
    unprivileged() { "$@"; }
fi

serve() {
    unprivileged postgres -D "$1" -k "$1" -p 5432 -c listen_addresses= -c autovacuum=off -c fsync=off \
        -c shared_buffers=512MB -c huge_pages=off -c wal_level=minimal -c max_wal_senders=0
}

# Runs pgbench against the server in the folder $1, and then stops that server.
drive() {
    data=$1
    shift
    until pg_isready -q -h "$data" -p 5432 -U bench; do sleep 0.02; done
    status=0
    pgbench -h "$data" -p 5432 -U bench "$@" postgres || status=$?
    kill -INT "$(head -n 1 "$data/postmaster.pid")"
    return $status
}

case $1 in
create)
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    chown "$owner" "$scratch"
    unprivileged initdb -D "$scratch/data" -U bench -A trust --no-sync --wal-segsize=1
    serve "$scratch/data" &
    drive "$scratch/data" --initialize --scale=25 --quiet
    wait
    mv "$scratch/data" "$folder"
    ;;
client)
    [ -d "$folder/data" ] || { cp -a "$3" "$folder/data" && chown -R "$owner" "$folder/data"; }
    rm -f "$folder/loaded"
    # Polling for the server would keep the machine from being idle before the run.
    [ -p "$folder/start" ] || mkfifo "$folder/start"
    {
        read -r _ <"$folder/start"
        drive "$folder/data" -S -n -M prepared -c 2 -t 35000 --random-seed=1 && touch "$folder/loaded"
    } >"$folder/client.log" 2>&1 &
    ;;
server)
    echo >"$folder/start"
    serve "$folder/data"
    [ -e "$folder/loaded" ] || { cat "$folder/client.log" >&2 && exit 1; }
    ;;
esac
