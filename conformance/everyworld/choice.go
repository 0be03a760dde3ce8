package everyworld

import (
	"math/rand/v2"
	"slices"
)

// choices records the random draws that made something, as a tree with a branch
// for each of its parts. Any tree can be replayed: a missing draw counts as 0,
// and generators put their simplest option first. So a case shrinks by pruning
// its tree, and always stays valid.
type choices struct {
	draws []int
	parts []*choices
}

// dice makes draws, and records them. With no random source it replays.
type dice struct {
	random       *rand.Rand
	node         *choices
	drawn, split int
}

func rolling(seed, stream uint64) *dice {
	return &dice{random: rand.New(rand.NewPCG(seed, stream)), node: &choices{}}
}

func replaying(recorded *choices) *dice { return &dice{node: recorded.clone()} }

// below returns a number in [0, n).
func (d *dice) below(n int) int {
	return d.draw(n, func() int { return d.random.IntN(n) })
}

func (d *dice) draw(n int, roll func() int) int {
	if d.drawn == len(d.node.draws) {
		next := 0
		if d.random != nil {
			next = roll()
		}
		d.node.draws = append(d.node.draws, next)
	}
	d.drawn++
	return d.node.draws[d.drawn-1] % n
}

// weighted returns the index of a weight.
func (d *dice) weighted(weights ...int) int {
	choice := d.draw(len(weights), func() int {
		total := 0
		for _, weight := range weights {
			total += weight
		}
		left := d.random.IntN(total)
		return slices.IndexFunc(weights, func(weight int) bool {
			left -= weight
			return left < 0
		})
	})
	if weights[choice] == 0 {
		return slices.IndexFunc(weights, func(weight int) bool { return weight > 0 })
	}
	return choice
}

func (d *dice) chance(percent int) bool { return d.weighted(100-percent, percent) == 1 }

// part returns dice for a piece that can shrink on its own.
func (d *dice) part() *dice {
	if d.split == len(d.node.parts) {
		d.node.parts = append(d.node.parts, &choices{})
	}
	d.split++
	return &dice{random: d.random, node: d.node.parts[d.split-1]}
}

func pick[T any](d *dice, options ...T) T { return options[d.below(len(options))] }

// only is a weight that counts if a condition holds.
func only(condition bool, weight int) int {
	if condition {
		return weight
	}
	return 0
}

func (c *choices) clone() *choices {
	copied := &choices{draws: slices.Clone(c.draws)}
	for _, part := range c.parts {
		copied.parts = append(copied.parts, part.clone())
	}
	return copied
}

// shrink simplifies the tree in place, keeping each change that accept takes.
// It reports whether there was any.
func (c *choices) shrink(accept func() bool) (changed bool) {
	try := func(simpler choices) bool {
		before := *c
		if *c = simpler; accept() {
			changed = true
			return true
		}
		*c = before
		return false
	}
	if try(choices{}) {
		return true
	}
	for _, part := range c.parts {
		if try(*part) {
			return true
		}
		for _, inner := range part.parts {
			if try(*inner) {
				return true
			}
		}
	}
	for i, draw := range c.draws {
		for lower := range min(draw, 2) {
			draws := slices.Clone(c.draws)
			if draws[i] = lower; try(choices{draws: draws, parts: c.parts}) {
				break
			}
		}
	}
	for _, part := range c.parts {
		changed = part.shrink(accept) || changed
	}
	return changed
}
