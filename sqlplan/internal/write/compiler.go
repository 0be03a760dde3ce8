package write

import (
	"sync"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
)

type condition struct {
	stream *catalog.Relation
	text   string
}

const maxCachedConditions = 4096

// Compiler compiles the conditions that streams declare, for the archive. It is safe for
// concurrent use, and its zero value is ready.
type Compiler struct {
	mu       sync.Mutex
	compiled map[condition]archive.Condition
}

// Compile returns a stream's condition, ready to run.
func (c *Compiler) Compile(stream *catalog.Relation, text string) (archive.Condition, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if compiled, ok := c.compiled[condition{stream, text}]; ok {
		return compiled, nil
	}
	bound, err := BindText(text, UnknownPlace(stream), bind.Options{Style: types.DefaultStyle()})
	if err != nil {
		return archive.Condition{}, err
	}
	input := lists.Pick(nil, bound.Row, bound.Uses)
	// A program belongs to one goroutine at a time.
	var programs sync.Pool
	compiled := archive.Condition{Columns: bound.Uses, Requires: equalitiesOf(bound, input), Mark: func(batch *vector.Batch, marks []bool) (err error) {
		program, ok := programs.Get().(*eval.Program)
		if !ok {
			if program, err = eval.Compile(bound.Expr, input, timelessScope()); err != nil {
				return err
			}
		}
		defer programs.Put(program)
		rows, err := program.Select(batch)
		for _, row := range rows {
			marks[row] = true
		}
		return err
	}}
	if c.compiled == nil || len(c.compiled) >= maxCachedConditions {
		c.compiled = map[condition]archive.Condition{}
	}
	c.compiled[condition{stream, text}] = compiled
	return compiled, nil
}
