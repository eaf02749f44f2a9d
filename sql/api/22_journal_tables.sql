CREATE FUNCTION journal_unseal(journal text, segment text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION journal_unseal IS
    'let this transaction change a sealed partition, and have the journal read again';

CREATE PROCEDURE journal_compact(journal text)
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON PROCEDURE journal_compact IS
    'rewrite the sparse partitions of a journal''s table, while it is in use';
