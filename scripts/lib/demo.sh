# shellcheck shell=bash
# What the parts of the demo share.

heading() { printf '\n\033[1m%s\033[0m\n' "$*"; }

# Runs SQL without a word.
quietly() { psql -Xq -v ON_ERROR_STOP=1 -o /dev/null -c "$1"; }

# Prints SQL and runs it; "show" prints its result too.
run() { printf '=> %s\n' "$1" && quietly "$1"; }
show() { printf '=> %s\n' "$1" && psql -Xq -v ON_ERROR_STOP=1 -P footer=off -c "$1"; }

disk_use() { echo "$(du -sh --apparent-size "$1" | cut -f1) in $(find "$1" -type f ! -name .pg_reclaim | wc -l) files"; }

# Fills a folder and a database, given as psql's arguments, with years of uploads.
make_mess() {
	local folder=$1 n
	shift

	mkdir -p "$folder"/{photos,inline,exports} "$folder"/videos/{1..6}
	for n in {1..120}; do truncate -s $((n * 9))k "$folder/photos/$n.jpg"; done
	for n in {1..30}; do truncate -s 200k "$folder/inline/figure $n.png"; done
	truncate -s 8M "$folder"/videos/{1..6}/{0,1,2}.ts "$folder"/exports/{2021,2022}.zip
	touch -d '3 years ago' "$folder"/exports/* "$folder"/photos/?.jpg
	touch -d '2 months ago' "$folder"/photos/??.jpg "$folder"/inline/* "$folder"/videos/*/*
	psql -Xq -v ON_ERROR_STOP=1 "$@" <<'SQL'
CREATE TABLE photos (id int PRIMARY KEY, file text UNIQUE);
INSERT INTO photos SELECT n, 'photos/' || n || '.jpg' FROM generate_series(1, 121) n WHERE n % 5 > 0;
CREATE TABLE posts (id int PRIMARY KEY, body text, video text);
INSERT INTO posts
SELECT n, format('<p>Look: <img src="https://cdn.example/inline/figure%%20%s.png"></p>', n),
       CASE WHEN n <= 5 THEN 'videos/' || n || '/' END
FROM generate_series(1, 24) n;
SQL
}

# The worker would reclaim the files before we could look at them.
worker() { quietly "ALTER SYSTEM SET pg_reclaim.enabled = $1" && quietly 'SELECT pg_reload_conf()'; }
