#!/usr/bin/env bash
# Runs the tests that need a server on another PostgreSQL than the system's. Arguments go to vitest.
# SLUICE_TEST_POSTGRES names a postgres program. Without it, conda-forge's SLUICE_TEST_POSTGRES_VERSION is installed.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/conda-server.sh

if [ -z "${SLUICE_TEST_POSTGRES:-}" ]; then
  version="${SLUICE_TEST_POSTGRES_VERSION:-18}"
  # Older builds look for time zones in their prefix, but do not bring them.
  install_server "$cache/postgres-$version" postgres "postgresql=$version" tzdata
  SLUICE_TEST_POSTGRES="$cache/postgres-$version/bin/postgres"
fi

export SLUICE_TEST_POSTGRES
unset SLUICE_TEST_SERVERS
banner="$("$SLUICE_TEST_POSTGRES" --version)"
echo "$banner"
[[ "$banner" =~ [0-9]+ ]] || fail "$SLUICE_TEST_POSTGRES does not give its version."
if [ "${BASH_REMATCH[0]}" -ge 18 ]; then
  npx vitest run --config test/postgres-18/vitest.config.ts
else
  echo "test/postgres-18 is left out: it needs PostgreSQL 18."
fi
exec npx vitest run --project servers --project built "$@"
