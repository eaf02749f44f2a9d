# SERIALIZABLE transactions that announce or alias different keys do not conflict.

setup
{
    CREATE EXTENSION pg_reclaim;
    SELECT reclaim_store_create('files', 'directory', test.folder('files'));
    SELECT gc_create('c', 'files');
    SELECT gc_alias('c', 'a1', 'old.png'), gc_alias('c', 'b1', 'old.png');
}
teardown { DROP EXTENSION pg_reclaim CASCADE; }

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step expect_a1 { SELECT FROM gc_expect('c', ARRAY['a1.png']); }
step expect_a2 { SELECT FROM gc_expect('c', ARRAY['a2.png']); }
step alias_a1 { SELECT FROM gc_alias('c', 'a1', 'a1.png'); }
step alias_a2 { SELECT FROM gc_alias('c', 'a2', 'a2.png'); }
step commit_a { COMMIT; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step expect_b1 { SELECT FROM gc_expect('c', ARRAY['b1.png']); }
step expect_b2 { SELECT FROM gc_expect('c', ARRAY['b2.png']); }
step alias_b1 { SELECT FROM gc_alias('c', 'b1', 'b1.png'); }
step alias_b2 { SELECT FROM gc_alias('c', 'b2', 'b2.png'); }
step commit_b { COMMIT; }
step held { SELECT key, hold FROM reclaim_explain('files') ORDER BY 1, 2; }

permutation expect_a1 expect_b1 expect_a2 expect_b2 commit_a commit_b held
permutation alias_a1 alias_b1 alias_a2 alias_b2 commit_a commit_b held
