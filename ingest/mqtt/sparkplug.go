package mqtt

import (
	"context"
	"slices"
	"time"

	"lacuna/ingest/points"
	"lacuna/internal/memory"
	"lacuna/sqlplan"
)

// sparkplugBatchBytes bounds the points of the messages that share a commit.
const sparkplugBatchBytes = 512 << 20

// sparkplug fills a stream for each metric of Sparkplug B's edge nodes.
type sparkplug struct {
	*subscriber
	// held counts the points of unstored.
	held   *memory.Holder
	nodes  points.Sparkplug
	points points.Store
	// Reading a message moves its node on, so none is read twice: done counts those
	// of the batch that have been read, and unstored has their points until they are stored.
	done     int
	unstored *points.Batch
}

func (s *sparkplug) filters() (filters []string) {
	for _, group := range s.SparkplugGroups {
		filters = append(filters, points.SparkplugNamespace+"/"+group+"/#")
	}
	return filters
}

// hasStored is false because nodes publish with QoS 0, which no session keeps.
func (s *sparkplug) hasStored() bool { return false }

func (s *sparkplug) follows(group string) bool {
	return slices.Contains(s.SparkplugGroups, "+") || slices.Contains(s.SparkplugGroups, group)
}

func (s *sparkplug) store(ctx context.Context, batch []arrival) error {
	for s.done < len(batch) || s.unstored != nil {
		if s.unstored == nil {
			if err := s.read(ctx, batch); err != nil {
				return err
			}
		}
		if err := s.write(ctx); err != nil {
			return err
		}
	}
	s.done = 0
	for topic, payload := range s.nodes.Rebirths(time.Now().UnixMicro()) {
		(*s.client.Load()).Publish(topic, 0, false, payload) // if it is lost, the node's next message has it sent again
	}
	return nil
}

// leave puts every metric in doubt, since the server may next run without following them.
func (s *sparkplug) leave(ctx context.Context) error {
	s.done = 0
	if err := s.read(ctx, []arrival{{}}); err != nil {
		return err
	}
	return s.write(ctx)
}

// read takes the messages up to the next break in the connection, which it meets with all before it stored.
func (s *sparkplug) read(ctx context.Context, batch []arrival) error {
	unstored := points.NewBatch("mqtt "+points.SparkplugNamespace, sparkplugBatchBytes)
	// A message can be read only once, so its points are counted but never refused.
	s.held.Release()
	unstored.Hold = func(bytes int64) error {
		s.held.Set(s.held.Held() + bytes)
		return nil
	}
	if batch[s.done].Message == nil {
		if err := s.nodes.Resume(ctx, unstored, s.engine, s.follows); err != nil {
			return err
		}
		s.done++
	}
	for ; s.done < len(batch) && batch[s.done].Message != nil; s.done++ {
		s.nodes.Read(unstored, batch[s.done].Topic(), batch[s.done].Payload(), batch[s.done].stamp)
	}
	s.unstored = unstored
	return nil
}

func (s *sparkplug) write(ctx context.Context) error {
	session, err := s.engine.NewSession(s.Session)
	if err != nil {
		return err
	}
	defer session.Close()
	options := points.Options{LoadOptions: sqlplan.LoadOptions{OnConflict: s.OnConflict, IgnoreErrors: true}, Database: points.SparkplugSchema, OwnSchema: true, MarksLosses: true}
	result, err := s.points.Write(ctx, session, s.unstored, options)
	if err == nil {
		err = s.settle(ctx, result)
	}
	if err == nil {
		s.unstored = nil
		s.held.Release()
	}
	return err
}
