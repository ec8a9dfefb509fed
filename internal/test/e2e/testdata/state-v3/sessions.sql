-- The database after the batch of pending.json, as pg_dump prints it.
CREATE SCHEMA toolgrade;
CREATE FUNCTION toolgrade.announce() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
	IF TG_OP <> 'INSERT' THEN UPDATE toolgrade.meta SET edited = txid_current(); END IF;
	NOTIFY toolgrade_ledger;
	RETURN NULL;
END $$;
CREATE TABLE toolgrade.entries (
    seq bigint NOT NULL,
    line text NOT NULL,
    CONSTRAINT entries_seq_check CHECK ((seq > 0))
);
CREATE TABLE toolgrade.meta (
    one boolean DEFAULT true NOT NULL,
    version integer NOT NULL,
    edited bigint NOT NULL,
    CONSTRAINT meta_one_check CHECK (one)
);
CREATE TABLE toolgrade.sessions (
    id bytea NOT NULL,
    version smallint NOT NULL,
    changed timestamp with time zone,
    tools bytea[],
    counts bigint[],
    times bytea[],
    keys bytea[] NOT NULL,
    words bytea DEFAULT '\x'::bytea NOT NULL
);
INSERT INTO toolgrade.meta VALUES (true, 1, 0);
INSERT INTO toolgrade.sessions VALUES ('\xf122de6e43892c00f31f7c00e3e78c6e52e4a8370c7c832d07dc592bf9f7b82c', 1, '2026-12-31 11:37:03.006475+00', '{"\\x0100007363616e"}', '{1}', '{"\\xb0023371ec630600"}', '{"\\xff1428c4f4168bd823abed36428ad58f6321fa67fefc956711f1a646f4a3924c"}', '\x816c6a6231cfc010574650002c97586cb3475e46f323fa005db1da0a6f6d8ecf30820601f3385f0baf7d7efca87d6a013689be9c03614abaa52f400142f2753f8e15040c923a4b00000000000000000000000000');
ALTER TABLE ONLY toolgrade.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY toolgrade.meta
    ADD CONSTRAINT meta_pkey PRIMARY KEY (one);
ALTER TABLE ONLY toolgrade.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (id);
CREATE TRIGGER announce AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON toolgrade.entries FOR EACH STATEMENT EXECUTE FUNCTION toolgrade.announce();
