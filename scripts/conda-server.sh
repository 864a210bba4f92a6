# Sourced by the scripts that test on another server than the system's.

fail() {
  echo "$1" >&2
  exit 1
}

# Not under the home directory: run by root, the test server drops to a user that cannot read that.
cache="${SLUICE_TEST_CACHE:-/var/tmp/sluice-$(id -u)}"

# Takes a prefix, a program in it, and micromamba's arguments. Installs from conda-forge unless the program is there.
install_server() (
  umask 022
  mkdir -p "$cache"
  [ -O "$cache" ] || fail "$cache belongs to another user. Set SLUICE_TEST_CACHE to a directory of your own."
  [ ! -x "$1/bin/$2" ] || return 0
  command -v micromamba >/dev/null || fail "Installing $2 needs micromamba. The head of $0 says how to name one that you have."
  micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:3}"
)
