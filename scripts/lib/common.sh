# shellcheck shell=bash
# What every script starts with: strict mode, and the top of the source tree
# as the working directory.

set -euo pipefail
shopt -s nullglob inherit_errexit

cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# Downloads and other things worth sharing between checkouts.  Root's cannot
# be in its home, which the unprivileged user of the tests may not enter.
if ((EUID == 0)); then
	: "${PG_RECLAIM_CACHE:=/var/cache/pg_reclaim}"
else
	: "${PG_RECLAIM_CACHE:=${XDG_CACHE_HOME:-$HOME/.cache}/pg_reclaim}"
fi
export PG_RECLAIM_CACHE

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "${0##*/}: $*"
	exit 1
}

have() {
	command -v "$1" >/dev/null
}

# Prints the files under the given folders whose names match a pattern.
files_named() {
	local pattern=$1 folder
	shift
	for folder; do
		[[ ! -d $folder ]] || find "$folder" -type f -name "$pattern"
	done | sort
}

# Prints a name for the PostgreSQL of $PG_CONFIG that no other one has.
installation_name() {
	local version

	version=$("$PG_CONFIG" --version --bindir)
	[[ $version =~ [0-9]+ ]]
	echo "pg${BASH_REMATCH[0]}-$(cksum <<<"$version" | cut -d' ' -f1)"
}
