\set ECHO none
-- For SQL tests of WAL archives, with segments of 16 MB: \i regress/lib/archive.sql

CREATE FUNCTION name(timeline int, segment int, suffix text = '') RETURNS text
RETURN upper(lpad(to_hex(timeline), 8, '0') || lpad(to_hex(segment / 256), 8, '0') ||
             lpad(to_hex(segment % 256), 8, '0')) || suffix;
CREATE FUNCTION lsn(segment int) RETURNS pg_lsn RETURN pg_lsn '0/0' + segment * 2.0 ^ 24;

-- Makes an archive and its store, both with this name.
CREATE PROCEDURE archive(wal text, keys text[] = '{}', grace interval = '0')
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM reclaim_store_create(wal, 'directory', test.folder(wal), grace);
    PERFORM wal_create(wal, wal, format => 'postgres', segment_size => '16MB');
    CALL test.write_files(wal, keys);
END $$;

-- Files are dated in days before the test began.
SELECT set_config('test.began', now()::text, false) AS began \gset
CREATE FUNCTION days_ago(days int) RETURNS timestamptz
RETURN date_trunc('second', current_setting('test.began')::timestamptz) - days * interval '24 hours';

CREATE PROCEDURE date_files(wal text, keys text[], days int) LANGUAGE plpgsql AS $$
DECLARE
    command text := format('cd %s && touch -d @%s %s', wal, extract(epoch FROM days_ago(days)),
                           array_to_string(keys, ' '));
BEGIN
    CALL test.shell(command);
END $$;

CREATE PROCEDURE segments(wal text, timeline int, first int, last int, days int = 0)
LANGUAGE plpgsql AS $$
DECLARE
    keys text[] := ARRAY(SELECT name(timeline, n) FROM generate_series(first, last) n);
BEGIN
    CALL test.write_files(wal, keys);
    CALL date_files(wal, keys, days);
END $$;

CREATE PROCEDURE write_text(wal text, key text, content text, days int) LANGUAGE plpgsql AS $$
BEGIN
    CALL test.shell(format('printf %%s %s > %s/%s', test.shell_quote(content), wal, key));
    CALL date_files(wal, ARRAY[key], days);
END $$;

-- The label of a backup that starts in this segment and stops in the next
CREATE PROCEDURE label(wal text, timeline int, segment int, days int) LANGUAGE plpgsql AS $$
BEGIN
    CALL write_text(wal, name(timeline, segment, '.00000028.backup'), format(
'START WAL LOCATION: %s (file %s)
STOP WAL LOCATION: %s (file %s)
CHECKPOINT LOCATION: %1$s
BACKUP METHOD: streamed
BACKUP FROM: primary
START TIME: %5$s UTC
LABEL: test
START TIMELINE: %6$s
STOP TIME: %5$s UTC
STOP TIMELINE: %6$s
', lsn(segment) + 40, name(timeline, segment), lsn(segment + 1) + 256, name(timeline, segment + 1),
       to_char(days_ago(days) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS'), timeline), days);
END $$;

-- The segments that are live, as ranges on each timeline
CREATE FUNCTION live(archive text) RETURNS text
RETURN (SELECT string_agg(timeline || ':' || numbers::text, ' ' ORDER BY timeline)
        FROM (SELECT timeline, range_agg(int8range(n, n, '[]')) AS numbers
              FROM reclaim.wal_files, LATERAL (SELECT ((first_lsn - '0/0') / 2 ^ 24)::bigint) s (n)
              WHERE wal = archive AND form = 'segment' AND state = 'live' GROUP BY 1) t);

\set ECHO all
