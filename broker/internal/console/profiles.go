package console

import (
	"net/http/pprof"
	"runtime"
)

// mutexSampling is how many contended locks there are for each one recorded.
const mutexSampling = 100

func (s *Server) serveProfiles() {
	runtime.SetMutexProfileFraction(mutexSampling)
	// The command line is left out, since an --override may hold a password.
	s.mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	s.mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	s.mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
}
