package builtin

import (
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// Kernel computes a whole column; see Function.Kernel.
type Kernel = func(c *Call, args []*vector.Vector, out *vector.Vector) error

// recheck is the slow path of a kernel that met a suspect value, which may lie
// under a NULL: it computes the rows that are not NULL one by one.
func recheck(c *Call, args []*vector.Vector, out *vector.Vector) error {
	var row [2]types.Value
	for i := range out.Len() {
		if out.IsNull(i) {
			continue
		}
		for j, arg := range args {
			row[j] = arg.Value(i)
		}
		value, err := c.Scalar(c, row[:len(args)])
		if err != nil {
			return err
		}
		out.Set(i, value)
	}
	return nil
}

func copyKernel(_ *Call, args []*vector.Vector, out *vector.Vector) error {
	copy(out.Ints, args[0].Ints)
	copy(out.Floats, args[0].Floats)
	copy(out.Strings, args[0].Strings)
	copy(out.Objects, args[0].Objects)
	return nil
}

func firstArgument(_ *Call, args []types.Value) (types.Value, error) { return args[0], nil }
