# shellcheck shell=bash
# Installs what is missing, from the distribution or from conda-forge.

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		have sudo || die "this takes root, and there is no sudo: $*"
		sudo "$@"
	fi
}

# Installs those of the named Debian packages that are missing.  On other
# systems the packages are the user's business.
need_packages() {
	have dpkg-query || return 0

	local installed package missing=()
	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package} \n' "$@" 2>/dev/null || true)
	for package; do
		[[ $'\n'$installed == *$'\n'"installed $package "* ]] || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0

	say "Installing ${missing[*]}"
	as_root scripts/apt-install "${missing[@]}" >&2
}

# Prints the folder of that name in the cache.  The first time, it runs the
# command with that folder as its last argument, to fill it.
cached() {
	local prefix=$PG_RECLAIM_CACHE/$1
	shift

	[[ -e $prefix/.complete ]] || (
		umask 022
		mkdir -p "$PG_RECLAIM_CACHE"
		exec 9>"$prefix.lock"
		flock 9
		[[ ! -e $prefix/.complete ]] || exit 0
		say "Installing $prefix"
		rm -rf "$prefix"
		"$@" "$prefix" >&2 && touch "$prefix/.complete"
	) || return 1
	echo "$prefix"
}

conda_install() {
	local spec=$1 prefix=$2

	have micromamba || return 1
	for _ in 1 2 3; do
		micromamba create -q -y -p "$prefix" -c conda-forge "$spec" && return
		rm -rf "$prefix"
	done
	return 1
}

# Prints the folder in the cache that holds a conda-forge package.
conda_prefix() {
	cached "$1" conda_install "$2"
}

# Prints the major version of the newest packaged server on this system, or
# else of the one that the distribution offers.
debian_major() {
	local servers=(/usr/lib/postgresql/*/bin/postgres)

	if ((${#servers[@]} > 0)); then
		printf '%s\n' "${servers[@]}" | cut -d/ -f5 | sort -n | tail -n 1
	else
		apt-cache show postgresql >/dev/null 2>&1 || as_root apt-get -qq update >&2
		LC_ALL=C apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p'
	fi
}

# Sets PG_CONFIG to the PostgreSQL to use, and installs it together with what
# the build needs.  PG_CONFIG itself comes first, then ASSERT, then the major
# version in PG, then the distribution's own.
need_postgres() {
	local packages=(gcc make libc6-dev libcurl4-openssl-dev libexpat1-dev libarchive-dev)
	local major prefix

	if [[ -z ${PG_CONFIG:-} && ${ASSERT:-0} != 0 ]]; then
		have dpkg-query || die "ASSERT needs Debian's source package: build a server, and set PG_CONFIG"
		major=${PG:-$(debian_major)}
		prefix=$(cached "postgresql-$major-assert" scripts/build-postgres "$major") ||
			die "could not build PostgreSQL $major with assertions"
		PG_CONFIG=$prefix/bin/pg_config
	fi
	if [[ -z ${PG_CONFIG:-} ]] && have dpkg-query; then
		major=$(debian_major)
		if [[ ${PG:-$major} == "$major" || -x /usr/lib/postgresql/$PG/bin/postgres ]]; then
			major=${PG:-$major}
			((major >= 15)) ||
				die "this system has PostgreSQL $major, and 15 or later is needed: set PG or PG_CONFIG"
			packages+=("postgresql-$major" "postgresql-server-dev-$major" libkrb5-dev)
			PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
		fi
	fi
	if [[ -z ${PG_CONFIG:-} && -n ${PG:-} ]]; then
		prefix=$(conda_prefix "postgresql-$PG" "postgresql=$PG") ||
			die "could not install PostgreSQL $PG with micromamba: install it, and set PG_CONFIG"
		PG_CONFIG=$prefix/bin/pg_config
	fi

	need_packages "${packages[@]}"
	PG_CONFIG=$(command -v "${PG_CONFIG:-pg_config}") || die "pg_config not found: set PG_CONFIG"
	export PG_CONFIG
}

# If LIBCURL is "newest" or a version, installs that libcurl from conda-forge,
# and sets PG_RECLAIM_LIBCURL to its file.
need_libcurl() {
	local prefix spec=libcurl

	[[ -n ${LIBCURL:-} ]] || return 0
	[[ $LIBCURL == newest ]] || spec+="=$LIBCURL"
	prefix=$(conda_prefix "libcurl-$LIBCURL" "$spec") || die "could not install $spec with micromamba"
	export PG_RECLAIM_LIBCURL=$prefix/lib/libcurl.so.4
}

# Installs what the TAP tests and the benchmarks run beside the server.  Call
# need_postgres first.
need_peers() {
	local packages=(perl libipc-run-perl libyaml-libyaml-perl cron curl rclone bzip2 xz-utils zstd lz4 time awscli prometheus prometheus-{postgres,sql}-exporter
		python3-{django,psycopg2,pil})
	local major prefix

	if have dpkg-query; then
		# The TAP modules come with the server's development files, and serve
		# the builds that ship none as well.
		major=$(debian_major)
		if [[ $PG_CONFIG =~ ^/usr/lib/postgresql/([0-9]+)/ ]]; then
			major=${BASH_REMATCH[1]}
			packages+=("postgresql-$major-cron" "postgresql-$major-partman")
		fi
		need_packages "${packages[@]}" "postgresql-server-dev-$major"
	fi

	need_service garage conda_install garage
	need_service minio conda_install minio-server
	need_service azurite-blob azurite_install
}

# Azurite needs a newer Node.js than distributions have, so it gets its own.
azurite_install() {
	local prefix=$1

	conda_install nodejs=22 "$prefix" &&
		PATH=$prefix/bin:$PATH npm install --prefix "$prefix/azurite" --ignore-scripts \
			--no-audit --no-fund --no-update-notifier --loglevel=error azurite@3.37.0 &&
		printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' \
			"$prefix/bin/node" "$prefix/azurite/node_modules/.bin/azurite-blob" >"$prefix/bin/azurite-blob" &&
		chmod 755 "$prefix/bin/azurite-blob"
}

# Puts the program of a storage service on the PATH.  If it is not there, the
# command installs it in the cache.
need_service() {
	local program=$1 prefix
	shift

	if have "$program"; then
		return
	elif prefix=$(cached "$program" "$@"); then
		PATH=$PATH:$prefix/bin
	else
		say "WARNING: SOME TESTS WILL BE SKIPPED.  They need $program on the PATH, or micromamba to install it."
	fi
}
