package archive

import (
	"context"
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/schedule"
	"lacuna/internal/types"
)

// Outline is a short description of a channel. Two outlines show where it changed between them,
// whatever restarts, backups and moves between nodes lay in between.
type Outline struct {
	// First and Last are those of schedule.Schedule.Extent. A reading after Last is no revision.
	First, Last int64
	// Discarded is the time of the last reading that retention has discarded, or -Horizon.
	Discarded int64
	Revisions Revisions
	Eras      []schedule.Era
	// Unserved is set, and nothing else, if the channel is out of reach of a snapshot that tolerates that.
	Unserved bool
}

// Revisions are the changes to a channel other than adding readings at its end: late readings,
// corrections and deletions. They are numbered from 1, and Serial is the last.
//
// The list stays short, since the older that revisions are, the more of them one element stands for.
// Whoever is n revisions behind is told of no more than the last few n. It is immutable.
type Revisions struct {
	Serial int64
	List   []Revision
}

// Revision says that the revisions up to Serial, and after the element before, lie in [From, To].
type Revision struct{ Serial, From, To int64 }

// Since returns the elements that have the revisions after a serial.
func (r Revisions) Since(serial int64) []Revision {
	at := len(r.List)
	for at > 0 && r.List[at-1].Serial > serial {
		at--
	}
	return r.List[at:]
}

// With returns the revisions and one more.
func (r Revisions) With(from, to int64) Revisions {
	// The newest few are kept apart, and an older element stands for up to coarseness times as many as came after it.
	const apart, coarseness = 4, 4
	next := Revisions{Serial: r.Serial + 1, List: make([]Revision, 0, len(r.List)+1)}
	var before int64
	for _, revision := range r.List {
		last, age := len(next.List)-1, next.Serial-revision.Serial
		if last >= 0 && age >= apart && revision.Serial-before <= coarseness*age {
			next.List[last] = Revision{revision.Serial, min(next.List[last].From, revision.From), max(next.List[last].To, revision.To)}
			continue
		}
		if next.List = append(next.List, revision); last >= 0 {
			before = next.List[last].Serial
		}
	}
	next.List = append(next.List, Revision{next.Serial, from, to})
	return next
}

// After returns the revisions without the times up to t.
func (r Revisions) After(t int64) Revisions {
	r.List = slices.DeleteFunc(slices.Clone(r.List), func(revision Revision) bool { return revision.To <= t })
	for i := range r.List {
		r.List[i].From = max(r.List[i].From, t+1)
	}
	return r
}

// Holder is asked before retention discards readings, older than cutoff, of a stream that has roll-ups. It may read the archive.
type Holder func(ctx context.Context, stream *catalog.Relation, cutoff int64) (Hold, error)

// Hold returns the time before which a channel's readings may be discarded. It is called while no commit can come between.
type Hold func(key []types.Value, now Outline) int64
