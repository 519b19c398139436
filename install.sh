#!/bin/sh
# Installs a release of Savepoint, once its checksum has matched.
#
#   install.sh [FOLDER-OR-URL]    where the release's files are
#
# PREFIX says where it goes. The default is /usr/local.
set -eu
# scripts/release fills this in.
published_at=

fail() {
  printf 'install.sh: %s\n' "$*" >&2
  exit 1
}

get() {
  case $from in
  http://* | https://*)
    if command -v curl >/dev/null; then curl -fsSL "$from/$1"; else wget -qO- "$from/$1"; fi
    ;;
  *) cat "$from/$1" ;;
  esac >"$work/$1" || fail "cannot get $from/$1; name the folder or URL of a release"
}

# In a function, so that a download of this script that is cut short does nothing.
main() {
  from=${1:-${published_at:-$(dirname "$0")}}
  prefix=${PREFIX:-/usr/local}
  [ "$(uname -s)" = Linux ] || fail "Savepoint runs only on Linux"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT

  get SHA256SUMS
  line=$(grep -E "^[0-9a-f]{64}  savepoint-[^/ ]*-$(uname -m)-linux\.tar\.gz$" "$work/SHA256SUMS") ||
    fail "this release has no build for $(uname -m); build Savepoint from its source"
  tarball=${line##* }
  get "$tarball"
  (cd "$work" && echo "$line" | sha256sum -c >/dev/null 2>&1) ||
    fail "$tarball does not match its checksum, so nothing was installed; download it again"
  tar -xzof "$work/$tarball" -C "$work"

  files=$work/${tarball%.tar.gz}
  umask 022
  { mkdir -p "$prefix/bin" && [ -w "$prefix/bin" ]; } 2>/dev/null ||
    fail "cannot write in $prefix; run this as root, or set PREFIX"
  # Folder by folder, since one of them may be a symlink there, as share/man is on Arch.
  for folder in "$files"/share/*; do
    mkdir -p "$prefix/share/${folder##*/}"
    cp -R "$folder"/* "$prefix/share/${folder##*/}/"
  done
  # A rename, so that a running service is not disturbed and never finds half a program.
  cp "$files/bin/savepoint" "$prefix/bin/.savepoint.new"
  mv -f "$prefix/bin/.savepoint.new" "$prefix/bin/savepoint"
  echo "Installed $("$prefix/bin/savepoint" --version) in $prefix. Next, run: sudo savepoint setup"
  echo "If its service is running already, restart that: sudo systemctl restart savepoint"
}

main "$@"
