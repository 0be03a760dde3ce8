CREATE SCHEMA "Far";
CREATE TABLE sites (id serial PRIMARY KEY, code char(3) NOT NULL, name varchar(40), UNIQUE (code, name));
CREATE TABLE "Far"."order" (
  id bigint GENERATED ALWAYS AS IDENTITY (START WITH 10) PRIMARY KEY,
  gone int,
  site int REFERENCES sites ON DELETE CASCADE,
  "Total" numeric(10, 2),
  quantity smallint DEFAULT 1 CHECK (quantity > 0),
  placed timestamptz(3) DEFAULT now(),
  day date, took interval, ratio real, tags text[], details jsonb, token uuid, paid boolean DEFAULT false
);
ALTER TABLE "Far"."order" DROP COLUMN gone;
CREATE INDEX by_site ON "Far"."order" (site, placed DESC);
CREATE VIEW names AS SELECT id, name FROM sites;
CREATE SEQUENCE tickets START 5 INCREMENT 2 MAXVALUE 99 CYCLE;
COMMENT ON TABLE sites IS 'where things are';
COMMENT ON COLUMN sites.code IS 'three letters';
COMMENT ON INDEX "Far".by_site IS 'for reports';
COMMENT ON CONSTRAINT order_quantity_check ON "Far"."order" IS 'no empty orders';
COMMENT ON SCHEMA "Far" IS 'off the search path';
