package page

import "net/http"

// These routes are the only ones that need no viewer.

func (p *pages) loginWays(r *http.Request) (any, error) { return p.Guard.Ways(r), nil }

func (p *pages) logIn(r *http.Request) (any, error) {
	session, err := p.Guard.LogIn(r)
	return map[string]string{"session": session}, err
}

func (p *pages) logOut(r *http.Request) (any, error) {
	p.Guard.LogOut(r)
	return struct{}{}, nil
}
