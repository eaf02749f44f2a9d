# A change that waited while the store was given away is refused.

setup
{
    CREATE EXTENSION pg_reclaim;
    CREATE ROLE regress_former;
    SELECT reclaim_store_create('files', 'directory', test.folder('files'), owner => 'regress_former');
}
teardown { DROP EXTENSION pg_reclaim CASCADE; DROP ROLE regress_former; }

session admin
step take_over { BEGIN; SELECT reclaim_alter('files', 'owner', quote_ident(current_user)); }
step commit { COMMIT; }

session former
setup { SET ROLE regress_former; }
step shorten { SELECT reclaim_alter('files', 'grace', '0'); }

permutation take_over shorten commit
