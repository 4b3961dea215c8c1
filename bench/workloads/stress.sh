#!/bin/sh
# Usage: stress.sh FOLDER STRESS-NG-OPTIONS...
# stress-ng can exit with 0 after a stressor has crashed, so its log decides.
set -eu
folder=$1
shift
stress-ng --verbose --seed 1 --temp-path "$folder" "$@" >"$folder/log" 2>&1
! grep -E 'fail:|error:|SIG[A-Z]+|signal [0-9]|unsuccessful|skipp' "$folder/log" >&2
