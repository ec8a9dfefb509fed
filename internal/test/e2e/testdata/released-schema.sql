-- The schema as both releases leave it.
DO $$ BEGIN
	-- Unlike IF NOT EXISTS, this needs no right on the database if the schema is there.
	IF to_regnamespace('toolgrade') IS NULL THEN CREATE SCHEMA toolgrade; END IF;
END $$;
CREATE TABLE toolgrade.meta (
	one     boolean PRIMARY KEY DEFAULT true CHECK (one),
	version integer NOT NULL,
	edited  bigint  NOT NULL
);
INSERT INTO toolgrade.meta (version, edited) VALUES (1, 0);
CREATE TABLE toolgrade.entries (
	seq  bigint PRIMARY KEY CHECK (seq > 0),
	line text   NOT NULL
);
CREATE FUNCTION toolgrade.announce() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	IF TG_OP <> 'INSERT' THEN UPDATE toolgrade.meta SET edited = txid_current(); END IF;
	NOTIFY toolgrade_ledger;
	RETURN NULL;
END $$;
CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON toolgrade.entries
	FOR EACH STATEMENT EXECUTE FUNCTION toolgrade.announce();
