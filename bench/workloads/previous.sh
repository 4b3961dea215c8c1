#!/bin/sh
# Usage: previous.sh COMMAND...
# Gives an earlier library its policy. `hugeshim ab` takes HUGESHIM only in arms that have its own library.
[ -z "${PREVIOUS_POLICY-}" ] || export HUGESHIM="$PREVIOUS_POLICY"
exec "$@"
