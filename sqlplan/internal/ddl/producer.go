package ddl

import (
	"maps"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan/internal/names"
)

var producerOptions = slices.Concat(scheduleOptions, []string{"starts", "ends", "lease", "source_retention", "declared"})

// findProducer returns the stream that has the named producer, or nil, and the producer's place.
func (d definer) findProducer(name string) (*catalog.Relation, uint32) {
	for _, stream := range d.snapshot().Tagged(catalog.HasProducer(name)) {
		if !names.IsTemporary(stream.Schema) || stream.Schema == d.Names().Temp {
			place, _ := stream.Stream.Producers.Named(name)
			return stream, place
		}
	}
	return nil, 0
}

func cloneProducer(p *catalog.Producer) *catalog.Producer {
	c := *p
	c.Measures = maps.Clone(c.Measures)
	return &c
}

func noProducer(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "producer %q does not exist", name)
}

func duplicateProducer(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateObject, "producer %q already exists", name)
}

func (d definer) createProducer(s *ast.CreateProducer) error {
	stream, err := d.stream(s.Stream)
	if err != nil {
		return err
	}
	if owner, _ := d.findProducer(s.Name.Name); owner != nil {
		return d.skip(s.IfNotExists, duplicateProducer(s.Name.Name))
	}
	producer := catalog.Producer{ID: d.NewID(), Name: s.Name.Name, Declared: d.Now(), Starts: catalog.Always, Ends: catalog.Forever}
	if producer.View, err = d.channelSet(stream, s.Where); err != nil {
		return err
	}
	if err := d.pinByTags(stream, &producer.View); err != nil {
		return err
	}
	return d.edit(stream, func(stream *catalog.Relation) error {
		err := d.setProducerOptions(stream, &producer, s.Options, false)
		stream.Stream.Producers = stream.Stream.Producers.Append(producer)
		return err
	})
}

func (d definer) setProducerOptions(stream *catalog.Relation, p *catalog.Producer, options []ast.Option, reset bool) error {
	if err := checkDistinct(options); err != nil {
		return err
	}
	if err := d.setSchedule(scheduleOfProducer(p), options, reset); err != nil {
		return err
	}
	durations := map[string]*time.Duration{"lease": &p.Lease, "source_retention": &p.SourceRetention}
	for _, option := range options {
		var err error
		switch name := optionName(option); {
		case option.Qualifier != "":
			err = d.setMeasureOption(stream, p, option, reset)
		case slices.Contains(scheduleOptions, name):
		case slices.Contains(producerMeasureOptions, name):
			err = needsMeasure(option)
		case !slices.Contains(producerOptions, name):
			err = unknownOption(option, "producer", producerOptions)
		case name == "starts" && reset:
			p.Starts = catalog.Always
		case name == "starts":
			p.Starts, err = d.timeOption(stream, option)
		case name == "declared" && reset:
			p.Declared = d.Now()
		case name == "declared":
			if p.Declared, err = d.timeOption(stream, option); err == nil && (p.Declared <= -archive.Horizon || p.Declared > d.Now()+day.Microseconds()) {
				err = invalidOption(option, "must be a time in the past")
			}
		case name == "ends" && reset:
			p.Ends = catalog.Forever
		case name == "ends":
			p.Ends, err = d.timeOption(stream, option)
		case reset:
			*durations[name] = 0
		default:
			*durations[name], err = d.durationOption(option, time.Microsecond)
		}
		if err != nil {
			return err
		}
	}
	if p.Ends <= p.Starts {
		return sqlerr.New(sqlerr.InvalidParameterValue, "producer %q must end later than it starts", p.Name)
	}
	return checkProducerSchedule(stream.Stream, p)
}

func (d definer) alterProducer(s *ast.Alter) error {
	stream, place := d.findProducer(s.Name.Name)
	if stream == nil {
		return d.skip(s.IfExists, noProducer(s.Name.Name))
	}
	for _, action := range s.Actions {
		if _, renew := action.(*ast.Renew); renew {
			d.Txn().Renew(stream.Stream.Producers.At(place).ID)
			continue
		}
		err := d.edit(stream, func(stream *catalog.Relation) error {
			producer := cloneProducer(stream.Stream.Producers.At(place))
			switch action := action.(type) {
			case *ast.SetOptions:
				if err := d.setProducerOptions(stream, producer, action.Options, action.Reset); err != nil {
					return err
				}
			case *ast.Rename:
				if owner, _ := d.findProducer(action.To.Name); owner != nil {
					return duplicateProducer(action.To.Name)
				}
				producer.Name = action.To.Name
			default:
				return misplacedAction(action, "producer", s.Name.Name).WithHint("A producer takes SET, RESET, RENAME TO and RENEW.")
			}
			stream.Stream.Producers = stream.Stream.Producers.With(place, producer)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (d definer) dropProducer(name string, ifExists bool) error {
	stream, place := d.findProducer(name)
	if stream == nil {
		return d.skip(ifExists, noProducer(name))
	}
	return d.edit(stream, func(stream *catalog.Relation) error {
		stream.Stream.Producers = stream.Stream.Producers.With(place, nil)
		return nil
	})
}
