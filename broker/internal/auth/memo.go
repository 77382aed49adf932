package auth

import "github.com/twmb/franz-go/pkg/kmsg"

// Memo keeps a connection's last allowed request, since the next is mostly the
// same again. It is for one goroutine at a time.
type Memo struct {
	edition   uint64
	who       Subject
	operation kmsg.ACLOperation
	of        kmsg.ACLResourceType
	name      []byte // A copy: the name may lie in a request's buffer.
}

// Allows is Authorizer.Allows, by way of the memo. The authorizer is not nil.
func (m *Memo) Allows(a *Authorizer, who Subject, operation kmsg.ACLOperation, resource Resource) bool {
	edition := a.edition.Load()
	if m.edition == edition && m.operation == operation && m.of == resource.Type && m.who == who && string(m.name) == resource.Name {
		return true
	}
	if !a.Allows(who, operation, resource) {
		return false
	}
	*m = Memo{edition, who, operation, resource.Type, append(m.name[:0], resource.Name...)}
	return true
}
