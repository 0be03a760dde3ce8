package membership

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"lacuna/archive/cluster/replication"
)

// Nodes take their partitions one at a time and in any order, each by the plan of that moment.
func TestBalanceSettlesWithFewestMoves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		owners, held := make([]replication.Owner, 1+random.IntN(40)), map[string]int{}
		for i := range owners {
			owners[i].Node = fmt.Sprint("n", random.IntN(8))
			held[owners[i].Node]++
		}
		nodes := []string{"m"}
		for i := range 8 {
			if random.IntN(2) == 0 {
				nodes = append(nodes, fmt.Sprint("n", i))
			}
		}
		least, spare, kept := len(owners)/len(nodes), len(owners)%len(nodes), 0
		for _, node := range nodes {
			if kept += min(held[node], least); held[node] > least && spare > 0 {
				kept, spare = kept+1, spare-1
			}
		}
		start, moves := slices.Clone(owners), 0
		for ; moves <= len(owners); moves++ {
			var due []int
			planned := balance(owners, nodes)
			for partition, node := range planned {
				if owners[partition].Node != node {
					due = append(due, partition)
				}
			}
			if len(due) == 0 {
				break
			}
			partition := due[random.IntN(len(due))]
			owners[partition].Node = planned[partition]
		}
		if moves != len(owners)-kept {
			t.Fatalf("from %v, %v took %d moves, where %d would do", start, nodes, moves, len(owners)-kept)
		}
		for _, node := range nodes {
			if n := len(ownedBy(&replication.Roster{Owners: owners}, node)); n != least && n != least+1 {
				t.Fatalf("from %v, %s of %v ends with %d partitions", start, node, nodes, n)
			}
		}
	}
}
