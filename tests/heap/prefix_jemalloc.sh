#!/bin/bash
# Writes Debian's jemalloc as an archive whose public names have a prefix, as they would have after
# `configure --with-jemalloc-prefix`.
#
# usage: prefix_jemalloc.sh PREFIX OUTPUT
set -euo pipefail

archive=$(gcc -print-file-name=libjemalloc_pic.a)
names=$(mktemp)
trap 'rm "$names"' EXIT
nm -g --defined-only "$archive" |
  awk -v prefix="$1" '/:$/ { public = /^jemalloc\./ } public && NF == 3 { print $3, prefix $3 }' \
    > "$names"
echo "malloc_message $1malloc_message" >> "$names"
objcopy --strip-debug --redefine-syms="$names" "$archive" "$2"
ar d "$2" jemalloc_cpp.pic.o
