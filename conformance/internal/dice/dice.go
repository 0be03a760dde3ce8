// Package dice makes random test cases that can shrink.
package dice

import (
	"math/rand/v2"
	"slices"
	"time"
)

// ShrinkingTime is how long a suite spends on making one case smaller.
const ShrinkingTime = 15 * time.Second

// Choices records the random draws that made something, as a tree with a branch
// for each of its parts. Any tree can be replayed: a missing draw counts as 0,
// and generators put their simplest option first. So a case shrinks by pruning
// its tree, and always stays valid.
type Choices struct {
	draws []int
	parts []*Choices
}

// Dice makes draws, and records them. With no random source it replays.
type Dice struct {
	random       *rand.Rand
	node         *Choices
	drawn, split int
}

// Rolling returns dice that draw at random.
func Rolling(seed, stream uint64) *Dice {
	return &Dice{random: rand.New(rand.NewPCG(seed, stream)), node: &Choices{}}
}

// Replaying returns dice that make the recorded draws.
func Replaying(recorded *Choices) *Dice { return &Dice{node: recorded.Clone()} }

// Choices returns the draws made so far.
func (d *Dice) Choices() *Choices { return d.node }

// Below returns a number in [0, n).
func (d *Dice) Below(n int) int {
	return d.draw(n, func() int { return d.random.IntN(n) })
}

func (d *Dice) draw(n int, roll func() int) int {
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

// Weighted returns the index of a weight.
func (d *Dice) Weighted(weights ...int) int {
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

// Chance is true that often, and false at its simplest.
func (d *Dice) Chance(percent int) bool { return d.Weighted(100-percent, percent) == 1 }

// Part returns dice for a piece that can shrink on its own.
func (d *Dice) Part() *Dice {
	if d.split == len(d.node.parts) {
		d.node.parts = append(d.node.parts, &Choices{})
	}
	d.split++
	return &Dice{random: d.random, node: d.node.parts[d.split-1]}
}

// Pick returns one of the options.
func Pick[T any](d *Dice, options ...T) T { return options[d.Below(len(options))] }

// Only is a weight that counts if a condition holds.
func Only(condition bool, weight int) int {
	if condition {
		return weight
	}
	return 0
}

// Clone returns a copy that shrinks apart.
func (c *Choices) Clone() *Choices {
	copied := &Choices{draws: slices.Clone(c.draws)}
	for _, part := range c.parts {
		copied.parts = append(copied.parts, part.Clone())
	}
	return copied
}

// Shrink simplifies the tree in place, keeping each change that accept takes.
// It reports whether there was any.
func (c *Choices) Shrink(accept func() bool) (changed bool) {
	try := func(simpler Choices) bool {
		before := *c
		if *c = simpler; accept() {
			changed = true
			return true
		}
		*c = before
		return false
	}
	if try(Choices{}) {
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
		for _, lower := range slices.Compact([]int{0, 1, max(1, draw/2), max(1, draw*7/8)}) {
			if lower >= draw {
				break
			}
			draws := slices.Clone(c.draws)
			if draws[i] = lower; try(Choices{draws: draws, parts: c.parts}) {
				break
			}
		}
	}
	for _, part := range c.parts {
		changed = part.Shrink(accept) || changed
	}
	return changed
}
