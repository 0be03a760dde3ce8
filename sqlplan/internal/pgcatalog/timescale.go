package pgcatalog

import (
	"lacuna/internal/catalog"
	"lacuna/internal/types"
)

// timescaleSchema can be read, but is not listed, so that no tool takes this for TimescaleDB.
const timescaleSchema = "timescaledb_information"

func init() {
	defineView(timescaleSchema, "hypertables", `hypertable_schema name, hypertable_name name, owner name, num_dimensions int2,
		num_chunks int8 = 0, compression_enabled bool = t, primary_dimension name`, func(s *scope, out *output) {
		for _, r := range s.relations(catalog.KindStream) {
			out.add(text(r.Schema), text(r.Name), s.ownerName(r), number(1+len(r.Stream.Key)), text(r.Columns[r.Stream.Time].Name))
		}
	})
	defineView(timescaleSchema, "compression_settings", `hypertable_schema name, hypertable_name name, attname name,
		segmentby_column_index int2, orderby_column_index int2`, func(s *scope, out *output) {
		for _, r := range s.relations(catalog.KindStream) {
			for i, name := range r.ColumnNames(r.Stream.Key) {
				out.add(text(r.Schema), text(r.Name), text(name), number(i+1), null)
			}
			out.add(text(r.Schema), text(r.Name), text(r.Columns[r.Stream.Time].Name), null, number(1))
		}
	})
	defineView(timescaleSchema, "continuous_aggregates", `hypertable_schema name, hypertable_name name, view_schema name, view_name name,
		view_owner name = admin, materialized_only bool = f, compression_enabled bool = t, view_definition text`, func(s *scope, out *output) {
		for _, r := range s.stored() {
			if r.Rollup() != nil && s.relation(r.Rollup().Root) != nil {
				root := s.relation(r.Rollup().Root)
				out.add(text(root.Schema), text(root.Name), text(r.Schema), text(r.Name), viewDefinition(r))
			}
		}
	})
	// A retention is the only job.
	defineView(timescaleSchema, "jobs", `job_id int4, proc_name name = policy_retention, scheduled bool = t, config jsonb,
		hypertable_schema name, hypertable_name name`, func(s *scope, out *output) {
		for _, r := range s.stored() {
			store := r
			if r.Rollup() != nil {
				store = s.whole.RelationByID(r.Rollup().Store)
			}
			if store.Stream != nil && store.Stream.Retention != 0 {
				config := types.NewJSONObject([]types.JSONMember{{Key: "drop_after", Value: types.NewJSONString(inDays(store.Stream.Retention).String())}})
				out.add(number(r.ID), types.NewObject(config), text(r.Schema), text(r.Name))
			}
		}
	})
	defineView(timescaleSchema, "job_stats", `hypertable_schema name, hypertable_name name, job_id int4, last_run_started_at timestamptz,
		last_successful_finish timestamptz, last_run_status text, job_status text, next_start timestamptz`, nil)
}
