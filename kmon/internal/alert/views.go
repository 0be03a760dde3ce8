package alert

import (
	"cmp"
	"maps"
	"net/url"
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

// View is one of the schema lacuna's. Its rows come from what is stored, so any node can show them.
type View struct {
	Name, Columns string
	Rows          func(s *Service, snapshot archive.Snapshot, emit func([]types.Value) error) error
}

// Views lists those about alerts.
var Views = []View{
	{"alerts", `alert text, labels jsonb, state text, since timestamptz, last_row jsonb, message text, as_of timestamptz`, (*Service).instanceRows},
	{"alert_history", `id int8, at timestamptz, alert text, labels jsonb, state text, previous text, reason text, last_row jsonb, message text`, (*Service).historyRows},
	{"alert_rules", `alert text, definition text, notify _text, wait interval, possible bool, labels jsonb, incremental bool`, (*Service).ruleRows},
	{"receivers", `receiver text, kind text, host text, signed bool, queued int8, error text`, (*Service).receiverRows},
}

func (*Service) instanceRows(snapshot archive.Snapshot, emit func([]types.Value) error) error {
	instances, err := readRecords[instance](snapshot, instanceTable)
	slices.SortFunc(instances, func(a, b *instance) int { return cmp.Or(cmp.Compare(a.Alert, b.Alert), cmp.Compare(a.ID, b.ID)) })
	for _, in := range instances {
		if relation := snapshot.RelationByID(in.Alert); err == nil && relation != nil && in.isOpen() && in.State != progress {
			err = emit([]types.Value{types.NewString(DisplayName(relation)), jsonOfLabels(in.Identity), types.NewString(string(in.State)),
				types.NewInt(in.Since), jsonOrNull(in.Row), textOrNull(in.Message), types.NewInt(in.AsOf)})
		}
	}
	return err
}

func (*Service) historyRows(snapshot archive.Snapshot, emit func([]types.Value) error) error {
	table := snapshot.Relation(catalog.HiddenSchema, historyTable)
	if table == nil {
		return nil
	}
	columns := append([]int{archive.RowIDColumn}, lists.Positions[int](len(historyColumns))...)
	created := map[string]int64{}
	for _, relation := range snapshot.Tagged(catalog.Standing) {
		if relation.Alert != nil {
			created[DisplayName(relation)] = relation.Alert.Created
		}
	}
	// The history goes by name, which an earlier alert may have had.
	isOwn := func(at int64, alert string) bool { since, known := created[alert]; return known && at >= since }
	var row []types.Value
	return archive.ScanAll(snapshot, table, columns, func(batch *vector.Batch) (err error) {
		for i := 0; i < batch.Len && err == nil; i++ {
			if row = batch.Row(i, row); sqlplan.SeesAll(snapshot) || isOwn(row[1].Int(), row[2].Str()) {
				err = emit(row)
			}
		}
		return err
	})
}

func (s *Service) ruleRows(snapshot archive.Snapshot, emit func([]types.Value) error) error {
	receivers, statuses := sqlplan.Receivers(snapshot), s.statuses()
	for _, relation := range snapshot.Tagged(catalog.Standing) {
		declared := relation.Alert
		if declared == nil {
			continue
		}
		var notify []types.Value
		for _, receiver := range receivers {
			if slices.Contains(declared.Notify, receiver.ID) {
				notify = append(notify, types.NewString(receiver.Name))
			}
		}
		incremental := types.Null
		if status := statuses[relation.ID]; status != nil {
			incremental = types.NewBool(status.incremental)
		}
		if err := emit([]types.Value{types.NewString(DisplayName(relation)), types.NewString(relation.Query), types.NewObject(types.NewArray(types.Text, notify)),
			types.NewObject(types.Duration{Micros: declared.For.Microseconds()}), types.NewBool(declared.Possible), jsonOfLabels(declared.Labels), incremental}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) receiverRows(snapshot archive.Snapshot, emit func([]types.Value) error) error {
	queue, err := readRecords[struct{ Receiver catalog.ID }](snapshot, queueTable)
	if err != nil || !sqlplan.SeesAll(snapshot) {
		return err
	}
	queued, outboxes := map[catalog.ID]int64{}, s.outboxes()
	for _, m := range queue {
		queued[m.Receiver]++
	}
	for _, receiver := range sqlplan.Receivers(snapshot) {
		var host, failure string
		if target, err := url.Parse(receiver.URL); err == nil {
			host = target.Host
		}
		if o := outboxes[receiver.ID]; o != nil {
			_, failure = o.state()
		}
		if err := emit([]types.Value{types.NewString(receiver.Name), types.NewString(string(receiver.Kind)), types.NewString(host),
			types.NewBool(receiver.Secret != ""), types.NewInt(queued[receiver.ID]), textOrNull(failure)}); err != nil {
			return err
		}
	}
	return nil
}

// statuses and outboxes are empty unless this process has the job.
func (s *Service) statuses() map[catalog.ID]*status {
	statuses := map[catalog.ID]*status{}
	if t := s.current.Load(); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		for id, r := range t.rules {
			if status := r.status.Load(); status != nil {
				statuses[id] = status
			}
		}
	}
	return statuses
}

func (s *Service) outboxes() map[catalog.ID]*outbox {
	t := s.current.Load()
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.outboxes)
}
