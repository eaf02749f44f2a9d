# shellcheck shell=bash
# What the parts of the demo share.

heading() { printf '\n\033[1m%s\033[0m\n' "$*"; }

# Runs SQL without a word.
quietly() { psql -Xq -v ON_ERROR_STOP=1 -o /dev/null -c "$1"; }

# Prints SQL and runs it; "show" prints its result too.
run() { printf '=> %s\n' "$1" && quietly "$1"; }
show() { printf '=> %s\n' "$1" && psql -Xq -v ON_ERROR_STOP=1 -P footer=off -c "$1"; }

disk_use() { echo "$(du -sh "$1" | cut -f1) in $(find "$1" -type f ! -name .pg_reclaim | wc -l) files"; }

# The worker would reclaim the files before we could look at them.
worker() { quietly "ALTER SYSTEM SET pg_reclaim.enabled = $1" && quietly 'SELECT pg_reload_conf()'; }
