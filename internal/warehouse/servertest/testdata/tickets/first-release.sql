-- Made by cairn grants. Apply it as the owner of the tables, with the right to create roles:
--   cairn grants | psql -v ON_ERROR_STOP=1 DATABASE
-- It is one transaction, and can be applied again at any time.
BEGIN;
SET LOCAL client_min_messages = warning;
SET LOCAL standard_conforming_strings = on;
SET LOCAL client_encoding = 'UTF8';
SET LOCAL TimeZone = 'UTC';

-- Take every right from this project's logins, drop those that are no longer needed, and make the new ones.
DO $$
DECLARE
  wanted text[] := ARRAY['cairn_analyst_b3cf19aac9944487', 'cairn_lead_emea_68d95d7016f577cb']::text[];
  login record;
  parent text;
BEGIN
  FOR login IN SELECT * FROM pg_roles WHERE rolname = ANY (wanted) OR shobj_description(oid, 'pg_authid') = 'Cairn project 6682c199ebcf0f0f' LOOP
    IF login.rolsuper OR login.rolbypassrls OR login.rolreplication OR login.rolcreaterole THEN
      EXECUTE format('ALTER ROLE %I NOSUPERUSER NOBYPASSRLS NOREPLICATION NOCREATEROLE', login.rolname);
    END IF;
    FOR parent IN SELECT roleid::regrole::text FROM pg_auth_members WHERE member = login.oid LOOP
      EXECUTE format('REVOKE %s FROM %I', parent, login.rolname);
    END LOOP;
    IF NOT pg_has_role(login.oid, 'USAGE') THEN
      EXECUTE format('GRANT %I TO CURRENT_USER', login.rolname);
    END IF;
    EXECUTE format('REASSIGN OWNED BY %1$I TO CURRENT_USER; DROP OWNED BY %1$I; DROP SCHEMA IF EXISTS %1$I CASCADE', login.rolname);
    IF login.rolname <> ALL (wanted) THEN
      EXECUTE format('DROP ROLE %I', login.rolname);
    END IF;
  END LOOP;
  FOR login IN SELECT unnest(wanted) AS rolname LOOP
    IF to_regrole(login.rolname) IS NULL THEN
      EXECUTE format('CREATE ROLE %I LOGIN', login.rolname);
    END IF;
    EXECUTE format('COMMENT ON ROLE %I IS %L', login.rolname, 'Cairn project 6682c199ebcf0f0f');
    EXECUTE format('GRANT CONNECT ON DATABASE %I TO %I', current_database(), login.rolname);
  END LOOP;
END $$;

-- The role "analyst"
ALTER ROLE cairn_analyst_b3cf19aac9944487 SET default_transaction_read_only = on;
ALTER ROLE cairn_analyst_b3cf19aac9944487 PASSWORD 'SCRAM-SHA-256$4096:Y2Fpcm5fYW5hbHlzdF9iM2NmMTlhYWM5OTQ0NDg3$axqQNZ9pl4afEeQ+AUtweVpvq2gJv8Sn771RF+ul0BE=:+Ra152VvwNuSI/7OkM4bR8CCQu9Y9cFgM6uX3gjy03o=';
CREATE SCHEMA cairn_analyst_b3cf19aac9944487;
CREATE VIEW cairn_analyst_b3cf19aac9944487.shop__customers WITH (security_barrier = false) AS
SELECT
  id,
  tier,
  email
FROM shop.customers;
CREATE VIEW cairn_analyst_b3cf19aac9944487.shop__tickets WITH (security_barrier = false) AS
SELECT
  id,
  customer,
  "day",
  CAST(region AS VARCHAR) AS region,
  CAST(priority AS VARCHAR) AS priority,
  fee,
  weight
FROM shop.tickets;
GRANT USAGE ON SCHEMA cairn_analyst_b3cf19aac9944487 TO cairn_analyst_b3cf19aac9944487;
GRANT SELECT ON ALL TABLES IN SCHEMA cairn_analyst_b3cf19aac9944487 TO cairn_analyst_b3cf19aac9944487;
DO $$
DECLARE c record;
BEGIN
  FOR c IN SELECT * FROM pg_class WHERE relnamespace = 'cairn_analyst_b3cf19aac9944487'::regnamespace LOOP
    EXECUTE format('COMMENT ON VIEW %s IS %L', c.oid::regclass, 'bbd674d68d6e7b78da46fe4549c6c3e8' || ' ' || encode(sha256(convert_to(concat(c.reloptions, (SELECT ev_action FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '1')), 'UTF8')), 'hex'));
  END LOOP;
END $$;

-- The role "lead", "EMEA only"
ALTER ROLE cairn_lead_emea_68d95d7016f577cb SET default_transaction_read_only = on;
ALTER ROLE cairn_lead_emea_68d95d7016f577cb PASSWORD 'SCRAM-SHA-256$4096:Y2Fpcm5fbGVhZF9lbWVhXzY4ZDk1ZDcwMTZmNTc3Y2I=$dPYCYoppxch2HcgFxL0MjWoVXtzNW65w2e7TIZv58Ls=:o4mminXhLxHDuQAV1xpM/9Q5WQzLR4nI16iEMUwQppY=';
CREATE SCHEMA cairn_lead_emea_68d95d7016f577cb;
CREATE VIEW cairn_lead_emea_68d95d7016f577cb.shop__customers WITH (security_barrier = true) AS
SELECT
  id,
  tier,
  CAST('(masked)' AS VARCHAR) AS email
FROM shop.customers
WHERE id IN (SELECT customer FROM shop.tickets WHERE region = 'EMEA');
CREATE VIEW cairn_lead_emea_68d95d7016f577cb.shop__tickets WITH (security_barrier = true) AS
SELECT
  id,
  customer,
  "day",
  CAST(region AS VARCHAR) AS region,
  CAST(priority AS VARCHAR) AS priority,
  fee,
  weight
FROM shop.tickets
WHERE region = 'EMEA';
GRANT USAGE ON SCHEMA cairn_lead_emea_68d95d7016f577cb TO cairn_lead_emea_68d95d7016f577cb;
GRANT SELECT ON ALL TABLES IN SCHEMA cairn_lead_emea_68d95d7016f577cb TO cairn_lead_emea_68d95d7016f577cb;
DO $$
DECLARE c record;
BEGIN
  FOR c IN SELECT * FROM pg_class WHERE relnamespace = 'cairn_lead_emea_68d95d7016f577cb'::regnamespace LOOP
    EXECUTE format('COMMENT ON VIEW %s IS %L', c.oid::regclass, 'e7bec64f9b77a18b0d84fe19ddc84843' || ' ' || encode(sha256(convert_to(concat(c.reloptions, (SELECT ev_action FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '1')), 'UTF8')), 'hex'));
  END LOOP;
END $$;

COMMIT;
