package builtin

// Session is what functions may ask of the connection that calls them. Parallel
// workers call it at the same time.
type Session interface {
	User() string
	Database() string
	ProcessID() int32
	// SearchPath lists the schemas that exist on the search path.
	SearchPath() []string
	Setting(name string) (value string, ok bool)
	Set(name, value string, local bool) error
	// NextValue, CurrentValue and SetValue take a sequence's object id.
	NextValue(sequence uint32) (int64, error)
	CurrentValue(sequence uint32) (int64, error)
	SetValue(sequence uint32, value int64, called bool) error
}
