import { sql } from "drizzle-orm";
import { check, index, integer, jsonb, numeric, pgTable, pgView, serial, text, timestamp, varchar } from "drizzle-orm/pg-core";

export const sites = pgTable("sites", {
  id: integer().primaryKey().generatedAlwaysAsIdentity(),
  name: varchar({ length: 40 }).notNull().unique(),
  extra: jsonb(),
  opened: timestamp({ withTimezone: true }).defaultNow(),
});

export const probes = pgTable("probes", {
  id: serial().primaryKey(),
  site: integer().references(() => sites.id, { onDelete: "cascade" }),
  kind: text().default("air"),
  alarm: numeric({ precision: 5, scale: 1 }),
}, (table) => [index("probes_site").on(table.site), check("sane", sql`${table.site} > 0`)]);

export const names = pgView("names").as((query) => query.select({ name: sites.name }).from(sites));
