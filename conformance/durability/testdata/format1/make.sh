#!/bin/sh
# Made data.tar.gz from load.sql, with Lacuna 0.1.0: ./make.sh PATH-OF-LACUNA
# Don't run it here again. For a new format, copy this folder and run it there.
set -eu
lacuna=$(realpath "$1")
cd "$(dirname "$0")"
[ ! -e data.tar.gz ] || { echo "data.tar.gz exists, and must stay as it is" >&2; exit 1; }

work=$(mktemp -d)
"$lacuna" serve --data "$work/data" --listen 127.0.0.1:0 --http 127.0.0.1:0 2>"$work/log" &
server=$!
trap 'kill $server 2>/dev/null || true; rm -rf "$work"' EXIT
until grep -q '"ready"' "$work/log"; do kill -0 $server; sleep 0.1; done
address=$(sed -n 's/.*"listen":"\([^"]*\)".*/\1/p' "$work/log")

psql -X -q -v ON_ERROR_STOP=1 -f load.sql "postgres://lacuna@$address/lacuna"
# A clean stop would seal everything, and leave no log to replay.
kill -9 $server
wait $server || true
tar -czf data.tar.gz --owner=0 --group=0 --numeric-owner -C "$work/data" archive.db archive.db-wal
