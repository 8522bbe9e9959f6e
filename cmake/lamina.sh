#!/bin/sh
# Lamina's command line.
self=$(readlink -f -- "$0")
prefix=${self%/bin/*}
# A file that reaches `ulimit -f` is then an error, like a full disk.
trap "" XFSZ
exec "$prefix/bin/lamina-lua" "$prefix/share/lua/5.4/lamina/main.lua" "$@"
