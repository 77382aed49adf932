package console

import (
	"net/http"
	"net/http/pprof"
	"runtime"
)

// mutexSampling is how many contended locks there are for each one recorded.
const mutexSampling = 100

// Profiles returns the handler of /debug/pprof/, and starts recording lock waits.
func Profiles() http.Handler {
	runtime.SetMutexProfileFraction(mutexSampling)
	// The command line is left out, since an --override may hold a password.
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
