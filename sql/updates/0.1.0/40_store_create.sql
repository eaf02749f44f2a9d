DROP FUNCTION reclaim_store_create(text, text, text, interval, jsonb, regrole);
