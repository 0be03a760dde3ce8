package catalog

import (
	"iter"

	"lacuna/internal/ordered"
)

// List is a stream's declarations of one kind, in the order made. It is immutable, and shares most of
// its memory with the list that it was made from. Each item has a place, which stays when others go.
// Never change an item that a list has been given. The zero List is empty.
type List[T any] struct{ items ordered.Map[uint32, *T] }

func (l List[T]) Len() int { return l.items.Len() }

// All yields the places and their items, in order.
func (l List[T]) All() iter.Seq2[uint32, *T] { return l.items.All() }

// At returns nil for a place that is empty.
func (l List[T]) At(place uint32) *T { return l.items.Get(place) }

// Next returns the place after the last.
func (l List[T]) Next() uint32 {
	if last, found := l.items.Last(); found {
		return last + 1
	}
	return 0
}

// With returns the list with an item at a place, or with nothing there if it is nil.
func (l List[T]) With(place uint32, item *T) List[T] {
	if item == nil {
		return List[T]{l.items.Delete(place)}
	}
	return List[T]{l.items.Set(place, item)}
}

// Append returns the list with one more item.
func (l List[T]) Append(item T) List[T] { return l.With(l.Next(), &item) }

// Since yields the places whose items are not those of another list.
func (l List[T]) Since(earlier List[T]) iter.Seq[ordered.Change[uint32, *T]] {
	return ordered.Diff(earlier.items, l.items)
}

// Producers is a List that also answers questions about all its producers, without a walk over them.
type Producers struct {
	List[Producer]
	index ordered.Index[Tag]
}

const stopping Tag = "stopping"

func limiting(column int) Tag { return numbered("m:", column) }

func (p *Producer) tags() []Tag {
	if p == nil {
		return nil
	}
	tags := []Tag{HasProducer(p.Name), HasPart(p.ID)}
	if p.Ends != Forever || p.RetireAfter > 0 {
		tags = append(tags, stopping)
	}
	for column, measure := range p.Measures {
		if measure.IsBounded() {
			tags = append(tags, limiting(column))
		}
	}
	return tags
}

// With is List.With.
func (l Producers) With(place uint32, p *Producer) Producers {
	return Producers{l.List.With(place, p), l.index.Refile(place, l.At(place).tags(), p.tags())}
}

// Append is List.Append.
func (l Producers) Append(p Producer) Producers { return l.With(l.Next(), &p) }

func (l Producers) first(tag Tag) (uint32, *Producer) {
	if place, found := l.index.First(tag); found {
		return place, l.At(place)
	}
	return 0, nil
}

// Named returns a producer and its place, or nil.
func (l Producers) Named(name string) (uint32, *Producer) { return l.first(HasProducer(name)) }

// ByID returns nil if there is no such producer.
func (l Producers) ByID(id ID) *Producer {
	_, p := l.first(HasPart(id))
	return p
}

// MayStop reports whether any has an end, or retires its channels.
func (l Producers) MayStop() bool {
	_, found := l.index.First(stopping)
	return found
}

// Bounds reports whether the stream, or any producer of it, limits a measure's values or their change.
func (s *Stream) Bounds(column int) bool {
	_, found := s.Producers.index.First(limiting(column))
	return found || s.Measures[column].IsBounded()
}
