package distribute

import (
	"slices"

	"lacuna/archive"
	"lacuna/sqlplan/internal/exec"
	"lacuna/sqlplan/internal/physical"
	"lacuna/sqlplan/internal/threeval"
)

// Build returns the operator of an exchange.
func Build(b *exec.Builder, n *physical.Exchange) (exec.Operator, error) {
	params, err := b.CompileAll(n.Params, nil)
	if err != nil {
		return nil, err
	}
	s := &scatter{b: b, node: n, params: params, profile: b.ProfileOf(n)}
	if label, ok := n.Input.(*physical.Label); ok {
		return s.buildLabel(label)
	}
	scan := physical.FirstScan(n.Input)
	// This scan is never run. It tells what its conditions and runtime filters leave to read.
	chooser, err := b.NewStreamScan(scan)
	return exec.OperatorFunc(func(sinks []exec.Sink) error {
		extent, err := chooser.Extent()
		if err != nil {
			return err
		}
		var shares []archive.Share
		if !extent.Empty() {
			if shares, err = b.Owners.Shares(b.Snapshot, scan.Relation, extent.Channels); err != nil {
				return err
			}
		}
		// Only a history query is given unserved shares, and they have no sure rows.
		if shares = slices.DeleteFunc(shares, func(share archive.Share) bool { return share.Unserved }); len(shares) == 0 {
			return s.runOnNothing(sinks)
		}
		return s.run(shares, request{From: extent.From, To: extent.To, Starts: startsOf(extent), Newest: chooser.Newest()}, sinks)
	}), err
}

// buildLabel has the owners label their own rows. The label is built here as well,
// which raises its errors and notices once, and works out its window.
func (s *scatter) buildLabel(n *physical.Label) (exec.Operator, error) {
	label, err := threeval.NewLabeller(s.b, n, nil)
	if err != nil {
		return nil, err
	}
	return label.Finish(exec.OperatorFunc(func(sinks []exec.Sink) error {
		channels, err := label.Channels()
		if err != nil {
			return err
		}
		if len(channels) == 0 {
			return label.Rows.Run(sinks)
		}
		shares, err := s.b.Owners.Shares(s.b.Snapshot.Tolerant(), n.Scan.Relation, channels)
		if err != nil {
			return err
		}
		for _, share := range shares {
			if share.Unserved {
				label.NoteUnserved(share.Channels)
			}
		}
		count, offset, err := s.b.LimitValues(n.Count, n.Offset)
		if err != nil {
			return err
		}
		return s.run(shares, request{Label: encodeLabel(n, label.Window(), count, offset)}, sinks)
	})), nil
}
