#!/bin/bash
# Prints the allocator functions of a library in the form of prologues.txt:
#   LABEL NAME ADDRESS SIZE BYTES PRECEDING
# The bytes run on for at least 4 more, and to a multiple of 16. Of a long function, they are only
# the start, and 4 more.
# The preceding bytes are those of the four instructions before it.
#
# usage: record_prologues.sh LABEL LIBRARY     one library
#        record_prologues.sh                   all of prologues.txt; needs micromamba and apt
set -euo pipefail

readonly NAMES='^(malloc|calloc|realloc|c?free(_aligned)?(_sized)?|aligned_alloc|(posix_)?memalign'\
'|p?valloc|[mrxd]allocx|sdallocx|_Z(n[wa]m|d[la]Pv).*|tc_(new|delete|malloc_skip).*|prctl|syscall'\
'|mi_(u?([mcz]|re[cz]?)alloc(n|f|_small|_aligned(_at)?)?|[cu]?free.*|(posix_)?memalign'\
'|aligned_alloc|strn?dup|new(_n|_aligned)?(_nothrow)?))$'

# The bytes of each instruction from $2 to $3 of the library $1, one a line.
instructions() {
  objdump -dz --insn-width=16 --start-address="$2" --stop-address="$3" "$1" |
    awk -F'\t' '/^ +[0-9a-f]+:/ { gsub(/ /, "", $2); print $2 }'
}

record() {
  local label=$1 library=$2 address size name end
  nm -DSn --defined-only "$library" | sed 's/@.*//' | awk -v names="$NAMES" \
    '$4 ~ names && !seen[$1]++ { print $1, $2, $4 }' |
    while read -r address size name; do
      address=$((16#$address)) size=$((16#$size))
      end=$(((address + size + 4 + 15) / 16 * 16))
      # A short jump cannot reach the end of a long function, so its first 24 instructions will do.
      if ((size > 192)); then
        size=$(instructions "$library" $address $((address + 192)) | sed -n 1,24p | tr -d '\n' | wc -c)
        size=$((size / 2)) end=$((address + size + 4))
      fi
      printf '%s %s %x %d %s %s\n' "$label" "$name" $address $size \
        "$(instructions "$library" $address $((end + 16)) | tr -d '\n' | cut -c -$((2 * (end - address))))" \
        "$(instructions "$library" $((address - 256)) $address | tail -4 | tr -d '\n')"
    done
}

if (($# == 2)); then
  record "$1" "$2"
  exit
fi

prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
while read -r package file; do
  micromamba create -q -y -p "$prefix/$package" -c conda-forge --no-deps "${package/@/=}" >&2
  record "$package" "$(find "$prefix/$package" -name "$file" | head -1)"
done <<'EOF'
sysroot_linux-64@2.17 libc.so.6
sysroot_linux-64@2.28 libc.so.6
sysroot_linux-64@2.34 libc.so.6
sysroot_linux-64@2.39 libc.so.6
libjemalloc@5.2.1 libjemalloc.so.2
libjemalloc@5.3.1 libjemalloc.so.2
gperftools@2.18.1 libtcmalloc_minimal.so.4
EOF

for suite in 12:bookworm 13:trixie sid:sid; do
  root=$("$(dirname "$0")/../../tools/unpack-allocators" "${suite#*:}")
  while read -r name package file; do
    version=$(awk -v package="$package" '$1 == package { sub(/[+~].*/, "", $2); print $2 }' \
      "$root/versions")
    record "debian-${suite%:*}/$name@$version" "$(find "$root" -path "*/$file")"
  done <<'EOF'
glibc glibc libc.so.6
jemalloc jemalloc libjemalloc.so.2
tcmalloc google-perftools libtcmalloc.so.4
tcmalloc_minimal google-perftools libtcmalloc_minimal.so.4
mimalloc mimalloc libmimalloc.so.[0-9]
musl musl x86_64-linux-musl/libc.so
EOF
done
