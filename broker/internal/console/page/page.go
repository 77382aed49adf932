// Package page is the web console: a page of plain ES modules, and the JSON
// routes that it polls. No route changes anything.
//
// Every route runs as a visit by one Viewer, and reaches topics, groups and
// znodes only through the visit's methods, which ask Viewer.May. What a viewer
// may not see is in no list and no sum, and is reported as not existing.
package page

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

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
	// Viewer says who sent a request. Without one, the request is refused.
	Viewer func(*http.Request) (Viewer, bool)
}

type console struct {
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

// New returns the handler of the page and its routes.
func New(options Options) http.Handler {
	c := &console{Options: options, readers: make(chan struct{}, maxReaders), zooKeeperReads: make(chan struct{}, maxZooKeeperReads)}
	mux := http.NewServeMux()
	assets, _ := fs.Sub(embedded, "assets") // The name is valid.
	mux.Handle("GET /", http.FileServerFS(assets))
	for name, route := range routes {
		mux.HandleFunc("GET /api/"+name, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, route) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func (c *console) serve(w http.ResponseWriter, r *http.Request, route func(*visit) (any, error)) {
	answer, err := c.answer(r, route)
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := http.StatusBadGateway // Another broker or ZooKeeper has failed.
		if refused, ok := errors.AsType[*refusal](err); ok {
			status = refused.status
		}
		w.WriteHeader(status)
		answer = map[string]string{"error": err.Error()}
	}
	_ = json.NewEncoder(w).Encode(answer) // It fails only if the viewer has left.
}

func (c *console) answer(r *http.Request, route func(*visit) (any, error)) (any, error) {
	// Another site cannot read an answer, but could still have the work done.
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		return nil, refuse(http.StatusForbidden, "only the console's own page may ask")
	}
	viewer, known := c.Viewer(r)
	if !known {
		return nil, refuse(http.StatusUnauthorized, "log in first")
	}
	return route(&visit{console: c, ctx: r.Context(), query: r.URL.Query(), viewer: viewer, verdicts: map[Sight]bool{}})
}

// refusal is an error that is the request's own.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return r.reason }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}
