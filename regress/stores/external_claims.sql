\i regress/lib/setup.sql
\i regress/lib/brief.sql
SET client_min_messages = warning;
SELECT reclaim_store_create('nas', 'external', 'the filer in rack 4', grace => '0');
SELECT journal_create('j', 'nas');
CREATE VIEW queue AS SELECT key, state, cardinality(claims) FROM reclaim.handovers ORDER BY key;
CREATE VIEW past AS SELECT key, outcome, bytes FROM reclaim.history ORDER BY key;

-- Only what the purge has made durably deleting can be claimed. Keys are free text.
SELECT count(journal_report('j', key, 0, bytes => 10)) FROM unnest('{a,b,"../c d",pinned}'::text[]) key;
SELECT reclaim_pin('nas', 'pinned');
SELECT count(*) FROM journal_reclaim();
SELECT count(*) FROM reclaim_claim('nas');
CALL reclaim_purge(NULL, NULL, NULL, NULL);
TABLE queue;
SELECT key, hold, holder FROM reclaim_explain('nas');

-- A claim that is rolled back was never made; one that stands is exclusive.
BEGIN;
SELECT count(*) FROM reclaim_claim('nas');
ROLLBACK;
SELECT min(claim) AS first, array_agg(key) AS keys FROM reclaim_claim('nas', 2, claimant => 'me') \gset
SELECT :'keys';
SELECT min(claim) AS second, array_agg(key) AS keys FROM reclaim_claim('nas') \gset
SELECT :'keys';
SELECT count(*) FROM reclaim_claim('nas');
SELECT claimant, objects, expires_at - claimed_at FROM reclaim.claims WHERE claim = :first;

-- A bad confirmation changes nothing.
SELECT regexp_replace(test.refusal(format(call, :first)), '\d{6,}', 'N') FROM unnest(ARRAY[
    $$reclaim_confirm(%s, '{a,"../c d"}')$$, $$reclaim_confirm(%s, '{a,pinned}')$$,
    $$reclaim_confirm(%s, '{a,nothing}')$$, $$reclaim_confirm(%s, '{a,a}')$$,
    $$reclaim_confirm(%s, '{a,NULL}')$$, $$reclaim_confirm(%s, NULL)$$,
    $$reclaim_confirm(%s, '{a}', bytes => '{1,2}')$$, $$reclaim_confirm(%s, '{a}', bytes => '{-1}')$$,
    $$reclaim_confirm(-1, '{a}')$$, $$reclaim_confirm(NULL, '{a}')$$,
    $$reclaim_revoke(-1)$$, $$reclaim_revoke(NULL)$$, $$reclaim_forget('j')$$]) call;
SELECT reclaim_confirm(:first, '{}');
TABLE queue;

-- In parts, with the real sizes or without; NULL says that it was gone already.
SELECT reclaim_confirm(:first, '{a}');
SELECT reclaim_confirm(:first, '{b}', bytes => '{NULL}');
SELECT count(*) FROM reclaim.claims;

-- A failure is shown and backs off, and a CALL offers it again at once.
SELECT reclaim_confirm(:second, '{"../c d"}', 'the filer is read-only');
SELECT key, state, attempts, last_error, retry_at > now() - interval '1 minute' FROM reclaim.objects WHERE key <> 'pinned';
SELECT available_at = retry_at FROM reclaim.handover JOIN reclaim.object ON id = object_id;
SELECT failures, last_error FROM reclaim.status;
UPDATE reclaim.handover SET available_at = now() + interval '1 hour';
TABLE queue;
CALL reclaim_purge();
SELECT reclaim_confirm(claim, ARRAY[key], bytes => '{77}') FROM reclaim_claim('nas');
TABLE past;
SELECT freed_objects, freed_bytes, failures FROM reclaim.status;

-- An expired claim's holder may only be paused, so its keys stay out of use.
SELECT count(journal_report('j', key, 0, bytes => 10)) FROM unnest('{x,y,z}'::text[]) key;
CALL reclaim_run();
SELECT min(claim) AS paused FROM reclaim_claim('nas', lease => '0') \gset
SELECT reclaim_confirm(min(claim), '{x,y}'), min(claim) AS other FROM reclaim_claim('nas') \gset
TABLE queue;
SELECT test.refusal($$journal_add('j', 'x', 1)$$);
SELECT reclaim_confirm(:paused, '{x}', bytes => '{NULL}');
SELECT reclaim_revoke(:paused);
TABLE queue;
SELECT reclaim_revoke(:other);
TABLE queue;
SELECT reclaim_confirm(claim, ARRAY[key]) FROM reclaim_claim('nas');
SELECT * FROM past WHERE key >= 'x';

-- Order: "3" outlives "1" and "2", and "4" outlives "3". One CALL hands all over.
SELECT journal_report('j', '1', 1), journal_report('j', '2', 1),
       journal_report('j', '3', 1, '{"1": 1, "2": 1}'), journal_report('j', '4', 0, '{"3": 1}');
CALL reclaim_run();
TABLE queue;
SELECT min(claim) AS elders FROM reclaim_claim('nas') \gset
SELECT reclaim_confirm(:elders, '{2}');
SELECT count(*) FROM reclaim_claim('nas');
SELECT key, hold, holder FROM reclaim_explain('nas') WHERE key <> 'pinned';
SELECT reclaim_confirm(:elders, '{1}');
SELECT key, reclaim_confirm(claim, ARRAY[key]) FROM reclaim_claim('nas');
SELECT key, reclaim_confirm(claim, ARRAY[key]) FROM reclaim_claim('nas');

-- So it does a chain that is longer than a batch, and a link costs the same in any chain.
SELECT count(journal_report('j', 'link' || n, (n < 4100)::int,
                            CASE n WHEN 1 THEN '{}' ELSE jsonb_build_object('link' || n - 1, 1) END))
FROM generate_series(1, 4100) n;
CALL reclaim_run();
SELECT state, count(*) FROM reclaim.handovers GROUP BY 1 ORDER BY 1;
CREATE VIEW work AS
SELECT sum(seq_tup_read + idx_tup_fetch + n_tup_upd) AS rows FROM pg_stat_xact_all_tables WHERE schemaname = 'reclaim';
BEGIN;
SELECT rows AS before FROM work \gset
SELECT key, reclaim_confirm(claim, ARRAY[key]) FROM reclaim_claim('nas');
SELECT rows - :before < 100 FROM work;
COMMIT;

-- A copy gives nothing out until it is adopted.
UPDATE reclaim.installation SET id = gen_random_uuid();
SELECT count(*) FROM reclaim_claim('nas');
SELECT reclaim_store_adopt('nas');
SELECT min(claim) AS last, min(key) AS key FROM reclaim_claim('nas') \gset
SELECT :'key';

-- Bad arguments, and rights.
SELECT reclaim_store_create('files', 'directory', test.folder('files'));
SELECT test.refusal(format('reclaim_claim(%s)', args)) FROM unnest(ARRAY[
    'NULL', $$'nothing'$$, $$'files'$$, $$'nas', 0$$, $$'nas', 2147483647$$, $$'nas', NULL$$,
    $$'nas', 1, NULL$$, $$'nas', 1, '-1 s'$$, $$'nas', 1, '100000 years'$$, $$'nas', claimant => ''$$]) args;
CREATE ROLE regress_claimer;
SET ROLE regress_claimer;
SELECT regexp_replace(test.refusal(format(call, :last)), '\d{6,}', 'N') FROM unnest(ARRAY[
    $$reclaim_claim('nas')$$, $$reclaim.agent_marker('nas')$$,
    $$reclaim_confirm(%s, '{link2}')$$, $$reclaim_revoke(%s)$$]) call;
SELECT (SELECT count(*) FROM reclaim.claims), (SELECT count(*) FROM reclaim.handovers);
SELECT reclaim_store_create('mine', 'external'), reclaim_forget('mine');
RESET ROLE;
DROP ROLE regress_claimer;

-- Forgetting leaves nothing for an agent to delete.
RESET client_min_messages;
SELECT * FROM reclaim_verify('nas');
SELECT reclaim_revoke(:last), reclaim_forget('j');
SELECT count(*) FROM reclaim_claim('nas');
SELECT count(*) FROM reclaim.handover;
DROP VIEW queue, past, work;
\i regress/lib/teardown.sql
