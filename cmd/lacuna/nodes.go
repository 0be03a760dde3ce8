package main

import (
	"lacuna/archive"
	"lacuna/archive/cluster/membership"
	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/plan"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

func init() {
	sqlplan.DefineView("nodes", `node text, live bool, partitions _int4, serving _int4, lag int8,
		readings int8, bytes int8, sent_bytes int8, address text`, nodesView.nodeRows)
}

// nodesView is the sqlplan.Extension through which lacuna.nodes finds its node. It has no statements.
type nodesView struct{ node *membership.Node }

func (nodesView) Handles(ast.Statement) bool { return false }

func (nodesView) Describe(*sqlplan.Call, ast.Statement) ([]types.Type, []sqlplan.Column, error) {
	return nil, nil, nil
}

func (nodesView) Run(*sqlplan.Call, ast.Statement) (sqlplan.Result, error) {
	return sqlplan.Result{}, nil
}

func (nodesView) Relation(archive.Snapshot, string, string) (*catalog.Relation, plan.Virtual) {
	return nil, nil
}

func (v nodesView) nodeRows(call *sqlplan.Call, readable archive.Snapshot, emit func([]types.Value) error) error {
	if !sqlplan.SeesAll(readable) {
		return nil
	}
	reports, err := v.node.Reports(call.Env().Context)
	for i := 0; i < len(reports) && err == nil; i++ {
		r := reports[i]
		row := []types.Value{types.NewString(r.Name), types.NewBool(r.Live), integers(r.Owned), integers(r.Serving),
			types.Null, types.Null, types.Null, types.Null, types.Null}
		if s := r.Status; s != nil {
			copy(row[4:], []types.Value{types.NewInt(r.Lag), types.NewInt(s.Readings), types.NewInt(s.Bytes), types.NewInt(s.Sent), types.NewString(s.Address)})
		}
		err = emit(row)
	}
	return err
}

func integers(list []int) types.Value {
	return builtin.NewList(types.Int4, lists.Map(list, func(n int) types.Value { return types.NewInt(int64(n)) }))
}
