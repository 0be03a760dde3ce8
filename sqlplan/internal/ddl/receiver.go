package ddl

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"lacuna/archive"
	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// A receiver is kept in the key-value area, which no query can read, under this prefix and its id.
const receiverPrefix = "receivers/"

func receiverKey(id catalog.ID) string { return receiverPrefix + strconv.FormatUint(uint64(id), 10) }

// Receivers returns those that a snapshot has, by name.
func Receivers(snapshot archive.Snapshot) (receivers []catalog.Receiver) {
	for _, entry := range snapshot.Entries(receiverPrefix) {
		// The archive's checksums stand between a damaged entry and this.
		if receiver := (catalog.Receiver{}); json.Unmarshal(entry.Value, &receiver) == nil {
			receivers = append(receivers, receiver)
		}
	}
	slices.SortFunc(receivers, func(a, b catalog.Receiver) int { return strings.Compare(a.Name, b.Name) })
	return receivers
}

func (d definer) receiver(name string) (catalog.Receiver, *sqlerr.Error) {
	for _, receiver := range Receivers(d.snapshot()) {
		if receiver.Name == name {
			return receiver, nil
		}
	}
	return catalog.Receiver{}, sqlerr.New(sqlerr.UndefinedObject, "receiver %q does not exist", name)
}

// checkReceivers keeps two transactions from together leaving two receivers of a name, or an alert without its own.
func checkReceivers(final archive.Snapshot) error {
	receivers := Receivers(final)
	sound := len(slices.CompactFunc(receivers, func(a, b catalog.Receiver) bool { return a.Name == b.Name })) == len(receivers)
	for _, relation := range final.Tagged(catalog.Standing) {
		if relation.Alert != nil {
			sound = sound && !slices.ContainsFunc(relation.Alert.Notify, func(id catalog.ID) bool { return final.Get(receiverKey(id)) == nil })
		}
	}
	if sound {
		return nil
	}
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to a concurrent change of receivers").
		WithHint("The transaction might succeed if retried.")
}

func (d definer) putReceiver(id catalog.ID, receiver *catalog.Receiver) (err error) {
	var value []byte
	if receiver != nil {
		if value, err = json.Marshal(receiver); err != nil {
			return err
		}
	}
	d.Txn().Put(receiverKey(id), value)
	d.Txn().BeforeCommit(checkReceivers)
	d.Refresh()
	return nil
}

func (d definer) checkReceiverName(name ast.Ident) *sqlerr.Error {
	if _, missing := d.receiver(name.Name); missing == nil {
		return sqlerr.New(sqlerr.DuplicateObject, "receiver %q already exists", name.Name)
	}
	if strings.Contains(name.Name, ",") || strings.TrimSpace(name.Name) != name.Name {
		return sqlerr.New(sqlerr.InvalidName, "invalid receiver name %q", name.Name).
			WithDetail("It must fit in a list that commas part.").At(name.Offset())
	}
	return nil
}

func (d definer) createReceiver(s *ast.CreateReceiver) error {
	if err := d.checkReceiverName(s.Name); err != nil {
		return d.skip(s.IfNotExists && err.Code == sqlerr.DuplicateObject, err)
	}
	receiver := catalog.Receiver{ID: d.NewID(), Name: s.Name.Name}
	if err := d.setReceiverOptions(&receiver, s.Options, false); err != nil {
		return err
	}
	return d.putReceiver(receiver.ID, &receiver)
}

func (d definer) setReceiverOptions(receiver *catalog.Receiver, options []ast.Option, reset bool) error {
	if err := checkDistinct(options); err != nil {
		return err
	}
	urls := 0
	for _, option := range options {
		var field *string
		switch name := optionName(option); name {
		case string(catalog.Alertmanager), string(catalog.Webhook):
			field, receiver.Kind, urls = &receiver.URL, catalog.ReceiverKind(name), urls+1
		case "token":
			field = &receiver.Token
		case "secret":
			field = &receiver.Secret
		default:
			return unknownOption(option, "receiver", []string{"alertmanager", "secret", "token", "webhook"})
		}
		if *field = ""; reset {
			continue
		}
		text, err := d.textOption(option, "'...'")
		switch *field = text; {
		case err != nil:
			return err
		case field == &receiver.URL && !isHTTP(text):
			return invalidOption(option, "must be an http or https URL")
		case field == &receiver.Token && strings.ContainsFunc(text, unicode.IsControl):
			return invalidOption(option, "cannot hold control characters")
		}
	}
	if receiver.URL == "" || urls > 1 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "a receiver needs just one of the options alertmanager and webhook").
			WithHint("Write it as in WITH (alertmanager = 'http://127.0.0.1:9093').")
	}
	return nil
}

func isHTTP(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != ""
}

func (d definer) alterReceiver(s *ast.Alter) error {
	receiver, missing := d.receiver(s.Name.Name)
	if missing != nil {
		return d.skip(s.IfExists, missing)
	}
	for _, action := range s.Actions {
		switch action := action.(type) {
		case *ast.SetOptions:
			if err := d.setReceiverOptions(&receiver, action.Options, action.Reset); err != nil {
				return err
			}
		case *ast.Rename:
			if err := d.checkReceiverName(action.To); err != nil {
				return err
			}
			receiver.Name = action.To.Name
		case *ast.SetOwner:
			d.notify("a receiver has no owner, so OWNER TO changes nothing")
		default:
			return misplacedAction(action, "receiver", receiver.Name)
		}
	}
	return d.putReceiver(receiver.ID, &receiver)
}

// dropReceiver, with CASCADE, takes the receiver out of the alerts that notify it, and keeps them.
func (d definer) dropReceiver(name string, s *ast.Drop) error {
	receiver, missing := d.receiver(name)
	if missing != nil {
		return d.skip(s.IfExists, missing)
	}
	r := removal{subject: "receiver " + ast.QuoteIdent(name)}
	for _, relation := range d.snapshot().Tagged(catalog.Standing) {
		if relation.Alert == nil || !slices.Contains(relation.Alert.Notify, receiver.ID) {
			continue
		}
		r.casualties = append(r.casualties, casualty{"option notify of " + d.describe(relation), r.subject})
		r.trims = append(r.trims, trim{relation, func(relation *catalog.Relation) {
			alert := *relation.Alert
			alert.Notify = slices.DeleteFunc(slices.Clone(alert.Notify), func(id catalog.ID) bool { return id == receiver.ID })
			relation.Alert = &alert
		}})
	}
	if err := d.remove(r, s.Cascade); err != nil {
		return err
	}
	return d.putReceiver(receiver.ID, nil)
}
