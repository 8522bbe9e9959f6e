#!/bin/sh
# Lamina's command line.
self=$(readlink -f -- "$0")
prefix=${self%/bin/*}
exec "$prefix/bin/lamina-lua" "$prefix/share/lua/5.4/lamina/main.lua" "$@"
