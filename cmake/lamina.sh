#!/bin/sh
# Lamina's command line.
self=$(readlink -f -- "$0")
prefix=${self%/bin/*}
exec "$prefix/bin/lamina-lua" "$prefix/libexec/lamina/main.lua" "$@"
