package settings

import (
	"math"
	"strconv"
	"strings"
)

// plannerSettings tune PostgreSQL's planner and executor, and change no answer there.
// Scripts and tools set them, so they are accepted, with PostgreSQL's defaults.
func plannerSettings() (list []*Definition) {
	const idle = "Has no effect on the planner."
	add := func(define func(name, initial string) *Definition, pairs string) {
		for pair := range strings.FieldsSeq(pairs) {
			name, initial, _ := strings.Cut(pair, "=")
			list = append(list, define(name, initial))
		}
	}
	add(func(name, initial string) *Definition { return boolean(name, initial, idle, nil) }, `
		enable_async_append=on enable_bitmapscan=on enable_gathermerge=on enable_hashagg=on enable_hashjoin=on
		enable_incremental_sort=on enable_indexonlyscan=on enable_indexscan=on enable_material=on enable_memoize=on
		enable_mergejoin=on enable_nestloop=on enable_parallel_append=on enable_parallel_hash=on enable_partition_pruning=on
		enable_partitionwise_aggregate=off enable_partitionwise_join=off enable_seqscan=on enable_sort=on enable_tidscan=on
		geqo=on parallel_leader_participation=on`)
	add(func(name, initial string) *Definition { return float(name, initial, idle) }, `
		cpu_index_tuple_cost=0.005 cpu_operator_cost=0.0025 cpu_tuple_cost=0.01 cursor_tuple_fraction=0.1 hash_mem_multiplier=2
		jit_above_cost=100000 jit_inline_above_cost=500000 jit_optimize_above_cost=500000 parallel_setup_cost=1000
		parallel_tuple_cost=0.1 random_page_cost=4 recursive_worktable_factor=10 seq_page_cost=1`)
	add(func(name, initial string) *Definition { return integer(name, initial, idle, "", 0, math.MaxInt32, nil) }, `
		default_statistics_target=100 effective_io_concurrency=1 from_collapse_limit=8 geqo_effort=5 geqo_threshold=12
		join_collapse_limit=8 max_parallel_maintenance_workers=2 max_parallel_workers=8`)
	add(func(name, initial string) *Definition {
		return integer(name, initial, idle, "kB", 0, math.MaxInt32, nil)
	}, `
		effective_cache_size=4GB max_stack_depth=2MB min_parallel_index_scan_size=512kB min_parallel_table_scan_size=8MB temp_buffers=8MB`)
	return append(list,
		enum("constraint_exclusion", "partition", idle, []string{"partition", "on", "off"}, nil),
		enum("force_parallel_mode", "off", idle, []string{"off", "on", "regress"}, nil))
}

func float(name, initial, description string) *Definition {
	d := custom(name, initial, description, func(_ *Values, text string) (string, error) {
		n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return "", invalid(name, text)
		}
		return strconv.FormatFloat(n, 'g', 6, 64), nil
	})
	d.Type = "real"
	return d
}
