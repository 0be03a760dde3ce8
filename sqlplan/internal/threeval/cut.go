package threeval

import (
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/exec"
)

// BuildCut returns the operator of a history query's own LIMIT.
func BuildCut(b *exec.Builder, c *plan.Cut) (exec.Operator, error) {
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
		kept, cutPossible := keptRows(c, rows.Cols[plan.Position(c.Columns(), c.Class.ID)].Strings, room)
		if cutPossible {
			b.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "LIMIT left out rows that may belong in the answer").
				WithHint("Missing readings leave it open which rows make the cut. Raise the limit to see more candidates."))
		}
		return b.Emit(new(exec.Gatherer).Rows(rows, kept), sinks[0])
	}), err
}

func keptRows(c *plan.Cut, classes []string, room int64) (kept []int32, cutPossible bool) {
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
