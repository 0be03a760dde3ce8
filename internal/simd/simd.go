// Package simd runs the start of some loops in vector instructions, which are AVX2 and FMA on amd64.
//
// Each function does some leading elements, perhaps none, and returns how many. The caller's own loop
// does the rest, so that loop is the portable path, and it alone decides what is an error. A function
// stops before anything unusual, and what it has done is bit for bit what that loop would have done.
// It never goes past the shortest of its slices.
package simd

// Enabled is whether the processor has the instructions. Tests clear it to compare the two paths.
var Enabled = supported()

// Orders is a set of the ways in which a value may compare with a bound. NaN is above every bound.
type Orders uint8

// The members of Orders.
const (
	Less Orders = 1 << iota
	Equal
	Greater
)
