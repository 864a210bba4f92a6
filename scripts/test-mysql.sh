#!/usr/bin/env bash
# Runs the tests that need a server on MySQL itself, in place of MariaDB. Arguments go to vitest.
# SLUICE_TEST_MYSQLD names a mysqld. Without it, conda-forge's SLUICE_TEST_MYSQL_VERSION is installed.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/conda-server.sh

version="${SLUICE_TEST_MYSQL_VERSION:-8.4}"
prefix="$cache/mysql-$version"
flags=()

if [ -n "${SLUICE_TEST_MYSQLD:-}" ]; then
  :
elif [ "$(uname -s)" != Linux ] || [ "$(uname -m)" = x86_64 ]; then
  install_server "$prefix" mysqld "mysql-server=$version"
  SLUICE_TEST_MYSQLD="$prefix/bin/mysqld"
else
  # Other processors run the x86-64 build under emulation, about ten times slower.
  libraries=/usr/x86_64-linux-gnu
  if ! qemu="$(command -v qemu-x86_64-static)" || [ ! -d "$libraries/lib64" ]; then
    fail "On this processor MySQL is emulated. Install the packages qemu-user-static and libc6-amd64-cross."
  fi
  CONDA_OVERRIDE_GLIBC=2.31 install_server "$prefix" mysqld --platform linux-64 "mysql-server=$version"
  SLUICE_TEST_MYSQLD="$prefix/emulated-mysqld"
  printf '#!/usr/bin/env bash\nexec %q -L %q %q "$@"\n' "$qemu" "$libraries" "$prefix/bin/mysqld" >"$SLUICE_TEST_MYSQLD"
  chmod 755 "$SLUICE_TEST_MYSQLD"
  flags=(--testTimeout 900000 --hookTimeout 900000)
fi

export SLUICE_TEST_MYSQLD
unset SLUICE_TEST_SERVERS
"$SLUICE_TEST_MYSQLD" --version
exec npx vitest run --project servers --project built ${flags[@]+"${flags[@]}"} "$@"
