package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"lacuna/archive/cluster/network"
	"lacuna/internal/sqlerr"
)

type stream struct{ name, subject string }

func logName(log network.Log) string {
	if log == network.CatalogLog {
		return "catalog"
	}
	return fmt.Sprint(int(log))
}

func (b *Bus) logStream(log network.Log) stream {
	return stream{b.options.Cluster + "_log_" + logName(log), b.subject("log.%s", logName(log))}
}

func (b *Bus) objectStream() stream {
	return stream{b.options.Cluster + "_objects", b.subject("object.>")}
}

// EnsurePartitions creates those of the logs 0 to n-1 that are missing.
func (b *Bus) EnsurePartitions(ctx context.Context, n int) error {
	streams := make([]stream, n)
	for i := range streams {
		streams[i] = b.logStream(network.Log(i))
	}
	return b.ensure(ctx, streams...)
}

// ensure returns when each stream exists, is safe and has a leader.
func (b *Bus) ensure(ctx context.Context, streams ...stream) error {
	defer time.AfterFunc(5*time.Second, func() {
		b.options.Log.Warn().Msg("waiting for JetStream, which must be enabled, with most of its servers running")
	}).Stop()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, s := range streams {
		group.Go(func() error {
			err := b.retryFor(ctx, startPatience, func(a attempt) error { return b.ensureOnce(a, s) })
			if b.options.MustExist && codeOf(err) == codeNoStream {
				return sqlerr.New(sqlerr.UndefinedObject, "there is no cluster %q: NATS has no stream %s", b.options.Cluster, s.name)
			}
			return explain(ctx, err, "set up", s)
		})
	}
	return group.Wait()
}

var errNoJetStream = passing{errors.New("JetStream is not enabled")}

func (b *Bus) ensureOnce(a attempt, s stream) error {
	info, err := a.info(s, "")
	if codeOf(err) == codeNoStream && !b.options.MustExist {
		_, err = a.api("CREATE", s, jetstream.StreamConfig{
			Name:     s.name,
			Subjects: []string{s.subject},
			Storage:  jetstream.FileStorage,
			Replicas: b.options.Replicas,
			Discard:  jetstream.DiscardNew,
		})
		if err == nil || codeOf(err) == codeNameInUse {
			return errNoLeader // the next attempt checks it, whoever made it
		}
	}
	if refusal := b.conn.LastError(); errors.Is(err, errTimeout) && errors.Is(refusal, nats.ErrPermissionViolation) {
		return refusal // NATS drops what is forbidden, and says so aside
	}
	if errors.Is(err, errNoResponders) {
		return errNoJetStream
	}
	if err != nil || b.options.MustExist {
		return err
	}
	var config jetstream.StreamConfig
	if err := json.Unmarshal(info.Config, &config); err != nil {
		return err
	}
	if flaw := b.flawIn(config, s); flaw != "" {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "NATS stream %s is not safe to use: %s", s.name, flaw).
			WithHint("Change the stream's configuration, or give the cluster another name.")
	}
	return nil
}

// flawIn allows a limit on size that refuses new messages, since that loses nothing.
func (b *Bus) flawIn(c jetstream.StreamConfig, s stream) string {
	switch {
	case !slices.Equal(c.Subjects, []string{s.subject}), c.SubjectTransform != nil, c.Mirror != nil, len(c.Sources) > 0:
		return "its messages must come from the subject " + s.subject + " alone"
	case c.Replicas < b.options.Replicas:
		return fmt.Sprintf("it has %d of the %d replicas asked for", c.Replicas, b.options.Replicas)
	case c.Storage != jetstream.FileStorage:
		return "it is kept in memory"
	case c.PersistMode == jetstream.AsyncPersistMode:
		return "it acknowledges messages before it writes them"
	case c.Retention != jetstream.LimitsPolicy:
		return "it drops messages that no consumer wants"
	case c.MaxAge > 0:
		return "it drops messages by age"
	case c.MaxMsgsPerSubject > 0, c.Discard != jetstream.DiscardNew && (c.MaxMsgs > 0 || c.MaxBytes > 0):
		return "it drops old messages when it is full"
	case c.NoAck:
		return "it does not acknowledge messages"
	case c.Sealed, c.DenyPurge:
		return "it cannot be purged"
	}
	return ""
}

func (b *Bus) info(ctx context.Context, s stream, filter string) (state jetstream.StreamState, err error) {
	err = b.retry(ctx, func(a attempt) error {
		info, err := a.info(s, filter)
		if err == nil {
			state = info.State
		}
		return err
	})
	return state, explain(ctx, err, "read", s)
}

// fetch gets messages in parallel. Its error wraps errRemoved if one of them is no longer there.
func (b *Bus) fetch(ctx context.Context, s stream, sequences []uint64) ([]*stored, error) {
	messages := make([]*stored, len(sequences))
	group, groupCtx := errgroup.WithContext(ctx)
	for i, sequence := range sequences {
		group.Go(func() error {
			return b.retry(groupCtx, func(a attempt) (err error) {
				select {
				case b.fetching <- struct{}{}:
					defer func() { <-b.fetching }()
				case <-groupCtx.Done():
					return groupCtx.Err()
				}
				messages[i], err = a.get(s, sequence)
				return err
			})
		})
	}
	return messages, explain(ctx, group.Wait(), "read", s)
}

func (b *Bus) purge(ctx context.Context, s stream, request jetstream.StreamPurgeRequest) error {
	return explain(ctx, b.retry(ctx, func(a attempt) error {
		_, err := a.api("PURGE", s, request)
		return err
	}), "purge", s)
}
