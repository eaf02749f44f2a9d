-- Bad input gets an error that names its cause.
\i regress/lib/setup.sql
\i regress/lib/brief.sql

SELECT reclaim_store_create('files', 'directory', test.folder('files'), grace => '0');
SELECT journal_create('j', 'files'), journal_create('other', 'files');
SELECT journal_add('j', '1', 1), journal_add('j', '2', 2);
SELECT test.folder('new') IS NOT NULL;
CREATE VIEW everything AS
SELECT s::text FROM reclaim.stores s UNION ALL SELECT d::text FROM reclaim.datasets d
UNION ALL SELECT g::text FROM reclaim.journal_segments g UNION ALL SELECT e::text FROM reclaim_explain('files') e;
CREATE TABLE before AS TABLE everything;

-- Unknown and duplicate names
SELECT test.refusal($$journal_create('k', 'nowhere')$$);
SELECT test.refusal($$journal_add('k', '1', 1)$$);
SELECT test.refusal($$journal_reclaim('k')$$);
SELECT test.refusal($$reclaim_explain('nowhere')$$);
SELECT test.refusal($$reclaim_map('k')$$);
SELECT test.refusal($$reclaim_forget('k')$$);
SELECT test.refusal($$reclaim_pin('files', 'typo')$$);
SELECT test.refusal($$reclaim_store_create('new', 'tape')$$);
SELECT test.refusal($$reclaim_store_create('files', 'directory', test.path('new'))$$);
SELECT test.refusal($$journal_create('j', 'files')$$);
SELECT test.refusal($$journal_add('other', '1', 1)$$);
CALL reclaim_run('nowhere');

-- NULLs
SELECT test.refusal($$reclaim_store_create(NULL, 'directory')$$);
SELECT test.refusal($$reclaim_store_create('new', 'directory', test.path('new'), NULL)$$);
SELECT test.refusal($$journal_create('k', NULL)$$);
SELECT test.refusal($$journal_add(NULL, '2', 3)$$);
SELECT test.refusal($$journal_add('j', NULL, 3)$$);
SELECT test.refusal($$journal_add('j', '2', NULL)$$);
SELECT test.refusal($$journal_append('j', '2', NULL, '{3}')$$);
SELECT test.refusal($$journal_append('j', '2', '{add,add}', '{3,NULL}')$$);
SELECT test.refusal($$journal_append('j', '2', '{add}', '{3}', '{NULL}')$$);
SELECT test.refusal($$journal_reclaim('j', NULL)$$);
SELECT test.refusal($$reclaim_pin('files', NULL)$$);
SELECT test.refusal($$reclaim_suspend('files', NULL)$$);
SELECT test.refusal($$reclaim_alter('files', NULL, '1')$$);
SELECT test.refusal($$reclaim_forget(NULL)$$);

-- Batches.  A bad record takes the good ones before it along.
SELECT test.refusal($$journal_append('j', '3', '{add,add}', '{3}')$$);
SELECT test.refusal($$journal_append('j', '3', '{add}', '{3}', '{}')$$);
SELECT test.refusal($$journal_append('j', '3', '{{add}}', '{{3}}')$$);
SELECT test.refusal($$journal_append('j', '3', '{add,drop}', '{3,3}')$$);
SELECT test.refusal($$journal_append('j', '3', '{add,add}', '{0,1}')$$);
SELECT test.refusal($$journal_append('j', '3', '{add,add}', '{3,3}')$$);
SELECT test.refusal($$journal_append('j', '3', '{delete,delete}', '{1,1}')$$);
SELECT test.refusal($$journal_append('j', '3', '{add}', '{3}', first_position => -1)$$);
SELECT test.refusal($$journal_delete('j', '3', 9)$$);
SELECT test.refusal($$journal_update('j', '3', 9)$$);
SELECT test.refusal($$journal_add('j', '3', 3, -1)$$);
SELECT test.refusal($$journal_add('j', '1', 3)$$);
SELECT test.refusal($$journal_report('j', '3', 1)$$);

-- Keys that leave the store, or name its marker
SELECT test.refusal(format($$journal_add('j', %L, 3)$$, key))
FROM unnest('{"",/x,..,../x,a/../../x,./x,a//b,a/,.pg_reclaim,.PG_RECLAIM,a/.pg_reclaim}'::text[]) AS key;
SELECT test.refusal($$reclaim_pin('files', '../x')$$);

-- Options
SELECT test.refusal(format($$reclaim_store_create('new', 'directory', test.path('new'), options => %L)$$, options))
FROM unnest(ARRAY['{"colour": 1}', '[]', '{"wait_for_snapshots": "maybe"}', '{"max_deletes_per_day": -1}']) AS options;

-- Limits
SELECT test.refusal($$journal_create('', 'files')$$);
SELECT test.refusal($$journal_create(repeat('x', 1000), 'files')$$);
SELECT left(test.refusal($$journal_add('j', repeat('x', 256), 3)$$), 20);
SELECT left(test.refusal($$journal_add('j', repeat('x/', 5000) || 'x', 3)$$), 20);
SELECT test.refusal($$journal_append('j', '3', array_fill('add'::text, '{1000001}'), '{3}')$$);

BEGIN READ ONLY;
SELECT left(test.refusal(call), 5) AS sqlstate, call FROM unnest(ARRAY[
    $$journal_add('j', '2', 3)$$, $$journal_seal('j')$$, $$journal_reclaim()$$, $$reclaim_pin('files', '1')$$,
    $$reclaim_alter('files', 'grace', '0')$$, $$reclaim_forget('j')$$]) AS call;
COMMIT;

(TABLE before EXCEPT TABLE everything) UNION ALL (TABLE everything EXCEPT TABLE before);
SELECT pg_ls_dir(test.path('new'));

\i regress/lib/teardown.sql
