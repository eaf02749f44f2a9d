-- A directory store deletes nothing but its own files.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

CREATE FUNCTION create_at(location text) RETURNS text
RETURN test.refusal(format($$reclaim_store_create('new', 'directory', %L)$$, location));
CALL test.garbage('a/files', '{inner/1}');

SELECT create_at(NULL);
SELECT create_at('relative');
SELECT create_at(test.path('missing'));
SELECT create_at(test.path('a/files/inner/1'));

-- The server's own files
SELECT create_at(current_setting('data_directory') || part) FROM unnest('{"",/base,/..}'::text[]) AS part;
SELECT test.folder('b/space') AS space \gset
CREATE TABLESPACE regress_reclaim_space LOCATION :'space';
SELECT create_at(test.path('b/space'));
SELECT create_at(test.path('b'));
DROP TABLESPACE regress_reclaim_space;

-- Another store: the same, inside, above, and under other names
CALL test.shell('ln -s a/files alias');
SELECT folder, create_at(test.path(folder))
FROM unnest('{a/files,a/files/inner,a,a/files/,b/../a/files,alias}'::text[]) AS folder;
SELECT reclaim_store_create('neighbour', 'directory', test.folder('a/files2'));

-- Another database's store shows by its marker.
CALL test.shell('mkdir -p c/theirs/inner && echo theirs > c/theirs/.pg_reclaim');
SELECT folder, create_at(test.path(folder)) FROM unnest('{c/theirs,c/theirs/inner,c}'::text[]) AS folder;

-- Without its own marker, a store loses nothing and counts nothing as deleted.
CALL test.shell('mv a/files a/unmounted && mkdir a/files');
SET client_min_messages = error;
CALL reclaim_run(NULL, NULL, NULL, NULL);
SELECT key, hold, replace(detail, test.path(), '...') FROM reclaim_explain('a/files');
CALL test.shell('cp -R a/unmounted/inner a/files2/.pg_reclaim a/files');
CALL reclaim_run(NULL, NULL, NULL, NULL);
SELECT key, hold, replace(detail, test.path(), '...') FROM reclaim_explain('a/files');
SELECT state, array(SELECT test.files('a/files')) FROM reclaim.objects;
RESET client_min_messages;
CALL test.shell('rm -r a/files && mv a/unmounted a/files');
CALL reclaim_run();
SELECT failures, last_error FROM reclaim.status WHERE store = 'a/files';

-- No symbolic link is followed, as a part of a key or as its end.
CALL test.garbage('links', '{part/1,end}');
CALL test.write_files('outside', '{1,2}');
CALL test.shell('rm -r links/part links/end && ln -s ../outside links/part && ln -s ../outside/2 links/end');
CALL reclaim_run();
SELECT key, hold, detail FROM reclaim_explain('links');
SELECT array(SELECT test.files('outside'));

\i regress/lib/teardown.sql
