package everyworld

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lacuna/conformance/internal/harness"
)

// addNodes has the bench put each query to the nodes of a cluster as well.
func (b *bench) addNodes(ctx context.Context, urls []string) error {
	for _, url := range urls {
		node := &bench{schema: b.schema, limits: b.limits}
		if err := node.connect(ctx, url); err != nil {
			return err
		}
		b.nodes = append(b.nodes, node)
	}
	return nil
}

// loadNodes writes an archive through each node in turn, and gives the others its settings.
func (b *bench) loadNodes(ctx context.Context, a *archive) error {
	if len(b.nodes) == 0 {
		return nil
	}
	b.nodes = append(b.nodes[1:], b.nodes[0])
	b.nodes[0].loaded = ""
	err := b.nodes[0].load(ctx, a)
	settings := slices.DeleteFunc(a.sequel(), func(statement string) bool { return !strings.HasPrefix(statement, "SET ") })
	for _, node := range b.nodes[1:] {
		if err == nil {
			_, err = execute(ctx, node.lacuna, slices.Concat([]string{"RESET ALL", "SET search_path = " + b.schema}, settings)...)
		}
	}
	return err
}

// askNodes judges each node's answer, and holds it against the single server's.
func (b *bench) askNodes(ctx context.Context, single *outcome) (*fault, error) {
	for _, node := range b.nodes {
		o := &outcome{hearing: hearing{query: single.query, worlds: single.worlds, answers: single.answers}}
		if err := node.askLacuna(ctx, o); err != nil {
			return nil, err
		}
		if o.fault == nil && !o.refused {
			o.fault = o.judge()
		}
		if got, want := strings.Join(o.printed, "\n"), strings.Join(single.printed, "\n"); o.fault == nil && got != want {
			o.fault = &fault{kind: "another answer", detail: fmt.Sprint("the node has these rows so many times more than one server: ", harness.Minus(harness.BagOf(got), harness.BagOf(want))), world: -1}
		}
		if o.fault != nil {
			o.fault.kind += " through a node"
			return o.fault, nil
		}
	}
	return nil, nil
}
