package alert

import (
	"strings"
	"testing"
)

// queueOf makes a message of each word, whose first letter is its alertname and second its instance.
func queueOf(words string) (queue []*message) {
	for word := range strings.FieldsSeq(words) {
		queue = append(queue, &message{Labels: map[string]string{"alertname": word[:1], "of": word[1:2]}, Annotations: map[string]string{"word": word}})
	}
	return queue
}

func wordsOf(queue []*message) string {
	var words []string
	for _, m := range queue {
		words = append(words, m.Annotations["word"])
	}
	return strings.Join(words, " ")
}

func TestFullQueueKeepsTheLastWordOnEachInstance(t *testing.T) {
	for room, want := range map[int]string{5: "ay1 ax2 az1 ax3 ay2", 3: "az1 ax3 ay2", 2: "ax3 ay2"} {
		if got := wordsOf(latestOf(queueOf("ax1 ay1 ax2 az1 ax3 ay2"), room)); got != want {
			t.Errorf("with room for %d it keeps %q, and should keep %q", room, got, want)
		}
	}
}

func TestBatchesKeepEachInstanceInOrder(t *testing.T) {
	for oneAlert, want := range map[bool]string{false: "ax1 bx1 ay1 | ax2 bx2 az1", true: "ax1 ay1 | bx1 | ax2 az1 | bx2"} {
		var batches []string
		for o := newOutbox(nil, 0, nil, queueOf("ax1 bx1 ay1 ax2 bx2 az1")); len(o.queue) > 0; {
			batch := o.nextBatch(maxBatch, oneAlert)
			o.delivered(batch)
			batches = append(batches, wordsOf(batch))
		}
		if got := strings.Join(batches, " | "); got != want {
			t.Errorf("the batches are %q, and should be %q", got, want)
		}
	}
}
