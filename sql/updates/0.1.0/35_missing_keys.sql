-- A collection's key that named nothing is no reason to refuse a write.
UPDATE reclaim.deletion SET reused = true
WHERE outcome = 'missing'
  AND store_id IN (SELECT store_id FROM reclaim.dataset WHERE kind = 'collection');
