package bus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"lacuna/archive/cluster/network"
	"lacuna/internal/localnats"
	"lacuna/internal/sqlerr"
)

func TestRecordsOfAnySizeComeBack(t *testing.T) {
	b := connect(t, newCluster(shared), "a")
	wantSame(t, readAll(t, b, 0), nil)
	var records [][]byte
	for i, size := range []int{0, 1, maxChunk, maxChunk + 1, window * maxChunk, readBytes + 1, 7} {
		records = append(records, noise(i, size))
	}
	for i := range 2 * readRecords {
		records = append(records, noise(i, i))
	}
	appendAll(t, b, 0, records...)
	wantSame(t, readAll(t, b, 0), records)
	wantSame(t, readAll(t, b, 6), records[6:])
	e, err := b.Extent(t.Context(), catalog)
	must(t, err)
	if e.First != 1 || e.Last != uint64(len(records)) || e.HasImage || e.Bytes < 18<<20 || e.Bytes > 20<<20 {
		t.Errorf("the extent of 18.5 MiB is %+v", e)
	}
}

func TestNodesStartTogetherAndOneWinsEachPlace(t *testing.T) {
	const nodes, places, log = 4, 30, network.Log(2)
	options := newCluster(shared)
	buses, errs := make([]*Bus, nodes), make([]error, nodes)
	together(nodes, func(i int) {
		options := options
		options.Instance = fmt.Sprint("n", i)
		if buses[i], errs[i] = Connect(t.Context(), options); errs[i] == nil {
			t.Cleanup(buses[i].Close)
			errs[i] = buses[i].EnsurePartitions(t.Context(), 3)
		}
	})
	must(t, errors.Join(errs...))
	for after := range uint64(places) {
		together(nodes, func(i int) { errs[i] = buses[i].Append(t.Context(), log, after, []byte{byte(i)}) })
		var winners [][]byte
		for i, err := range errs {
			if err == nil {
				winners = append(winners, []byte{byte(i)})
			} else if !errors.Is(err, network.ErrOvertaken) {
				t.Fatal(err)
			}
		}
		records, err := buses[after%nodes].Read(t.Context(), log, after)
		must(t, err)
		if len(winners) != 1 {
			t.Fatalf("place %d has %d winners", after+1, len(winners))
		}
		wantSame(t, records, winners)
	}
}

func TestAnOvertakenLargeRecordLeavesNothing(t *testing.T) {
	b := connect(t, newCluster(shared), "a")
	appendAll(t, b, 0, []byte("first"))
	if err := b.Append(t.Context(), catalog, 0, noise(1, 1<<20)); !errors.Is(err, network.ErrOvertaken) {
		t.Fatal(err)
	}
	awaitObjects(t, b, 0)
}

func TestAnOfferInDoubtLearnsItsFate(t *testing.T) {
	b := connect(t, newCluster(shared), "a")
	s := b.logStream(catalog)
	again := func(id string) (*offer, error) {
		header := nats.Header{jetstream.ExpectedLastSeqHeader: {"0"}, idHeader: {id}}
		o := &offer{stream: s, message: &nats.Msg{Subject: s.subject, Header: header, Data: []byte(id)}, inDoubt: true}
		return o, b.retry(t.Context(), o.try)
	}
	for range 2 {
		_, err := again("ours")
		must(t, err)
	}
	if o, err := again("theirs"); !errors.Is(err, network.ErrOvertaken) || o.inDoubt {
		t.Errorf("the loser got %v, in doubt: %v", err, o.inDoubt)
	}
	wantSame(t, readAll(t, b, 0), [][]byte{[]byte("ours")})

	appendAll(t, b, 1, []byte("next"))
	must(t, putImage(t.Context(), b, 2, nil))
	if o, err := again("ours"); err == nil || !o.inDoubt {
		t.Errorf("with the evidence purged, got %v, in doubt: %v", err, o.inDoubt)
	}
}

func TestLostDataIsReported(t *testing.T) {
	t.Parallel()
	b := connect(t, newCluster(shared), "a")
	ctx := t.Context()
	appendAll(t, b, 0, []byte("only"))
	for _, log := range []network.Log{catalog, 0} { // one is too short, and one is missing
		errs := make([]error, 3)
		together(3, func(i int) {
			switch i {
			case 0:
				errs[i] = b.Append(ctx, log, 5, nil)
			case 1:
				_, errs[i] = b.Read(ctx, log, 5)
			case 2:
				errs[i] = putImage(ctx, b, 5, nil)
			}
		})
		for _, err := range errs {
			wantCode(t, err, sqlerr.DataCorrupted)
		}
	}
}

func TestAReaderCreatesNothing(t *testing.T) {
	t.Parallel()
	options := newCluster(shared)
	options.Replicas = 1
	b := connect(t, options, "a")
	appendAll(t, b, 0, []byte("only"))
	options.Instance, options.Replicas, options.MustExist = "reader", 3, true
	wantSame(t, readAll(t, connect(t, options, "reader"), 0), [][]byte{[]byte("only")})

	options.Cluster = "mistyped"
	_, err := Connect(t.Context(), options)
	wantCode(t, err, sqlerr.UndefinedObject)
	for _, name := range []string{"mistyped_log_catalog", "mistyped_objects"} {
		if _, err := once(t, b).info(stream{name: name}, ""); codeOf(err) != codeNoStream {
			t.Errorf("asking for %s: %v", name, err)
		}
	}
}

func TestUnsafeStreamsAreRefused(t *testing.T) {
	b := connect(t, newCluster(shared), "a")
	for flaw, change := range map[string]func(*jetstream.StreamConfig){
		"1 of the 3 replicas": func(c *jetstream.StreamConfig) { c.Replicas = 1 },
		"in memory":           func(c *jetstream.StreamConfig) { c.Storage = jetstream.MemoryStorage },
		"by age":              func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
		"when it is full":     func(c *jetstream.StreamConfig) { c.MaxMsgs = 10 },
		"no consumer":         func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy },
	} {
		s := b.logStream(network.Log(serial.Add(1)))
		config := jetstream.StreamConfig{Name: s.name, Subjects: []string{s.subject}, Replicas: 3}
		change(&config)
		_, err := once(t, b).api("CREATE", s, config)
		must(t, err)
		if err := b.ensure(t.Context(), s); err == nil || !strings.Contains(err.Error(), flaw) {
			t.Errorf("got %v, want a complaint with %q", err, flaw)
		}
	}
}

func TestAFullStoreRefusesWrites(t *testing.T) {
	b := connect(t, newCluster(startNATS(t, localnats.Options{Servers: 1, JetStream: "max_file_store: 1MB"})), "a")
	var written [][]byte
	for i := range 100 {
		record := noise(i, 100_000)
		if err := b.Append(t.Context(), catalog, uint64(i), record); err != nil {
			wantCode(t, err, sqlerr.DiskFull)
			wantCode(t, b.Append(t.Context(), catalog, uint64(i), noise(i, 1<<20)), sqlerr.DiskFull)
			wantSame(t, readAll(t, b, 0), written)
			return
		}
		written = append(written, record)
	}
	t.Error("10 MB fitted in 1 MB")
}

func TestAnImageStandsInForRecords(t *testing.T) {
	b := connect(t, newCluster(shared), "a")
	ctx := t.Context()
	if _, _, err := b.OpenImage(ctx, catalog); !errors.Is(err, network.ErrNoImage) {
		t.Fatal(err)
	}
	must(t, putImage(ctx, b, 0, nil))
	wantImage(t, b, 0, nil)
	records := [][]byte{noise(1, 10), noise(2, 1<<20), noise(3, 1<<20), noise(4, 10)}
	appendAll(t, b, 0, records...)
	must(t, putImage(ctx, b, 0, []byte("again")))
	wantImage(t, b, 0, []byte("again"))
	wantSame(t, readAll(t, b, 0), records)

	image := noise(5, 5<<20+3)
	must(t, putImage(ctx, b, 2, image))
	wantImage(t, b, 2, image)
	if _, err := b.Read(ctx, catalog, 1); !errors.Is(err, network.ErrPurged) {
		t.Fatal(err)
	}
	wantSame(t, readAll(t, b, 2), records[2:])
	awaitObjects(t, b, 3) // the image, its manifest, and record 3

	replaced, _, err := b.OpenImage(ctx, catalog)
	must(t, err)
	must(t, putImage(ctx, b, 4, []byte("last")))
	if _, err := io.ReadAll(replaced); err == nil {
		t.Error("an image that was removed was read to its end")
	}
	awaitObjects(t, b, 2)
	e, err := b.Extent(ctx, catalog)
	must(t, err)
	if want := (Extent{First: 4, Last: 4, ImageAt: 4, ImageBytes: 4, HasImage: true}); e != want {
		t.Errorf("the extent is %+v, want %+v", e, want)
	}
	appendAll(t, b, 4, records[0])
	wantSame(t, readAll(t, b, 4), records[:1])
}

func TestAFailedOrSlowImageHarmsNothing(t *testing.T) {
	b := connect(t, newCluster(shared), "a")
	ctx := t.Context()
	records := [][]byte{{1}, {2}, {3}, {4}}
	appendAll(t, b, 0, records...)
	part, broken := noise(1, 3<<20), errors.New("broken")
	err := b.PutImage(ctx, catalog, 4, func(w io.Writer) error {
		_, err := w.Write(part)
		must(t, err)
		if _, _, err := b.OpenImage(ctx, catalog); !errors.Is(err, network.ErrNoImage) {
			t.Errorf("opening half an image: %v", err)
		}
		return broken
	})
	if !errors.Is(err, broken) {
		t.Fatal(err)
	}
	awaitObjects(t, b, 0)
	wantSame(t, readAll(t, b, 0), records)

	around := func(outer, inner uint64) {
		must(t, b.PutImage(ctx, catalog, outer, func(w io.Writer) error {
			_, err := w.Write(part)
			return errors.Join(err, putImage(ctx, b, inner, []byte("quick")))
		}))
		awaitObjects(t, b, 2)
	}
	around(1, 2)
	wantImage(t, b, 2, []byte("quick"))
	wantSame(t, readAll(t, b, 2), records[2:])
	around(4, 3)
	wantImage(t, b, 4, part)
}

func TestACancelledAppendIsNotSent(t *testing.T) {
	b := connect(t, newCluster(shared), "a")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantCode(t, b.Append(ctx, catalog, 0, nil), sqlerr.QueryCanceled)
	appendAll(t, b, 0, nil)
}
