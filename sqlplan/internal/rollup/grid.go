package rollup

import (
	"cmp"

	"lacuna/internal/builtin"
	"lacuna/internal/eval"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// grid finds the edges of a roll-up's buckets by trying its expression, whatever function that calls.
//
// Work is divided only at cuts. A cut is the start of a bucket that has nothing of an earlier bucket
// after it, nor of a later one before it. Where clocks go back across midnight, a day's start is none.
type grid struct {
	bucket *eval.Program
	time   *vector.Batch
	// source is the grid of the roll-up below, whose buckets a cut must not divide.
	source *grid
	// width is that of the bucket that was last measured.
	width         int64
	floors, ceils map[int64]int64
	// err sticks. The results after it mean nothing, but loops over them end.
	err error
}

// Buckets lie in the years 1 to 9999, and all that is outside is taken to be at those ends.
const (
	firstTime = -62_135_596_800 * types.MicrosPerSecond
	lastTime  = 253_402_300_800 * types.MicrosPerSecond
)

const (
	// No clock is set back by more than longestSetback, or by less than shortestSetback.
	longestSetback, shortestSetback = 3 * types.MicrosPerHour, 15 * types.MicrosPerMinute
	mostWithoutCut                  = 1000
)

func newGrid(rollup *plan.Rollup, env *builtin.Env) (_ *grid, err error) {
	g := &grid{time: vector.NewBatch([]types.Type{rollup.Time.Type}), width: 1, floors: map[int64]int64{}, ceils: map[int64]int64{}}
	g.time.AppendRow([]types.Value{types.NewInt(0)})
	if env, err = inZone(env, rollup); err != nil {
		return nil, err
	}
	if rollup.Source != nil {
		if g.source, err = newGrid(rollup.Source, env); err != nil {
			return nil, err
		}
	}
	g.bucket, err = eval.Compile(rollup.Bucket, []plan.Column{rollup.Time}, &eval.Scope{Env: env})
	return g, err
}

// inZone returns an environment with the settings that a roll-up is computed in, whoever reads it.
func inZone(env *builtin.Env, rollup *plan.Rollup) (_ *builtin.Env, err error) {
	own := *env
	own.Style = types.DefaultStyle()
	own.Style.Zone, err = types.LoadZone(rollup.Relation.Continuous.Zone)
	return &own, err
}

// start returns the start of a time's bucket.
func (g *grid) start(t int64) int64 {
	g.time.Cols[0].Ints[0] = t
	result, err := g.bucket.Eval(g.time)
	if err == nil && result.IsNull(0) {
		err = sqlerr.New(sqlerr.NullValueNotAllowed, "a roll-up's bucket must not be null")
	}
	if g.err = cmp.Or(g.err, err); g.err != nil {
		return t
	}
	return result.Ints[0]
}

// next returns the start of the bucket after the one that starts at t.
func (g *grid) next(t int64) int64 {
	inside := func(width int64) bool { return g.err == nil && t+width < 2*lastTime && g.start(t+width) <= t }
	if inside(g.width) || !inside(g.width-1) {
		short, long := int64(0), g.width
		for inside(long) {
			short, long = long, 2*long
		}
		for long-short > 1 {
			if middle := short + (long-short)/2; inside(middle) {
				short = middle
			} else {
				long = middle
			}
		}
		g.width = long
	}
	if g.err != nil {
		return allTime.until
	}
	return max(t+g.width, g.start(t+g.width))
}

func (g *grid) isCut(t int64) bool {
	if g.start(t) != t || g.source != nil && !g.source.isCut(t) {
		return false
	}
	for away := int64(0); away <= longestSetback; away += shortestSetback {
		if g.start(t+away) < t || g.start(t-away-1) >= t {
			return false
		}
	}
	return true
}

// floor returns the last cut up to t.
func (g *grid) floor(t int64) int64 {
	return g.search(t, g.floors, func(t int64) int64 { return min(g.start(t), t) }, func(cut int64) int64 { return min(g.start(cut-1), cut-shortestSetback) })
}

// ceil returns the first cut from t on.
func (g *grid) ceil(t int64) int64 {
	return g.search(t, g.ceils, func(t int64) int64 {
		if start := g.start(t); start < t {
			return g.next(start)
		}
		return t
	}, g.next)
}

func (g *grid) search(t int64, known map[int64]int64, nearest, further func(int64) int64) int64 {
	switch {
	case t <= firstTime:
		return allTime.from
	case t >= lastTime:
		return allTime.until
	}
	start := nearest(t)
	cut, ok := known[start]
	for tries := 0; !ok && g.err == nil; tries++ {
		if cut = nearest(cut); tries == 0 {
			cut = start
		}
		if ok = g.isCut(cut); !ok {
			cut = further(cut)
		}
		if tries == mostWithoutCut {
			g.err = errMisaligned()
		}
	}
	known[start] = cut
	return cut
}

func errMisaligned() *sqlerr.Error {
	return sqlerr.Unsupported("a roll-up whose buckets divide those of the roll-up that it reads").
		WithHint("Choose a width that is a multiple of theirs, in a time zone in which the edges agree.")
}

// around returns the whole buckets that a span touches.
func (g *grid) around(s span) span {
	if s.isEmpty() {
		return span{}
	}
	return span{g.floor(s.from), g.ceil(s.until)}
}

// count returns about how many buckets a span has.
func (g *grid) count(s span) int64 {
	if g.width == 1 {
		g.next(g.floor(min(max(s.from, 0), lastTime-1)))
	}
	return (s.until-s.from)/g.width + 1
}

// head returns the start of a span of whole buckets: about so many of them.
func (g *grid) head(s span, buckets int64) span {
	if g.count(s) <= buckets {
		return s
	}
	return span{s.from, min(s.until, g.ceil(s.from+buckets*g.width))}
}
