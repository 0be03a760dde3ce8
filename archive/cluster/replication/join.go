package replication

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"lacuna/archive"
	"lacuna/archive/cluster/network"
	"lacuna/archive/cluster/rpc"
	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
	"lacuna/archive/local"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// logFormat is the version of the records and images. It begins a cluster's lineage.
const logFormat = "1"

// joiner is a replica that is being opened.
type joiner struct{ *Replica }

// join makes the archive a node: of the cluster that is there, or else of one that it founds.
func (r joiner) join() error {
	if err := r.attach(); err != nil || r.onlyReads {
		return err
	}
	if r.Unstated != nil && r.StoreSize() == 0 {
		return r.Unstated
	}
	if err := r.CreateLogs(r.Lifetime, len(r.Partitions.locks)); err != nil {
		return err
	}
	if err := r.takeName(); err != nil {
		return err
	}
	if r.StatedSize > 0 {
		if err := r.Update(r.Lifetime, storeSizeKey, func(*mvcc.State) ([]byte, error) { return mvcc.EncodeInts(r.StatedSize), nil }); err != nil {
			return err
		}
	}
	r.Local.Env.Numbering = mvcc.Numbering{Offset: int64(r.Roster().Nodes[r.Node].Slot), Stride: archive.MaxSlots}
	r.joined.Store(true)
	if r.Roster().Moving && PositionOf(r.Latest()).Partitions[0].Whole {
		return r.moveIn()
	}
	return nil
}

// attach brings the catalog up to the cluster's.
func (r joiner) attach() error {
	position, used := PositionOf(r.Latest()), holdsAnything(r.Latest())
	belongs := position != nil && position.Catalog > 0
	if position == nil && used && !r.MoveIn {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "data directory %q holds a single server's archive", r.Local.Dir).
			WithHint("Add --move-in to found a new cluster with it, or give this node an empty directory.")
	}
	lineage, err := r.lineage()
	if err == nil && lineage == "" && r.onlyReads {
		return sqlerr.New(sqlerr.UndefinedObject, "no cluster of that name has been started on these NATS servers")
	}
	if err == nil && lineage == "" && belongs && r.MoveIn && isMovingIn(r.Latest()) {
		belongs, err = false, leaveUnfinishedMove(r.Local)
	}
	if err == nil && lineage == "" && !belongs {
		if err = r.found(used); err == nil {
			lineage, err = r.lineage()
		}
	}
	switch position = PositionOf(r.Latest()); {
	case err != nil:
		return err
	case position != nil && position.lineage == lineage:
	case belongs:
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "data directory %q belongs to a cluster that is not on these NATS servers", r.Local.Dir).
			WithHint("Check --nats and --cluster. To join this one instead, give the node an empty directory.")
	case used:
		return cmp.Or[error](r.setPosition(nil), sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the cluster exists already, and an archive can only be moved into a new one").
			WithHint("Start this node before the others, or name a new cluster with --cluster."))
	default:
		err = r.setPosition(&Position{lineage: lineage})
	}
	if err == nil {
		err = r.Sync(r.Lifetime)
	}
	r.Partitions.locks = make([]sync.Mutex, len(PositionOf(r.Latest()).Partitions))
	return err
}

func holdsAnything(s *mvcc.State) bool {
	return len(s.Catalog.Relations())+s.Entries.Len() > 0 || len(s.Catalog.Schemas) > 1
}

func (r joiner) setPosition(position mvcc.Position) error {
	return r.Local.Revise(func(next *mvcc.State, _ map[catalog.ID]mvcc.Growth) error {
		next.Position = position
		return nil
	})
}

// lineage returns the cluster's, or "" if it has not been founded.
func (r joiner) lineage() (string, error) {
	records, err := r.Network.Read(r.Lifetime, network.CatalogLog, 0)
	if errors.Is(err, network.ErrPurged) {
		records = make([][]byte, 1)
		records[0], _, err = r.catalogImage()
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
func (r joiner) found(used bool) error {
	if r.Unstated != nil {
		return r.Unstated
	}
	position := &Position{lineage: logFormat + ":" + rand.Text(), Partitions: slices.Repeat([]Progress{{Whole: used}}, r.PartitionCount)}
	if earlier := PositionOf(r.Latest()); earlier != nil && len(earlier.Partitions) > 0 {
		position = earlier // whose record may yet arrive
	}
	if err := r.setPosition(position); err != nil {
		return err
	}
	first := *r.Latest()
	roster := Roster{Nodes: map[string]Node{}, Owners: make([]Owner, len(position.Partitions)), Moving: used}
	first.Entries = first.Entries.Set(rosterKey, roster.encode()).Set(storeSizeKey, mvcc.EncodeInts(r.StatedSize))
	for id, value := range r.Local.Counters.All() {
		first.Entries = first.Entries.Set(sequencePrefix+mvcc.IDKey(id), sharedCounter{Counter: value}.encode())
	}
	image, err := encodeCatalog(nil, &first, r.Local.IDs.Last())
	if err == nil {
		err = r.Network.Append(r.Lifetime, network.CatalogLog, 0, image)
	}
	if errors.Is(err, network.ErrOvertaken) {
		return nil
	}
	return err
}

// takeName enters this process in the roster, in place of any that had its name and is gone.
func (r joiner) takeName() error {
	return r.ChangeRoster(r.Lifetime, func(roster *Roster) error {
		node, known := roster.Nodes[r.Node]
		if known && r.answers(node) {
			return sqlerr.New(sqlerr.ObjectInUse, "node %q is running already", r.Node).WithHint("Give each node its own --node.")
		}
		if !known {
			if node.Slot = r.freeSlot(roster); node.Slot < 0 {
				return sqlerr.New(sqlerr.ProgramLimitExceeded, "a cluster can have at most %d nodes", archive.MaxSlots)
			}
		}
		roster.Nodes[r.Node] = Node{r.Instance, node.Slot}
		return nil
	})
}

func (r joiner) answers(node Node) bool {
	return r.Call(r.Lifetime, node.Instance, &rpc.Request{Body: &rpc.Request_Ping{}}, rpc.Discard) == nil
}

// freeSlot returns -1 if there is none, even at the cost of a node that is gone.
func (r joiner) freeSlot(roster *Roster) int {
	var taken [archive.MaxSlots]bool
	for _, node := range roster.Nodes {
		taken[node.Slot] = true
	}
	if slot := slices.Index(taken[:], false); slot >= 0 {
		return slot
	}
	for _, name := range slices.Sorted(maps.Keys(roster.Nodes)) {
		if node := roster.Nodes[name]; !r.answers(node) {
			delete(roster.Nodes, name)
			return node.Slot
		}
	}
	return -1
}

// moveIn gives the cluster the readings that this archive had as a single server.
func (r joiner) moveIn() error {
	for partition := range r.Partitions.locks {
		r.Log.Info().Int("partition", partition).Msg("moving readings into the cluster")
		if err := r.Partitions.Compact(r.Lifetime, network.Log(partition)); err != nil {
			return err
		}
	}
	return r.ChangeRoster(r.Lifetime, func(roster *Roster) error {
		for partition := range roster.Owners {
			roster.Give(partition, r.Node)
		}
		roster.Moving = false
		return nil
	})
}

// isMovingIn reports whether a state is a single server's that has begun to move in, and is still whole.
func isMovingIn(s *mvcc.State) bool {
	return len(PositionOf(s).Partitions) > 0 && PositionOf(s).Partitions[0].Whole && (PositionOf(s).Catalog == 0 || new(Replica).RosterOf(s).Moving)
}

// LeaveUnfinishedMove makes a data directory a single server's again, if its move into a cluster did not finish.
// It refuses one that has become a node's.
func LeaveUnfinishedMove(dir string, options local.Options) error {
	store, err := local.OpenFollower(dir, options, readPosition)
	if err != nil {
		return err
	}
	return errors.Join(leaveUnfinishedMove(store), store.Close())
}

func leaveUnfinishedMove(store *local.Archive) error {
	if !isMovingIn(store.Latest()) {
		return InCluster(store.Dir).WithHint("Start it with --nats and --node. To leave a cluster, restore a backup that was made with --nats.")
	}
	store.Options.Log.Warn().Msg("giving up an unfinished move into a cluster; to move in again, name a new cluster")
	return standAlone(store)
}

func (r *Replica) catalogImage() (image []byte, at uint64, err error) {
	source, at, err := r.Network.OpenImage(r.Lifetime, network.CatalogLog)
	if err != nil {
		return nil, 0, err
	}
	image, err = io.ReadAll(source)
	return image, at, errors.Join(err, source.Close())
}

// InCluster refuses to take a node's data directory for a single server's.
func InCluster(dir string) *sqlerr.Error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "data directory %q belongs to a node of a cluster, and holds only a share of its readings", dir)
}
