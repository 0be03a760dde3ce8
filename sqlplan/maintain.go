package sqlplan

import (
	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
)

// runVacuum has nothing to do for ANALYZE: the planner's counts are always exact.
func (x *execution) runVacuum(vacuum *ast.Vacuum) (string, error) {
	for _, name := range vacuum.Tables {
		if _, err := x.Names().Stored(name); err != nil {
			return "", err
		}
	}
	if vacuum.AnalyzeOnly {
		return "ANALYZE", nil
	}
	if err := x.txn.refuseInBlock("VACUUM"); err != nil {
		return "", err
	}
	x.release()
	return "VACUUM", x.maintain()
}

// maintain stores the buckets of roll-ups, seals the head, applies retention and gives free space back, on every node.
func (x *execution) maintain() error {
	if err := x.session.CheckRole(RoleAdmin); err != nil {
		return err
	}
	if err := x.session.engine.FillRollups(x.env.Context); err != nil {
		x.session.notify("WARNING", sqlerr.New(sqlerr.Warning, "%s", err))
	}
	return x.session.engine.archive.Maintain(x.env.Context)
}
