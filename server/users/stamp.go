package users

// Stamp returns a text that changes when a user is dropped, may no longer log in, or gets another password.
// A login that outlasts its request keeps the stamp, and holds for as long as that is the same.
func (d *Directory) Stamp(name string) string {
	v := d.committed()
	if a := v.find(name); a != nil && !a.NoLogin {
		return string(v.hash("stamp", a.ID+a.Verifier))
	}
	return ""
}
