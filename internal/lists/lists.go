// Package lists has the few operations on slices that the standard library lacks.
package lists

import "slices"

// Map returns f of each item. It returns nil for nil.
func Map[T, U any](items []T, f func(T) U) []U {
	if items == nil {
		return nil
	}
	mapped := make([]U, len(items))
	for i, item := range items {
		mapped[i] = f(item)
	}
	return mapped
}

// TryMap is Map for a function that can fail. It stops at the first error.
func TryMap[T, U any](items []T, f func(T) (U, error)) (mapped []U, err error) {
	mapped = make([]U, len(items))
	for i, item := range items {
		if mapped[i], err = f(item); err != nil {
			return nil, err
		}
	}
	return mapped, nil
}

// Filter returns the items that satisfy is, in a new slice.
func Filter[T any](items []T, is func(T) bool) (kept []T) {
	for _, item := range items {
		if is(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Find returns the first item that satisfies is, or else the zero value and false.
func Find[T any](items []T, is func(T) bool) (first T, found bool) {
	if i := slices.IndexFunc(items, is); i >= 0 {
		return items[i], true
	}
	return first, false
}

// Split returns the items that satisfy is, and the rest.
func Split[T any](items []T, is func(T) bool) (yes, no []T) {
	for _, item := range items {
		if is(item) {
			yes = append(yes, item)
		} else {
			no = append(no, item)
		}
	}
	return yes, no
}

// Pick returns the items at the listed positions, in the memory of buffer if they fit.
func Pick[T any, I int | int32](buffer, items []T, positions []I) []T {
	buffer = Sized(buffer, len(positions))
	for i, position := range positions {
		buffer[i] = items[position]
	}
	return buffer
}

// Sized returns a slice of n unspecified elements, in the memory of buffer if it fits.
func Sized[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }

// Fill sets every element to value.
func Fill[T any](values []T, value T) {
	for i := range values {
		values[i] = value
	}
}

// Positions returns 0, 1, ..., n-1.
func Positions[I int | int32 | int64](n int) []I {
	positions := make([]I, n)
	for i := range positions {
		positions[i] = I(i)
	}
	return positions
}
