# A change that waited while its subject was given away is refused.

setup
{
    CREATE EXTENSION pg_reclaim;
    CREATE ROLE regress_outgoing;
    SELECT reclaim_store_create('nas', 'external', owner => 'regress_outgoing');
    SELECT topic_create('orders');
    SELECT reclaim_alter('orders', 'owner', 'regress_outgoing');
}
teardown { DROP EXTENSION pg_reclaim CASCADE; DROP ROLE regress_outgoing; }

session admin
step take_topic { BEGIN; SELECT reclaim_alter('orders', 'owner', quote_ident(current_user)); }
step take_store { BEGIN; SELECT reclaim_alter('nas', 'owner', quote_ident(current_user)); }
step commit { COMMIT; }

session former
setup { SET ROLE regress_outgoing; }
step shorten { SELECT reclaim_alter('orders', 'retention_time', '0'); }
step forget_store { SELECT reclaim_forget('nas'); }

permutation take_topic shorten commit
permutation take_store forget_store commit
