package builtin

import (
	"slices"

	"lacuna/internal/lists"
	"lacuna/internal/types"
)

func exactMatch(candidates []candidate, args []types.Type) (candidate, bool) {
	return lists.Find(candidates, func(c candidate) bool { return slices.EqualFunc(c.params, args, types.Type.Is) })
}

// bestMatches narrows the candidates by PostgreSQL's rules, in their order: those that
// implicit casts can reach; the most exact matches; the most preferred types; the category
// that untyped literals suggest; and last, untyped literals taken to be like the rest.
func bestMatches(candidates []candidate, args []types.Type) []candidate {
	candidates = lists.Filter(candidates, func(c candidate) bool { return accepts(c.params, args) })
	candidates = highest(candidates, args, types.Type.Is)
	candidates = highest(candidates, args, func(arg, param types.Type) bool {
		return arg.Is(param) || param.Preferred() && param.Category() == arg.Category()
	})
	if len(candidates) <= 1 || !slices.Contains(args, types.Unknown) {
		return candidates
	}
	if narrowed := byLiteralCategory(candidates, args); len(narrowed) > 0 {
		candidates = narrowed
	}
	if len(candidates) == 1 {
		return candidates
	}
	known := types.Unknown
	for _, arg := range args {
		if known.Is(types.Unknown) {
			known = arg
		} else if !arg.Is(types.Unknown) && !arg.Is(known) {
			return candidates
		}
	}
	alike := slices.Repeat([]types.Type{known}, len(args))
	if narrowed := lists.Filter(candidates, func(c candidate) bool { return accepts(c.params, alike) }); len(narrowed) == 1 {
		return narrowed
	}
	return candidates
}

// highest keeps the candidates at which the most typed arguments score.
func highest(candidates []candidate, args []types.Type, scores func(arg, param types.Type) bool) []candidate {
	var kept []candidate
	best := 0
	for _, c := range candidates {
		score := 0
		for i, arg := range args {
			if !arg.Is(types.Unknown) && scores(arg, c.params[i]) {
				score++
			}
		}
		if score > best {
			best, kept = score, kept[:0]
		}
		if score == best {
			kept = append(kept, c)
		}
	}
	return kept
}

// byLiteralCategory takes each untyped literal as a string if any candidate does, and else as
// the category that all agree on. It returns nothing if they disagree.
func byLiteralCategory(candidates []candidate, args []types.Type) []candidate {
	kept := candidates
	for i, arg := range args {
		if !arg.Is(types.Unknown) {
			continue
		}
		chosen := lists.Filter(candidates, func(c candidate) bool { return isString(c.params[i]) })
		if len(chosen) == 0 {
			first := candidates[0].params[i].Category()
			chosen = lists.Filter(candidates, func(c candidate) bool { return c.params[i].Category() == first })
			if len(chosen) < len(candidates) {
				return nil
			}
		}
		category := chosen[0].params[i].Category()
		needsPreferred := slices.ContainsFunc(chosen, func(c candidate) bool { return c.params[i].Preferred() })
		kept = lists.Filter(kept, func(c candidate) bool {
			return c.params[i].Category() == category && (!needsPreferred || c.params[i].Preferred())
		})
	}
	return kept
}

func accepts(params, args []types.Type) bool {
	for i, param := range params {
		if !param.Is(types.Any) && !isPolymorphic(param) && !CanCast(args[i], param, Implicit) {
			return false
		}
	}
	_, ok := bindPolymorphic(params, args)
	return ok
}
