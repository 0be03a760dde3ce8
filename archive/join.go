package archive

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"lacuna/archive/internal/block"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// logFormat is the version of the records and images. It begins a cluster's lineage.
const logFormat = "1"

// join makes the archive a node: of the cluster that is there, or else of one that it founds.
func (m *member) join() error {
	if err := m.attach(); err != nil || m.onlyReads {
		return err
	}
	if err := m.CreateLogs(m.ctx, len(m.tending)); err != nil {
		return err
	}
	if err := m.takeName(); err != nil {
		return err
	}
	m.slot = m.archive.Roster().Nodes[m.Node].Slot
	m.joined.Store(true)
	if m.archive.Roster().Moving && m.latest().place.partitions[0].whole {
		return m.moveIn()
	}
	return nil
}

// attach brings the catalog up to the cluster's.
func (m *member) attach() error {
	place, used := m.latest().place, m.latest().holdsAnything()
	belongs := place != nil && place.catalog > 0
	if place == nil && used && !m.MoveIn {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "data directory %q holds a single server's archive", m.archive.dir).
			WithHint("Add --move-in to found a new cluster with it, or give this node an empty directory.")
	}
	lineage, err := m.lineage()
	if err == nil && lineage == "" && m.onlyReads {
		return sqlerr.New(sqlerr.UndefinedObject, "no cluster of that name has been started on these NATS servers")
	}
	if err == nil && lineage == "" && belongs && m.MoveIn && m.latest().isMovingIn() {
		belongs, err = false, m.archive.leaveUnfinishedMove()
	}
	if err == nil && lineage == "" && !belongs {
		if err = m.found(used); err == nil {
			lineage, err = m.lineage()
		}
	}
	switch place = m.latest().place; {
	case err != nil:
		return err
	case place != nil && place.lineage == lineage:
	case belongs:
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "data directory %q belongs to a cluster that is not on these NATS servers", m.archive.dir).
			WithHint("Check --nats and --cluster. To join this one instead, give the node an empty directory.")
	case used:
		return cmp.Or[error](m.place(nil), sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the cluster exists already, and an archive can only be moved into a new one").
			WithHint("Start this node before the others, or name a new cluster with --cluster."))
	default:
		err = m.place(&placement{lineage: lineage})
	}
	if err == nil {
		err = m.sync(m.ctx)
	}
	m.tending = make([]sync.Mutex, len(m.latest().place.partitions))
	return err
}

func (s *state) holdsAnything() bool {
	return len(s.catalog.relations)+len(s.entries) > 0 || len(s.catalog.schemas) > 1
}

func (m *member) place(place *placement) error {
	return m.archive.revise(func(next *state, _ map[catalog.ID]growth) error {
		next.place = place
		return nil
	})
}

// lineage returns the cluster's, or "" if it has not been founded.
func (m *member) lineage() (string, error) {
	records, err := m.Network.Read(m.ctx, CatalogLog, 0)
	if errors.Is(err, ErrPurged) {
		records = make([][]byte, 1)
		records[0], _, err = m.catalogImage(m.ctx)
	}
	if err != nil || len(records) == 0 {
		return "", err
	}
	in := block.Input{Data: records[0]}
	lineage := string(in.Bytes())
	if format, _, _ := strings.Cut(lineage, ":"); in.Err() == nil && format != logFormat {
		return "", sqlerr.New(sqlerr.FeatureNotSupported, "the cluster's logs have format version %.8q, and this build reads version %s", format, logFormat).
			WithHint("Use the version of Lacuna that the other nodes run.")
	}
	return lineage, in.Err()
}

// found offers the archive's catalog as the log's first record. The directory is marked first,
// so that after a crash it knows the cluster for its own.
func (m *member) found(used bool) error {
	place := &placement{lineage: logFormat + ":" + rand.Text(), partitions: slices.Repeat([]holding{{whole: used}}, m.Partitions)}
	if earlier := m.latest().place; earlier != nil && len(earlier.partitions) > 0 {
		place = earlier // whose record may yet arrive
	}
	if err := m.place(place); err != nil {
		return err
	}
	first := *m.latest()
	roster := Roster{Nodes: map[string]Node{}, Owners: make([]Owner, len(place.partitions)), Moving: used}
	first.entries = with(first.entries, rosterKey, roster.encode())
	for id, value := range m.archive.counters.all() {
		first.entries[sequencePrefix+idKey(id)] = sharedCounter{counter: value}.encode()
	}
	image, err := m.encodeCatalog(nil, &first)
	if err == nil {
		err = m.Network.Append(m.ctx, CatalogLog, 0, image)
	}
	if errors.Is(err, ErrOvertaken) {
		return nil
	}
	return err
}

// takeName enters this process in the roster, in place of any that had its name and is gone.
func (m *member) takeName() error {
	return m.archive.ChangeRoster(func(r *Roster) error {
		node, known := r.Nodes[m.Node]
		if known && m.answers(node) {
			return sqlerr.New(sqlerr.ObjectInUse, "node %q is running already", m.Node).WithHint("Give each node its own --node.")
		}
		if !known {
			if node.Slot = m.freeSlot(r); node.Slot < 0 {
				return sqlerr.New(sqlerr.ProgramLimitExceeded, "a cluster can have at most %d nodes", MaxNodes)
			}
		}
		r.Nodes[m.Node] = Node{m.Instance, node.Slot}
		return nil
	})
}

func (m *member) answers(node Node) bool {
	return m.call(m.ctx, node.Instance, &message{op: opPing}, ignoreReply) == nil
}

// freeSlot returns -1 if there is none, even at the cost of a node that is gone.
func (m *member) freeSlot(r *Roster) int {
	var taken [MaxNodes]bool
	for _, node := range r.Nodes {
		taken[node.Slot] = true
	}
	if slot := slices.Index(taken[:], false); slot >= 0 {
		return slot
	}
	for _, name := range slices.Sorted(maps.Keys(r.Nodes)) {
		if node := r.Nodes[name]; !m.answers(node) {
			delete(r.Nodes, name)
			return node.Slot
		}
	}
	return -1
}

// moveIn gives the cluster the readings that this archive had as a single server.
func (m *member) moveIn() error {
	for partition := range m.tending {
		m.archive.options.Log.Info().Int("partition", partition).Msg("moving readings into the cluster")
		if err := m.archive.Condense(m.ctx, Log(partition)); err != nil {
			return err
		}
	}
	return m.archive.ChangeRoster(func(r *Roster) error {
		for partition := range r.Owners {
			r.Give(partition, m.Node)
		}
		r.Moving = false
		return nil
	})
}

// isMovingIn reports whether a state is a single server's that has begun to move in, and is still whole.
func (s *state) isMovingIn() bool {
	return len(s.place.partitions) > 0 && s.place.partitions[0].whole && (s.place.catalog == 0 || new(member).rosterOf(s).Moving)
}

// leaveUnfinishedMove makes the archive a single server's again, so that a cluster which can't take it does not strand it.
func (a *Archive) leaveUnfinishedMove() error {
	if !a.latest.Load().isMovingIn() {
		return inCluster(a.dir).WithHint("Start it with --nats and --node. To leave a cluster, restore a backup that was made with --nats.")
	}
	a.options.Log.Warn().Msg("giving up an unfinished move into a cluster; to move in again, name a new cluster")
	return a.revise(a.standAlone)
}

func (m *member) catalogImage(ctx context.Context) (image []byte, at uint64, err error) {
	source, at, err := m.Network.OpenImage(ctx, CatalogLog)
	if err != nil {
		return nil, 0, err
	}
	image, err = io.ReadAll(source)
	return image, at, errors.Join(err, source.Close())
}

func inCluster(dir string) *sqlerr.Error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "data directory %q belongs to a node of a cluster, and holds only a share of its readings", dir)
}
