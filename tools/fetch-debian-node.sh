#!/bin/sh
# Unpacks Debian's own stripped build of Node into build/deps/debian-node, without installing it:
# the package conflicts with other builds of Node. Run it as build/deps/debian-node/bin/node.
set -eu

destination=$(cd "$(dirname "$0")/.." && pwd)/build/deps/debian-node
[ -x "$destination/bin/node" ] && exit

downloads=$(mktemp -d)
trap 'rm -rf "$downloads"' EXIT
cd "$downloads"

# The newest "nodejs" may be another vendor's, but only Debian has libnode.
apt-get download -qq libnode108 libbrotli1 libc-ares2 libicu72 libnghttp2-14 libuv1 \
    node-acorn node-cjs-module-lexer node-undici
apt-get download -qq "nodejs=$(dpkg-deb --field libnode108_*.deb Version)"
mkdir -p "$destination/bin"
for package in ./*.deb; do
    dpkg-deb --extract "$package" "$destination"
done

# This build reads a few of its own modules from a fixed directory, which it gets in a mount
# namespace of its own.
cat >"$destination/bin/node" <<'END'
#!/bin/sh
root=$(cd "$(dirname "$0")/.." && pwd)
export LD_LIBRARY_PATH="$root/usr/lib/x86_64-linux-gnu"
exec unshare --mount sh -c '
    mount -t overlay overlay -o "lowerdir=$0/usr/share:/usr/share" /usr/share &&
        exec "$0/usr/bin/node" "$@"' "$root" "$@"
END
chmod +x "$destination/bin/node"
