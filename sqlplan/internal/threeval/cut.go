package threeval

import (
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/exec"
)

// Cut is a history query's own LIMIT, over labelled rows in the order in which
// they print. More rows may be possible than were asked for; it then leaves out
// the last candidates, and says so.
type Cut struct {
	Input plan.Node
	Count plan.Expr
	Class plan.Column
	// KeepsCertain is whether a certain row displaces a candidate that prints before it.
	KeepsCertain bool
}

// Columns implements plan.Node.
func (c *Cut) Columns() []plan.Column { return c.Input.Columns() }

// OuterColumns lets plan.OuterColumns see through the node.
func (c *Cut) OuterColumns() plan.ColumnSet {
	return plan.OuterColumns(&plan.Limit{Input: c.Input, Count: c.Count})
}

// Build implements exec.Extension.
func (c *Cut) Build(b *exec.Builder) (exec.Operator, error) {
	input, err := b.Build(c.Input)
	return exec.OperatorFunc(func(sinks []exec.Sink) error {
		room, _, err := b.LimitValues(c.Count, nil)
		if err != nil {
			return err
		}
		memory := b.NewMemory()
		defer memory.Release()
		rows, err := exec.Collect(input, c.Columns(), memory)
		if err != nil {
			return err
		}
		kept, cutPossible := c.choose(rows.Cols[plan.Position(c.Columns(), c.Class.ID)].Strings, room)
		if cutPossible {
			b.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "LIMIT left out rows that may belong in the answer").
				WithHint("Missing readings leave it open which rows make the cut. Raise the limit to see more candidates."))
		}
		return b.Emit(new(exec.Gatherer).Rows(rows, kept), sinks[0])
	}), err
}

func (c *Cut) choose(classes []string, room int64) (kept []int32, cutPossible bool) {
	reserved := int64(0)
	for _, class := range classes {
		if c.KeepsCertain && class == certain {
			reserved++
		}
	}
	for i, class := range classes {
		if c.KeepsCertain && class == certain {
			reserved--
		}
		if int64(len(kept))+reserved < room || class == certain && int64(len(kept)) < room {
			kept = append(kept, int32(i))
		} else if class == candidate {
			cutPossible = true
		}
	}
	return kept, cutPossible
}

// Describe implements exec.Extension.
func (c *Cut) Describe() exec.Description {
	d := exec.Description{Title: "Limit Labelled Rows", Inputs: []plan.Node{c.Input}}
	d.Detail("Count", exec.FormatExpr(c.Count))
	return d
}
