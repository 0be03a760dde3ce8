package cluster

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

func init() {
	sqlplan.DefineView("nodes", `node text, live bool, partitions _int4, serving _int4, lag int8,
		readings int8, bytes int8, sent_bytes int8, address text`, views.nodeRows)
}

// views is the sqlplan.Extension through which lacuna.nodes finds its node. It has no statements.
type views struct{ *Node }

func (views) Handles(ast.Statement) bool { return false }

func (views) Describe(*sqlplan.Call, ast.Statement) ([]types.Type, []sqlplan.Column, error) {
	return nil, nil, nil
}

func (views) Run(*sqlplan.Call, ast.Statement) (sqlplan.Result, error) { return sqlplan.Result{}, nil }

func (views) Relation(archive.Snapshot, string, string) (*catalog.Relation, plan.Virtual) {
	return nil, nil
}

func (v views) nodeRows(call *sqlplan.Call, emit func([]types.Value) error) error {
	roster := v.archive.Roster()
	members, _ := v.members()
	v.refresh(call.Env().Context, roster, members)
	for _, m := range members {
		owned := ownedBy(roster, m.name)
		row := []types.Value{types.NewString(m.name), types.NewBool(m.live), integers(owned), integers(m.Serving),
			types.Null, types.Null, types.Null, types.Null, types.Null}
		if m.heard && !m.Joining {
			lag, err := v.lag(call.Env().Context, m, owned)
			if err != nil {
				return err
			}
			copy(row[4:], []types.Value{types.NewInt(lag), types.NewInt(m.Readings), types.NewInt(m.Bytes), types.NewInt(m.Sent), types.NewString(m.Address)})
		}
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

// statusRequest is no message of the archive's, which all begin with a version from 1.
const statusRequest = "\x00"

func (n *Node) serve(ctx context.Context, request []byte, reply func([]byte) error) error {
	if string(request) == statusRequest {
		return reply(n.status().encode())
	}
	return n.archive.Serve(ctx, request, reply)
}

// refresh asks the live nodes for their counts, since a heartbeat may be older than the client's last write.
func (n *Node) refresh(ctx context.Context, roster *archive.Roster, members []member) {
	ctx, cancel := context.WithTimeout(ctx, 5*tick)
	defer cancel()
	var asking sync.WaitGroup
	for i, m := range members {
		if !m.live || m.name == n.options.Node {
			continue
		}
		asking.Go(func() {
			// If it doesn't answer, its heartbeat will do.
			_ = n.bus.Call(ctx, roster.Nodes[m.name].Instance, []byte(statusRequest), func(frame []byte) error {
				var fresh status
				err := json.Unmarshal(frame, &fresh)
				if fresh.Serving = m.Serving; err == nil {
					members[i].status = fresh
				}
				return err
			})
		})
	}
	asking.Wait()
}

// lag counts the records that a node has yet to apply: the catalog's, and those of the partitions that it is loading.
func (n *Node) lag(ctx context.Context, m member, owned []int) (int64, error) {
	own := n.archive.Standing().Catalog
	lag := own - min(m.Catalog, own)
	planned := n.planned.Load()
	for partition := range n.archive.Roster().Owners {
		wanted := slices.Contains(owned, partition) || planned != nil && (*planned)[partition] == m.name
		if !m.live || !wanted || slices.Contains(m.Serving, partition) {
			continue
		}
		end, err := n.bus.End(ctx, archive.Log(partition))
		if err != nil {
			return 0, err
		}
		lag += end - min(m.Loading[partition], end)
	}
	return int64(lag), nil
}

func integers(list []int) types.Value {
	values := make([]types.Value, len(list))
	for i, n := range list {
		values[i] = types.NewInt(int64(n))
	}
	return types.NewObject(types.NewArray(types.Int4, values))
}
