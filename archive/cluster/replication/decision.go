package replication

import (
	"context"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
)

// No append covers two logs, so a commit that needs several is made in two steps. First each partition's
// owner appends a staged record, which means nothing yet. Then one record of the catalog's log decides
// them all, and has the commit's other changes too. Whoever tires of waiting for that makes a staged
// record void, also in the catalog's log, so the two can't both happen. The invariants are:
//
//   - nothing follows a staged record until it has been decided, so the catalog needs only each partition's last decision;
//   - a staged record was kept unless the next one is a verdict that says otherwise;
//   - hence the catalog's log, up to any record, tells just which of these commits there have been. That is a cut.

// decision is what became of a partition's last staged record.
type decision struct {
	record uint64
	kept   bool
	// lastKept is the record of the catalog's log that last kept one.
	lastKept uint64
}

// verdict returns the record of the catalog's log that kept it, or 0.
func (d decision) verdict() uint64 {
	if d.kept {
		return d.lastKept
	}
	return 0
}

// decisionsOf has one for each partition.
func decisionsOf(s *mvcc.State) []decision {
	all, in := make([]decision, len(PositionOf(s).Partitions)), block.Input{Data: s.Entries.Get(decisionsKey)}
	for i := 0; i < len(all) && len(in.Data) > 0; i++ {
		all[i] = decision{uint64(in.Int()), mvcc.ReadFlag(&in), uint64(in.Int())}
	}
	return all
}

func encodeDecisions(all []decision) (encoded []byte) {
	for _, d := range all {
		encoded = mvcc.AppendInts(mvcc.AppendFlag(mvcc.AppendInts(encoded, int64(d.record)), d.kept), int64(d.lastKept))
	}
	return encoded
}

// Places has the number of a staged record in the log of each of some partitions.
type Places = map[uint32]uint64

// Decide keeps staged records, all or none, together with a change to the catalog. Change may be called again.
// The record is theirs alone, so a stream that it empties is one that they were written for.
func (r *Replica) Decide(staged Places, change func(*local.Update) error) error {
	return r.appendCatalog(func(u *local.Update) error {
		all := decisionsOf(u.Before)
		for partition, record := range staged {
			if all[partition].record >= record {
				return mvcc.ConcurrentUpdate().WithDetail("The owner of partition %d gave up waiting for the commit.", partition)
			}
			all[partition] = decision{record, true, PositionOf(u.Before).Catalog + 1}
		}
		if err := change(u); err != nil || len(staged) == 0 {
			return err
		}
		return u.Merge(mvcc.WriteSet{Entries: map[string][]byte{decisionsKey: encodeDecisions(all)}}, nil)
	})
}

// settle makes void those of some staged records that have not been decided.
func (r *Replica) settle(ctx context.Context, staged Places) error {
	return r.Update(ctx, decisionsKey, func(s *mvcc.State) ([]byte, error) {
		all := decisionsOf(s)
		for partition, record := range staged {
			if all[partition].record < record {
				all[partition].record, all[partition].kept = record, false
			}
		}
		return encodeDecisions(all), nil
	})
}

// A partition's record begins with the number of the catalog's record that it needs. That is negative
// in a staged one. A verdict has 0, and then the number of the record that kept the one before, or 0.

func stagedHeader(s *mvcc.State) []byte { return mvcc.EncodeInts(-int64(PositionOf(s).Catalog)) }

func verdictRecord(d decision) []byte { return mvcc.EncodeInts(0, int64(d.verdict())) }

// change is what a record does. Its sections are for the streams as they were at a record of the catalog's log.
type change struct {
	since    uint64
	sections []byte
}

// changesIn reads the records that follow a number, as far as a state's catalog accounts for them. If it reads
// none, undecided tells whether the first is staged. One that is void, or a verdict, changes nothing.
func changesIn(s *mvcc.State, partition int, after uint64, records [][]byte) (changes []change, undecided bool) {
	last := decisionsOf(s)[partition]
	for i, record := range records {
		in, number := block.Input{Data: record}, after+uint64(i)+1
		switch header := in.Int(); {
		case header > int64(PositionOf(s).Catalog):
			return changes, false
		case header > 0:
			changes = append(changes, change{uint64(header), in.Data})
		case header == 0:
			changes = append(changes, change{})
		case number > last.record:
			return changes, true
		case number == last.record:
			changes = append(changes, keptAt(last.verdict(), in.Data))
		case i == len(records)-1:
			return changes, false
		default:
			since := uint64(-header)
			if next := (block.Input{Data: records[i+1]}); next.Int() == 0 {
				since = uint64(next.Int())
			}
			changes = append(changes, keptAt(since, in.Data))
		}
	}
	return changes, false
}

func keptAt(since uint64, sections []byte) change {
	if since == 0 {
		return change{}
	}
	return change{since, sections}
}
