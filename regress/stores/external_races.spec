# Claims and confirmations of an external store, beside each other.

setup
{
    CREATE EXTENSION pg_reclaim;
    SELECT reclaim_store_create('nas', 'external', grace => '0');
    SELECT journal_create('j', 'nas');
    SELECT journal_report('j', 'a', 0), journal_report('j', 'b', 0);
}
setup { CALL reclaim_run(NULL, NULL, NULL, NULL); }
teardown { DROP EXTENSION pg_reclaim CASCADE; }

session one
step one_claims_briefly { SELECT key FROM reclaim_claim('nas', 1, '0', 'one'); }
step one_claims { SELECT key FROM reclaim_claim('nas', 1, claimant => 'one'); }
step one_confirms { SELECT reclaim_confirm(claim, ARRAY['a']) FROM reclaim.claims WHERE claimant = 'one'; }
step one_is_revoked { SELECT reclaim_revoke(claim) FROM reclaim.claims WHERE claimant = 'one'; }
step look { SELECT key, state FROM reclaim.handovers ORDER BY key; }

session two
setup { BEGIN; }
step two_claims_one { SELECT key FROM reclaim_claim('nas', 1, claimant => 'two'); }
step two_claims_all { SELECT key FROM reclaim_claim('nas', claimant => 'two'); }
step two_commits { COMMIT; }

# Two claims neither wait for each other nor share a key.
permutation two_claims_one one_claims two_commits

# A late confirmation sees the claim that is taking its place, so "a" stays deleting.
permutation one_claims_briefly two_claims_all one_confirms two_commits look

# So does a revocation, which then leaves the new lease alone.
permutation one_claims_briefly two_claims_all one_is_revoked two_commits look
