# shellcheck shell=bash
# Builds the released versions from the git history, for the tests of upgrades.

# Installs the last release for $PG_CONFIG in a DESTDIR in the cache, and names
# that folder in PG_RECLAIM_RELEASE.  Without the history it does nothing.
need_release() {
	local commit=1e7f6de work
	local folder
	folder=$PG_RECLAIM_CACHE/release-$commit-$(installation_name)

	if [[ ! -d $folder ]]; then
		git cat-file -e "$commit^{commit}" 2>/dev/null || return 0
		say "Building the release at $commit in $folder"
		mkdir -p "$PG_RECLAIM_CACHE"
		work=$(mktemp -d "$folder.XXXXXX")
		git archive "$commit" | tar -x -C "$work"
		(
			umask 022
			MAKEFLAGS='' make -s -j"$(nproc)" -C "$work" install \
				PG_CONFIG="$PG_CONFIG" DESTDIR="$work/installed" COPT='-O0 -g0' >&2
		)
		mv -T "$work/installed" "$folder" 2>/dev/null || true
		rm -rf "$work"
	fi
	export PG_RECLAIM_RELEASE=$folder PG_RECLAIM_PG_CONFIG=$PG_CONFIG
}
