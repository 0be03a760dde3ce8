package membership

import (
	"context"
	"slices"

	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/replication"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/group"
)

// Report describes a node of the roster, for lacuna.nodes.
type Report struct {
	Name           string
	Live           bool
	Owned, Serving []int
	// Status is nil, and Lag 0, if the node has not been heard from or is still joining.
	Status *rpc.NodeStatus
	Lag    int64
}

// Reports describes each node, by name.
func (n *Node) Reports(ctx context.Context) (reports []Report, err error) {
	roster := n.replica.Roster()
	members, _ := n.members()
	n.refresh(ctx, roster, members)
	for _, m := range members {
		report := Report{Name: m.name, Live: m.live, Owned: ownedBy(roster, m.name), Serving: m.serving}
		if m.heard && !m.Joining {
			report.Status = m.NodeStatus
			if report.Lag, err = n.lag(ctx, m, report.Owned); err != nil {
				return nil, err
			}
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// refresh asks the live nodes for their counts, since a heartbeat may be older than the client's last write.
func (n *Node) refresh(ctx context.Context, roster *replication.Roster, members []member) {
	ctx, cancel := context.WithTimeout(ctx, 5*tick)
	defer cancel()
	// If one doesn't answer, its heartbeat will do.
	group.Parallel(&n.log, members, func(i int, m member) error {
		if m.name == n.options.Node {
			n.withCounts(m.NodeStatus)
		}
		if !m.live || m.name == n.options.Node {
			return nil
		}
		return n.replica.Call(ctx, roster.Nodes[m.name].Instance, &rpc.Request{Body: &rpc.Request_Status{}}, func(reply *rpc.Reply) error {
			members[i].NodeStatus = reply.Status
			return nil
		})
	})
}

// lag counts the records that a node has yet to apply: the catalog's, and those of the partitions that it is loading.
func (n *Node) lag(ctx context.Context, m member, owned []int) (int64, error) {
	own := n.replica.Status().Catalog
	lag := own - min(m.Catalog, own)
	planned := n.planned.Load()
	for partition := range n.replica.Roster().Owners {
		wanted := slices.Contains(owned, partition) || planned != nil && (*planned)[partition] == m.name
		if !m.live || !wanted || slices.Contains(m.serving, partition) {
			continue
		}
		end, err := n.bus.End(ctx, network.Log(partition))
		if err != nil {
			return 0, err
		}
		lag += end - min(m.Loading[uint32(partition)], end)
	}
	return int64(lag), nil
}
