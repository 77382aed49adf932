// Package page is the web console: a page of plain ES modules, and the JSON
// routes that it polls. No route changes anything.
//
// Every route runs as a visit by one viewer, and asks visit.may before it shows
// a thing. What a viewer may not see is in no list and no sum, and is reported
// as not existing.
package page

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"

	"klamm/broker/internal/console"
	"klamm/broker/internal/console/login"
	"klamm/broker/internal/console/survey"
	"klamm/broker/internal/metadata"
	"klamm/broker/internal/settings"
	"klamm/kafka"
	"klamm/zkstore"
)

//go:embed assets
var embedded embed.FS

// policy lets the page load its own files and nothing else. With trusted types
// and no policy to make them, the browser refuses to parse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// maxReaders is how many readings of records run at once. One more is refused.
const maxReaders = 2

// Options are what the console shows.
type Options struct {
	Self      kafka.BrokerID
	ClusterID string
	Cluster   *metadata.Cache
	Settings  *settings.Live
	Store     func() *zkstore.Store
	Surveyor  *survey.Surveyor
	Guard     *login.Guard
}

type pages struct {
	Options
	readers, zooKeeperReads chan struct{} // Semaphores.
}

// routes are served under /api/.
var routes = map[string]func(*visit) (any, error){
	"status":        (*visit).status,
	"overview":      (*visit).overview,
	"map":           (*visit).replicaMap,
	"topics":        (*visit).listTopics,
	"topic":         (*visit).describeTopic,
	"groups":        (*visit).listGroups,
	"group":         (*visit).describeGroup,
	"reassignments": (*visit).reassignments,
	"records":       (*visit).records,
	"znode":         (*visit).znode,
}

// New returns the handler of the page and its routes. The page's own files hold
// nothing of the cluster, and are for anyone.
func New(options Options) http.Handler {
	p := &pages{Options: options, readers: make(chan struct{}, maxReaders), zooKeeperReads: make(chan struct{}, maxZooKeeperReads)}
	mux := http.NewServeMux()
	assets, _ := fs.Sub(embedded, "assets") // The name is valid.
	mux.Handle("GET /", http.FileServerFS(assets))
	mux.Handle("GET /api/login", answering(p.loginWays))
	mux.Handle("POST /api/login", answering(p.logIn))
	mux.Handle("POST /api/logout", answering(p.logOut))
	for name, route := range routes {
		mux.Handle("GET /api/"+name, answering(func(r *http.Request) (any, error) {
			viewer, err := p.Guard.Identify(r)
			if err != nil {
				return nil, err
			}
			return route(&visit{pages: p, ctx: r.Context(), query: r.URL.Query(), viewer: viewer, verdicts: map[sight]bool{}})
		}))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		if r.URL.Path == "/" && p.Guard.LacksTLS(r) {
			http.Redirect(w, r, "https://"+r.Host+"/", http.StatusTemporaryRedirect)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// answering is a route that answers in JSON.
type answering func(*http.Request) (any, error)

var errOtherSite = console.Refuse(http.StatusForbidden, "only the console's own page may ask")

func (route answering) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var answer any
	err := errOtherSite
	// Another site cannot read an answer, but could still have the work done.
	if site := r.Header.Get("Sec-Fetch-Site"); site != "cross-site" && site != "same-site" {
		answer, err = route(r)
	}
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		w.WriteHeader(console.StatusOf(err))
		answer = map[string]string{"error": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(answer) // It fails only if the viewer has left.
}
