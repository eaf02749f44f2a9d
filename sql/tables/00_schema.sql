-- Only the views in this schema are public interface. The C functions check
-- the caller's rights, and then work on the tables as the schema's owner.
CREATE SCHEMA reclaim;
GRANT USAGE ON SCHEMA reclaim TO PUBLIC;
COMMENT ON SCHEMA reclaim IS 'metadata and views of pg_reclaim';

-- Drawn here and left out of dumps, so that a restored copy can tell.
CREATE TABLE reclaim.installation (id uuid PRIMARY KEY);
INSERT INTO reclaim.installation VALUES (gen_random_uuid());
