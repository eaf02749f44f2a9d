# An entry log is neither lost nor leaked when its ledger changes meanwhile.

setup
{
    CREATE EXTENSION pg_reclaim;
    SELECT reclaim_store_create('disk', 'directory', test.folder('disk'), grace => '0');
    SELECT bookie_create('b', 'disk');
    SELECT ledger_close(ledger_create(ARRAY['b'], 1, 1), 0, 10);
    SELECT ledger_close(ledger_create(ARRAY['other'], 1, 1), 0, 10);
}
teardown { DROP EXTENSION pg_reclaim CASCADE; }

session client
step delete    { BEGIN; SELECT ledger_delete(1); }
step create    { BEGIN; SELECT ledger_create(ARRAY['b'], 1, 1); }
step replicate { BEGIN; SELECT ledger_replicating(2); }
step commit    { COMMIT; }

session bookie
step report1   { SELECT bookie_report('b', 'log', jsonb_build_object('1', 10)); }
step report2   { SELECT bookie_report('b', 'log', jsonb_build_object('2', 10)); }
step report3   { SELECT bookie_report('b', 'log', jsonb_build_object('3', 10)); }
step begin     { BEGIN; }
step reclaim   { SELECT key FROM bookie_reclaim(); }
step end       { COMMIT; }
step left      { SELECT key, state FROM reclaim.objects; }

# The deleter cannot have seen the log.
permutation delete report1 reclaim commit reclaim

# A ledger that is not committed yet is not a deleted one.
permutation create report3 commit report3 reclaim

permutation report2 begin reclaim replicate end commit left
