package membership

import (
	"cmp"
	"slices"

	"lacuna/archive/cluster/replication"
)

// balance deals the partitions to some nodes, given by name in order, in shares that differ by
// at most one, and moves as few as it can. Every node works this out alike, and takes its own.
func balance(owners []replication.Owner, nodes []string) []string {
	held := map[string]int{}
	for _, owner := range owners {
		held[owner.Node]++
	}
	room := map[string]int{}
	for rank, node := range slices.SortedStableFunc(slices.Values(nodes), func(a, b string) int { return cmp.Compare(held[b], held[a]) }) {
		if room[node] = len(owners) / len(nodes); rank < len(owners)%len(nodes) {
			room[node]++
		}
	}
	planned := make([]string, len(owners))
	for partition, owner := range owners {
		if room[owner.Node] > 0 {
			planned[partition] = owner.Node
			room[owner.Node]--
		}
	}
	for partition := range planned {
		if planned[partition] == "" {
			planned[partition] = nodes[slices.IndexFunc(nodes, func(node string) bool { return room[node] > 0 })]
			room[planned[partition]]--
		}
	}
	return planned
}
