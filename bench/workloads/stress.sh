#!/bin/sh
# Usage: stress.sh FOLDER STRESS-NG-OPTIONS...
# Prints stress-ng's log. It can exit with 0 after a stressor has crashed, so the log decides.
set -eu
folder=$1
shift
stress-ng --verbose --seed 1 --temp-path "$folder" "$@" >"$folder/log" 2>&1
cat "$folder/log"
! grep -E 'fail:|error:|SIG[A-Z]+|signal [0-9]|unsuccessful|skipp' "$folder/log" >&2
