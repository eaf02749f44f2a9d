---- The keys that the URLs in a text name
--
-- This follows the extension's reclaim.url_keys(). Where the text leaves open where
-- a URL ends, it gives each reading: a key too many costs nothing.

-- NULL if the bytes are not text. A stray "%" stays.
CREATE OR REPLACE FUNCTION reclaim.gc_percent_decode(value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
    IF strpos(value, '%') = 0 THEN
        RETURN value;
    END IF;
    BEGIN
        RETURN (SELECT convert_from(string_agg(coalesce(decode(m[1], 'hex'), convert_to(m[2], 'UTF8')), '' ORDER BY n), 'UTF8')
                FROM regexp_matches(value, '%([0-9A-Fa-f]{2})|([^%]+|%)', 'g') WITH ORDINALITY r (m, n));
    EXCEPTION WHEN data_exception THEN
        RETURN NULL;
    END;
END $$;

-- Undoes JSON's and HTML's escapes. Each that has a number is read as JSON.
CREATE OR REPLACE FUNCTION reclaim.gc_unescape(value text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    escape text;
    code int;
BEGIN
    value := regexp_replace(regexp_replace(value, E'\\\\([/"''()_])', E'\\1', 'g'), E'\\\\[nrt]', E'\n', 'g');
    FOR escape IN SELECT DISTINCT m[1] FROM regexp_matches(value,
            E'\\\\u[dD][89abAB][0-9a-fA-F]{2}\\\\u[0-9a-fA-F]{4}|\\\\u[0-9a-fA-F]{4}|&#[0-9]{1,7};|&#[xX][0-9a-fA-F]{1,6};', 'g') m LOOP
        BEGIN
            code := CASE WHEN escape ILIKE '&#x%' THEN ('x' || lpad(btrim(escape, '&#xX;'), 8, '0'))::bit(32)::int
                         WHEN escape LIKE '&%' THEN btrim(escape, '&#;')::int END;
            value := replace(value, escape, unistr(coalesce(E'\\U' || lpad(to_hex(code), 8, '0'), escape)));
        EXCEPTION WHEN data_exception OR syntax_error OR feature_not_supported THEN
            NULL;
        END;
    END LOOP;
    FOREACH escape IN ARRAY ARRAY['"&quot;', '''&apos;', '<&lt;', '>&gt;', ' &nbsp;', '/&sol;', '&&amp;'] LOOP
        value := replace(value, substr(escape, 2), left(escape, 1));
    END LOOP;
    RETURN value;
END $$;

-- A base without its scheme, decoded, and with its last slash; NULL if it cannot be one
CREATE OR REPLACE FUNCTION reclaim.gc_url_base(base text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT b FROM btrim(base, E' \t\r\n') given,
            regexp_replace(reclaim.gc_percent_decode(given || CASE WHEN given ~ '[/=:]$' THEN '' ELSE '/' END),
                           '^[^:/]*://', '//') b
        WHERE octet_length(given) BETWEEN 1 AND 1024 AND given !~ '[*"<>{}]' AND b LIKE '%/%' AND b <> '//');

-- A regular expression for it: a host in either case, and other characters percent-encoded or not
CREATE OR REPLACE FUNCTION reclaim.gc_base_pattern(base text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg(CASE
            WHEN c ~ '[A-Za-z]' AND n <= length(substring(base FROM '^/{0,2}[^/]*(?=/)')) AND base !~ '^/[^/]'
                THEN '[' || lower(c) || upper(c) || ']'
            WHEN c ~ '[A-Za-z0-9/]' THEN c
            ELSE '(?:' || CASE WHEN ascii(c) < 128 THEN E'\\' ELSE '' END || c || '|' ||
                 regexp_replace(hex, '(..)', E'%\\1', 'g') || '|' || regexp_replace(upper(hex), '(..)', E'%\\1', 'g') || ')'
            END, '' ORDER BY n)
        FROM string_to_table(base COLLATE "C", NULL) WITH ORDINALITY t (c, n), encode(convert_to(c, 'UTF8'), 'hex') hex);

-- Resolves ".", ".." and "//" as a browser and a web server do. NULL if the path leaves its base.
CREATE OR REPLACE FUNCTION reclaim.gc_resolve_dots(path text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    former text;
BEGIN
    path := regexp_replace('/' || path, '/([.]?/)+|/([.]?/)*[.]$', '/', 'g');
    WHILE path IS DISTINCT FROM former AND path !~ '^/[.][.](/|$)' LOOP
        former := path;
        path := regexp_replace(path, '/[^/]+/[.][.](/|$)', '/');
    END LOOP;
    RETURN CASE WHEN path = former THEN substr(path, 2) END;
END $$;

-- The ways to read what follows a base. The opener is the quote or bracket
-- before the URL: '' at the start of the text, and NULL if there is none.
CREATE OR REPLACE FUNCTION reclaim.gc_url_readings(rest text, opener text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    extension constant text := '[^.][.][A-Za-z0-9]{1,5}$';
    whole text := regexp_replace(substring(rest FROM E'^[^?#"<>\\\\\\x01-\\x1f]*'), '[ ,;|](/|https?:).*', '', 'i');
    word text;
BEGIN
    whole := rtrim(CASE opener WHEN '''' THEN split_part(whole, '''', 1)
                               WHEN '(' THEN substring(whole FROM '^(?:[(][^()]*[)]|[^)])*') ELSE whole END);
    word := rtrim(substring(whole FROM '^(?:[(][^ ()]*[)]|[[][^][ ]*[]]|[^] )|`{}])*'), '.,;:!''*');
    RETURN ARRAY[word,
                 CASE WHEN opener IS NOT NULL OR strpos(whole, ' ') = 0 THEN whole END,
                 CASE WHEN word !~ extension THEN substring(word FROM '^(.+[.][A-Za-z0-9]{1,5})[^A-Za-z0-9/][^/]*$') END];
END $$;

-- What follows each place where one base is. The text is cut at them, and put
-- together again from the end, so that the time is linear.
CREATE OR REPLACE FUNCTION reclaim.gc_url_paths(value text, base text) RETURNS SETOF text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    pieces text[] := regexp_split_to_array(value, reclaim.gc_base_pattern(base));
    before text;
    rest text;
BEGIN
    FOR i IN REVERSE cardinality(pieces) .. 2 LOOP
        rest := left(pieces[i] || coalesce(base || rest, ''), 5120);
        before := right(CASE i WHEN 2 THEN E'\x01' ELSE base END || pieces[i - 1], 300);

        -- A base without a host may follow any host, or "..", but no other part of a path.
        CONTINUE WHEN base ~ '^/($|[^/])' AND before ~ '[^/]/[.]*[A-Za-z0-9_:@-][A-Za-z0-9._:@-]*$';
        RETURN QUERY SELECT unnest(reclaim.gc_url_readings(
            CASE WHEN strpos(base, '?') > 0 THEN split_part(rest, '&', 1) ELSE rest END,
            btrim(substring(before FROM E'(["''(<>\\x01])\\s*[A-Za-z0-9._:@/-]*$'), E'\x01')));
    END LOOP;
END $$;

-- A URL may also be percent-encoded in another's query. To S3 a "+" is a space.
CREATE OR REPLACE FUNCTION reclaim.url_keys(value text, bases text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    WITH plain AS (SELECT reclaim.gc_unescape(value COLLATE "C") AS text),
    texts AS (SELECT text FROM plain
              UNION ALL
              SELECT reclaim.gc_percent_decode(word) FROM plain, regexp_split_to_table(text, '[][[:space:]"''<>&=?]') word
              WHERE text ~ '%2[fF]' AND word ~ '%2[fF]')
    SELECT ARRAY(
        SELECT DISTINCT key
        FROM texts, unnest(bases) base, reclaim.gc_url_paths(text, reclaim.gc_url_base(base)) path,
             LATERAL (SELECT path UNION SELECT replace(path, '+', ' ')) r (reading),
             reclaim.gc_resolve_dots(reclaim.gc_percent_decode(reading)) key
        WHERE text IS NOT NULL AND octet_length(key) BETWEEN 1 AND 1024 ORDER BY 1)
$$;

CREATE OR REPLACE FUNCTION reclaim.gc_url_keys_of_all(texts text[], bases text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT
RETURN reclaim.url_keys(array_to_string(texts, '""'), bases);
